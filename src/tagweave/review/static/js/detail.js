// The detail view: one image with its verdict, reasons, text and pages.

import { get, thumbnail } from "./api.js";
import { byId, counted, element, percent } from "./dom.js";
import { currentCard } from "./grid.js";
import { neighbourhood } from "./neighbourhood.js";
import { reasons } from "./reasons.js";
import { currentLabel, go, isAudit, on, state } from "./state.js";
import { judgeCard, judgeWhole } from "./verdicts.js";

let turn = 0;

const part = (title, ...content) => element("section", {}, element("h3", {}, title), content);

/** A yes and a no button. Pressing the one that is on takes the verdict back. */
function answerButtons(id, verdict, answer) {
  return [true, false].map((value) => {
    const attributes = { id: `${id}-${value}`, class: value ? "yes" : "no", "aria-pressed": verdict === value };
    return element("button", { ...attributes, click: () => answer(verdict === value ? null : value) }, value ? "Yes" : "No");
  });
}

function wholeRow(id, subject, verdict, title, note) {
  const buttons = answerButtons(id, verdict, (value) => judgeWhole(subject, value));
  const words = element("span", { class: "grow" }, title, element("small", { class: "quiet" }, note));
  return element("li", { class: "row" }, words, state.view.label && buttons);
}

function pagesPart({ pages, page_count, hosts }) {
  const rows = pages.map(({ address, title, images, verdict, is_folder }, index) => {
    const note = [`Whole ${is_folder ? "folder" : "page"}, ${counted(images, "image")}`, title && address].filter(Boolean).join(" · ");
    return wholeRow(`page-${index}`, { page: address }, verdict, title || address, note);
  });
  hosts.forEach(({ host, verdict, pages: count }, index) => {
    rows.push(wholeRow(`host-${index}`, { host }, verdict, host, `Whole host, ${counted(count, "page")}`));
  });
  return part(`Shown on ${counted(page_count, "page")}`, element("ul", { class: "rows" }, rows));
}

function pictureColumn(card, image, showScores) {
  const { label } = state.view;
  const score = image.scores.find((each) => each.label === label);
  const verdictLine = [label, showScores && score?.probability != null && percent(score.probability)].filter(Boolean);
  const similar = () => go({ like: card.sha256 });
  const tags = image.scores.filter((each) => each.tagged).map((each) => element("span", { class: "chip" }, each.label));
  return [
    element("div", { class: "frame large" }, element("img", { src: thumbnail(card.sha256, "large"), alt: "" })),
    element(
      "div",
      { class: "row" },
      element("strong", { class: "grow" }, verdictLine.join(": ")),
      label && answerButtons("image", card.verdict, (value) => judgeCard(card, value)),
      element("button", { id: "similar", click: similar }, "Similar images ", element("kbd", {}, "S")),
    ),
    showScores && part("Tags", element("p", { class: "row" }, tags.length ? tags : "None")),
    part(`Address · ${image.width} × ${image.height} pixels`, image.addresses.map((address) => element("p", {}, address))),
  ];
}

export async function openDetail(card) {
  if (!card) return;
  const mine = ++turn;
  const dialog = byId("detail");
  const { label } = state.view;
  const wasOpen = dialog.open;
  const image = await get(`images/${card.sha256}`, { label });
  if (mine !== turn || (wasOpen && !dialog.open)) return;
  // An audit is blind, and a verdict on a page would train the model on the audited image.
  const blind = isAudit(state.view);
  const explained = !blind && currentLabel()?.scored;
  const why = element("div", { id: "reasons" }, "Working it out…");
  const [home] = image.pages;
  const context = [
    explained && part(`Why this score for ${label}`, why),
    part("Text that the model reads", element("p", { class: "read-text", tabindex: 0 }, image.text || "None")),
    !blind && home && pagesPart(image),
    !blind && home && part("Links around its page · a full dot scores high", neighbourhood(home)),
  ];
  const focused = dialog.contains(document.activeElement) && document.activeElement.id;
  const close = element("button", { id: "close-detail" }, "Close ", element("kbd", {}, "Esc"));
  const columns = [pictureColumn(card, image, !blind), context].map((parts) => element("div", { class: "column" }, parts));
  dialog.replaceChildren(
    element("form", { method: "dialog", class: "dialog-head" }, element("h2", {}, card.address), close),
    element("div", { class: "columns" }, columns),
  );
  if (!dialog.open) dialog.showModal();
  (byId(focused) ?? close).focus({ preventScroll: true });
  if (!explained) return;
  why.replaceChildren(...(await get(`images/${card.sha256}/reasons`, { label }).then(reasons, (error) => [error.message])));
}

export function startDetail() {
  const dialog = byId("detail");
  on("open", openDetail);
  on("view", () => dialog.close());
  for (const change of ["verdicts", "fit"]) on(change, () => dialog.open && openDetail(currentCard()));
  dialog.addEventListener("close", () => currentCard()?.node.focus());
}
