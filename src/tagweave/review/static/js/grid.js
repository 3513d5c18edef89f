// The cards on screen, the keyboard's place among them, and the selection.

import { paintCard, reloadPicture } from "./card.js";
import { byId } from "./dom.js";
import { keepWatching } from "./sight.js";
import { announce, currentLabel, on } from "./state.js";

let cards = [];
/** One past the last card once that is answered, so that a key too many changes nothing. */
let cursor = 0;
let anchor = null;
let trialThreshold = null;

export const allCards = () => cards;
export const currentCard = () => cards[cursor];
export const selectedCards = () => cards.filter((card) => card.selected);
export const columnCount = () => getComputedStyle(byId("grid")).gridTemplateColumns.split(" ").length;

/** Whether the cards are about to be replaced. They may then belong to another view than the present one. */
export const isLoading = () => byId("grid").ariaBusy === "true";

export function setLoading(loading) {
  byId("grid").ariaBusy = loading;
  paint();
}

export function paint() {
  const threshold = trialThreshold ?? currentLabel()?.threshold;
  if (!isLoading()) cards.forEach((card, index) => paintCard(card, index === cursor, threshold));
  announce("cards");
}

export function showCards(shown) {
  const focusIsElsewhere = document.activeElement.matches(":focus-visible:not(#grid *)");
  cards = shown;
  for (const card of cards) card.selected = false;
  byId("grid").replaceChildren(...cards.map((card) => card.node));
  cursor = 0;
  setLoading(false);
  if (cards.length) scrollTo(0, 0);
  if (!focusIsElsewhere) cards[0]?.node.focus({ preventScroll: true });
}

function scrollToCard(card, block) {
  const top = Math.max(0, ...["top", "problems"].map((id) => byId(id).getBoundingClientRect().bottom));
  document.documentElement.style.scrollPadding = `${top + 8}px 0 ${byId("actions").offsetHeight + 8}px`;
  card.node.scrollIntoView({ block });
}

function setCursor(index) {
  cursor = index;
  paint();
}

export function moveTo(index) {
  if (!cards[index]) return;
  setCursor(index);
  cards[index].node.focus({ preventScroll: true });
  scrollToCard(cards[index], "nearest");
}

export function move(across, down = 0, extend = false) {
  const [from, to] = [cursor, cursor + across + down * columnCount()];
  moveTo(to);
  if (extend && cards[to]) select(between(from, to));
}

export const stepOn = () => (cards[cursor + 1] ? move(1) : setCursor(cards.length));

/** Take the user to a card that they did not ask for. What comes into view cannot be answered at once. */
export function reveal(card, block = "nearest") {
  const hidden = cards.filter((each) => !each.sight.inView);
  scrollToCard(card, block);
  for (const { sight } of hidden) if (sight.inView) sight.startAgain();
  moveTo(cards.indexOf(card));
}

const between = (from, to) => cards.slice(Math.min(from, to), Math.max(from, to) + 1);

/** Only what can be answered can be selected, so a selection needs no second look. */
function select(chosen) {
  for (const card of chosen) card.selected ||= card.sight.answerable;
  paint();
}

export function pick(card, asRange = false) {
  if (!card) return;
  if (asRange && cards.includes(anchor)) select(between(cards.indexOf(anchor), cards.indexOf(card)));
  else card.selected = !card.selected && card.sight.answerable;
  anchor = card;
  paint();
}

export function selectAll(selected = selectedCards().length === 0) {
  for (const card of cards) card.selected = selected && card.sight.seen;
  paint();
}

export function startGrid() {
  on("threshold", (value) => {
    trialThreshold = value;
    paint();
  });
  for (const change of ["workspace", "outbox"]) on(change, paint);
  on("focus", (card) => setCursor(cards.indexOf(card)));
  on("pick", ({ card, asRange }) => pick(card, asRange));
  on("recovered", () => cards.forEach(reloadPicture));
  keepWatching(() => cards.map((card) => card.sight), paint);
}
