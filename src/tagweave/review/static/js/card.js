// One image's card: its picture, score, verdict and buttons.

import { thumbnail } from "./api.js";
import { element, percent, setText } from "./dom.js";
import { reviewer } from "./identity.js";
import { Sight } from "./sight.js";
import { announce, isQueue, state } from "./state.js";
import { standing } from "./verdicts.js";

export const standingOf = (card) => standing({ image: card.sha256 }, card);

/** An audit is blind, and a doubted verdict must not vouch for itself. */
export function scoreOf(card) {
  if (isQueue(state.view, "audit")) return null;
  return isQueue(state.view, "suspect") ? card.held_out : card.probability;
}

/** What there is to say of a verdict, beyond its value. */
export function remark({ verdict, by, source, unsaved, refused, confirmed }) {
  if (unsaved) return "Not saved yet";
  if (refused) return "Not saved";
  if (verdict === null) return "";
  if (confirmed && isQueue(state.view, "suspect")) return "Checked";
  if (source === "file") return "From a file";
  return by && by !== (reviewer() ?? state.workspace.user) ? `By ${by}` : "";
}

/** `image` is as the API lists it, with the `readAt` of its request. */
export function makeCard(image) {
  const picture = element("img", { src: thumbnail(image.sha256), alt: "", draggable: "false", decoding: "async" });
  const card = { ...image, picture, sight: new Sight(picture), selected: false };
  picture.addEventListener("load", () => (picture.alt = ""));
  picture.addEventListener("error", () => (picture.alt = "Cannot be shown. Was its source moved or changed?"));
  const button = (kind, title, symbol, click) =>
    element("button", { class: kind, title, "aria-label": title, tabindex: -1, click }, symbol);
  // A button sets its value and never toggles, so it means the same whatever has just happened to the card.
  const answer = (value) => () => announce("answer", { card, value });
  const open = () => announce("open", card);
  const pick = (event) => announce("pick", { card, asRange: event.shiftKey });
  const frame = { class: "frame", title: card.address, click: pick, dblclick: open };
  card.node = element(
    "li",
    { class: "card", "data-sha256": card.sha256, focusin: () => announce("focus", card) },
    element("div", frame, picture, element("span", { class: "remark" })),
    element(
      "footer",
      {},
      element("span", { class: "score" }),
      button("details", "Details", "•••", open),
      state.view.label && [button("yes", "Yes", "✓", answer(true)), button("no", "No", "✕", answer(false))],
    ),
  );
  return card;
}

export function paintCard(card, isCurrent, threshold) {
  const { node } = card;
  const now = standingOf(card);
  const probability = scoreOf(card);
  const score = node.querySelector(".score");
  setText(score, probability === null ? "" : percent(probability));
  score.classList.toggle("tagged", probability !== null && probability >= threshold);
  setText(node.querySelector(".remark"), remark(now));
  node.dataset.verdict = now.verdict;
  node.tabIndex = isCurrent ? 0 : -1;
  const marks = { current: isCurrent, selected: card.selected, seen: card.sight.seen, unsaved: now.unsaved, refused: now.refused };
  for (const [mark, isOn] of Object.entries(marks)) node.classList.toggle(mark, Boolean(isOn));
  node.querySelector(".yes")?.setAttribute("aria-pressed", now.verdict === true);
  node.querySelector(".no")?.setAttribute("aria-pressed", now.verdict === false);
  const said = now.verdict === null ? "no verdict" : now.verdict ? "yes" : "no";
  node.ariaLabel = [card.address, score.textContent, said, remark(now), card.selected && "selected"].filter(Boolean).join(", ");
}

/** Ask again for a picture that did not arrive. */
export function reloadPicture({ picture, sha256 }) {
  if (picture.complete && !picture.naturalWidth) picture.src = `${thumbnail(sha256)}&try=${Date.now()}`;
}
