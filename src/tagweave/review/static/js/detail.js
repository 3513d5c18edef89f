// The detail view: the current image with its verdict, pages, reasons and text.

import { judgeCard } from "./answering.js";
import { get, thumbnail } from "./api.js";
import { scoreOf, standingOf } from "./card.js";
import { choices } from "./choices.js";
import { byId, counted, element, percent, setText } from "./dom.js";
import { follow } from "./follow.js";
import { allCards, currentCard, isLoading, moveTo } from "./grid.js";
import { raiseProblems } from "./messages.js";
import { neighbourhood } from "./neighbourhood.js";
import { reasons } from "./reasons.js";
import { keepWatching, Sight } from "./sight.js";
import { currentLabel, go, isQueue, on, state } from "./state.js";
import { wholeList } from "./wholes.js";

/** The open `card`, the `sight` of its large picture, and the parts that are filled in as answers arrive. */
let shown = null;
let visit = 0;
let updates = [];

const part = (title, ...content) => element("section", {}, element("h3", {}, title), content);

// An audit is blind, and a verdict on a page would train the model on the audited image.
const isBlind = () => isQueue(state.view, "audit");

export const judgeShown = (value) => judgeCard(shown.card, value, shown.sight);

function wholesOf({ pages, hosts }) {
  const about = (whole, ...facts) => {
    const inherits = whole.own === null && whole.inherited !== null;
    return [inherits && `${whole.inherited ? "Yes" : "No"} by its host`, ...facts].filter(Boolean).join(" · ");
  };
  return [
    ...pages.map((page) => {
      const size = `Whole ${page.is_folder ? "folder" : "page"}, ${counted(page.images, "image")}`;
      return { ...page, verdict: page.own, kind: "page", name: page.address, about: about(page, size, page.title && page.address) };
    }),
    ...hosts.map((host) => {
      const size = `Whole host, ${counted(host.pages, "page")}`;
      return { ...host, verdict: host.own, kind: "host", name: host.host, about: about(host, size) };
    }),
  ];
}

function showDetails(image, readAt) {
  const { wholes, facts, context, tags, links, why } = shown;
  const [home] = isBlind() ? [] : image.pages;
  const chips = image.scores.filter((each) => each.tagged).map((each) => element("span", { class: "chip" }, each.label));
  tags.replaceChildren(...(chips.length ? chips : ["None"]));
  if (home) {
    wholes.show(wholesOf(image), readAt);
    links.replaceChildren(neighbourhood(home));
  }
  if (shown.isFilled) return;
  shown.isFilled = true;
  const addresses = image.addresses.map((address) => element("p", {}, address));
  facts.append(isBlind() ? "" : part("Tags", tags), part(`Address · ${image.width} × ${image.height} pixels`, addresses));
  // The buttons come first, so that nothing that arrives later moves them.
  const parts = [
    home && part(`Shown on ${counted(image.page_count, "page")}`, wholes.node),
    !isBlind() && state.view.label && part(`Why this score for ${state.view.label}`, why),
    part("Text that the model reads", element("p", { class: "read-text", tabindex: 0 }, image.text || "None")),
    home && part("Links around its page · a full dot scores high", links),
  ];
  context.replaceChildren(...parts.filter(Boolean));
}

/** All that belongs to the last image goes at once: no button or key can then answer for the wrong one. */
function build(card) {
  const picture = element("img", { src: thumbnail(card.sha256, "large"), alt: "" });
  picture.addEventListener("error", () => (picture.alt = "Cannot be shown."));
  visit++;
  shown = {
    card,
    sight: new Sight(picture),
    buttons: choices(() => standingOf(card), judgeShown),
    score: element("strong"),
    wholes: wholeList(),
    facts: element("div", { class: "column facts" }),
    context: element("div", { class: "column context" }, "Loading…"),
    tags: element("p", { class: "row" }),
    links: element("div"),
    why: element("div", { id: "reasons" }, currentLabel()?.scored ? "Working it out…" : "No scores yet."),
  };
  const { buttons, score, facts, context } = shown;
  const similar = element("button", { click: () => go({ like: card.sha256 }) }, "Similar images ", element("kbd", {}, "S"));
  const words = element("span", { class: "grow" }, score, buttons.note);
  const answers = element("div", { class: "row", id: "image-answers" }, words, state.view.label && buttons.node, similar);
  setText(byId("detail-title"), card.address);
  setText(byId("detail").querySelector(".confirmation"), "");
  byId("detail-body").replaceChildren(
    element("div", { class: "column" }, element("div", { class: "frame large" }, picture), answers),
    context,
    facts,
  );
  byId("detail").scrollTo(0, 0);
  byId("close-detail").focus({ preventScroll: true });
}

function render() {
  if (!byId("detail").open || !currentCard()) return;
  if (shown?.card !== currentCard()) build(currentCard());
  const score = scoreOf(shown.card);
  const hidden = isQueue(state.view, "suspect") ? " without its verdict" : "";
  setText(shown.score, [state.view.label, score !== null && percent(score) + hidden].filter(Boolean).join(": "));
  shown.buttons.paint();
  shown.wholes.paint();
  for (const update of updates) update();
}

export function openDetail(card) {
  if (!card || isLoading()) return;
  shown = null;
  byId("detail").showModal();
  raiseProblems();
  moveTo(allCards().indexOf(card));
}

export function startDetail() {
  const dialog = byId("detail");
  const subject = () => (dialog.open && shown ? { sha256: shown.card.sha256, label: state.view.label, visit } : null);
  updates = [
    follow({
      subject,
      read: ({ sha256, label }) => get(`images/${sha256}`, { label }),
      show: showDetails,
      fail: (error) => shown.isFilled || setText(shown.context, error.message),
    }),
    follow({
      subject: () => (!isBlind() && currentLabel()?.scored ? subject() : null),
      read: ({ sha256, label }) => get(`images/${sha256}/reasons`, { label }),
      show: (answer) => shown.why.replaceChildren(...reasons(answer)),
      fail: (error) => setText(shown.why, error.message),
    }),
  ];
  keepWatching(() => (dialog.open && shown ? [shown.sight] : []));
  on("open", openDetail);
  on("cards", render);
  on("view", () => dialog.close());
  dialog.addEventListener("close", () => currentCard()?.node.focus());
}
