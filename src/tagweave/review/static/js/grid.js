// The cards on screen, the keyboard's place among them, and the selection.

import { thumbnail } from "./api.js";
import { byId, element, percent } from "./dom.js";
import { announce, currentLabel, isAudit, on, state } from "./state.js";

const MOSTLY_VISIBLE = 0.75;

/** Images as the API lists them, each with its `node`, and later `inView`, `selected` and `saving`. */
let cards = [];
let cursor = 0;
let previewThreshold = null;

export const allCards = () => cards;
export const currentCard = () => cards[cursor];
export const selectedCards = () => cards.filter((card) => card.selected);
export const unansweredCards = () => cards.filter((card) => card.verdict === null && !card.saving);
export const columnCount = () => getComputedStyle(byId("grid")).gridTemplateColumns.split(" ").length;

/** Whether the picture has loaded and been on screen. */
export const wasSeen = (card) => card.inView && card.node.querySelector("img").naturalWidth > 0;

let watcher;

function watchCards() {
  const notice = (entries) => {
    for (const entry of entries.filter((each) => each.intersectionRatio >= MOSTLY_VISIBLE)) {
      const card = cards.find((each) => each.node.contains(entry.target));
      if (card) card.inView = true;
    }
    announce("cards");
  };
  watcher?.disconnect();
  const rootMargin = `0px 0px -${byId("actions").offsetHeight}px 0px`;
  watcher = new IntersectionObserver(notice, { rootMargin, threshold: MOSTLY_VISIBLE });
  for (const card of cards) watcher.observe(card.node.firstChild);
}

function build(card) {
  const button = (kind, title, symbol, click) =>
    element("button", { class: kind, title, "aria-label": title, tabindex: -1, click }, symbol);
  const answer = (value) => () => announce("answer", { card, value: card.verdict === value ? null : value });
  const picture = element("img", { src: thumbnail(card.sha256), alt: "", draggable: "false", decoding: "async" });
  picture.addEventListener("load", () => announce("cards"));
  picture.addEventListener("error", () => (picture.alt = "Cannot be shown. Was its source moved or changed?"));
  const frame = { class: "frame", title: card.address, click: (event) => pick(card, event.shiftKey) };
  return element(
    "li",
    { class: "card", "data-sha256": card.sha256, focusin: () => moveTo(cards.indexOf(card), false) },
    element("div", { ...frame, dblclick: () => announce("open", card) }, picture),
    element(
      "footer",
      {},
      element("span", { class: "score" }),
      button("details", "Details", "•••", () => announce("open", card)),
      state.view.label && [button("yes", "Yes", "✓", answer(true)), button("no", "No", "✕", answer(false))],
    ),
  );
}

export function paint() {
  const threshold = previewThreshold ?? currentLabel()?.threshold;
  cards.forEach((card, index) => {
    const { node, verdict, probability } = card;
    const scored = probability !== null && !isAudit(state.view);
    const score = node.querySelector(".score");
    score.textContent = scored ? percent(probability) : "";
    score.classList.toggle("tagged", scored && probability >= threshold);
    node.dataset.verdict = verdict;
    node.tabIndex = index === cursor ? 0 : -1;
    node.classList.toggle("current", index === cursor);
    node.classList.toggle("selected", Boolean(card.selected));
    node.classList.toggle("saving", Boolean(card.saving));
    node.querySelector(".yes")?.setAttribute("aria-pressed", verdict === true);
    node.querySelector(".no")?.setAttribute("aria-pressed", verdict === false);
    const said = verdict === null ? "no verdict" : verdict ? "yes" : "no";
    node.ariaLabel = [card.address, score.textContent, said, card.selected && "selected"].filter(Boolean).join(", ");
  });
  announce("cards");
}

export function showCards(images) {
  const focusIsElsewhere = document.activeElement.matches(":focus-visible:not(#grid *)");
  cards = images;
  for (const card of cards) card.node = build(card);
  byId("grid").replaceChildren(...cards.map((card) => card.node));
  cursor = 0;
  paint();
  scrollTo(0, 0);
  watchCards();
  if (!focusIsElsewhere) cards[0]?.node.focus({ preventScroll: true });
}

export function moveTo(index, focus = true) {
  if (!cards[index]) return;
  cursor = index;
  paint();
  if (!focus) return;
  cards[index].node.focus({ preventScroll: true });
  cards[index].node.scrollIntoView({ block: "nearest" });
}

export function move(across, down = 0, extend = false) {
  const target = cursor + across + down * columnCount();
  if (extend && cards[target]) selectRange(cursor, target);
  moveTo(target);
}

function selectRange(from, to) {
  for (const card of cards.slice(Math.min(from, to), Math.max(from, to) + 1)) card.selected = true;
}

let anchor = null;

export function pick(card, asRange = false) {
  if (!card) return;
  if (asRange && cards.includes(anchor)) selectRange(cards.indexOf(anchor), cards.indexOf(card));
  else card.selected = !card.selected;
  anchor = card;
  paint();
}

export function selectAll(selected = selectedCards().length === 0) {
  for (const card of cards) card.selected = selected;
  paint();
}

export function startGrid() {
  on("threshold", (value) => {
    previewThreshold = value;
    paint();
  });
  on("workspace", paint);
}
