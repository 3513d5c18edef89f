// Giving and undoing verdicts. Each takes effect on screen at once, so the next key acts on what the user expects.

import { currentBatch, nextBatch } from "./batches.js";
import { standingOf } from "./card.js";
import { byId } from "./dom.js";
import { allCards, currentCard, isLoading, moveTo, reveal, selectedCards, stepOn } from "./grid.js";
import { reviewer } from "./identity.js";
import { say } from "./messages.js";
import { addUndo, addVerdicts, unsavedWrites } from "./outbox.js";
import { go, isQueue, on, presentName, state } from "./state.js";

/** What can be undone, latest last: the write, the verdicts `before` it, and for images where they were. */
let done = [];
/** The batch whose last open card the user has answered. It makes way once that is saved. */
let finished = null;

export const canUndo = () => done.length > 0;
export const canAnswer = () => Boolean(state.view.label) && !isLoading() && allCards().length > 0;

const isOpen = (card) => standingOf(card).verdict === null;

function record(verdicts, how, undoing) {
  const { label } = state.view;
  const request = { verdicts: verdicts.map((verdict) => ({ ...verdict, label })), ...how };
  const step = { ...undoing, label };
  done.push(step);
  step.write = addVerdicts({ ...request, by: reviewer(), seen_changes: state.workspace.changes });
}

function judge(cards, value, inBulk) {
  const { view } = state;
  const before = cards.map((card) => standingOf(card).verdict);
  // One answer for many must not overrule a verdict that this page has not heard of yet.
  const verdicts = cards.map((card, index) => ({ image: card.sha256, value, if_unanswered: inBulk && before[index] === null }));
  const chosen = view.words ? "search" : view.like ? "similar" : view.queue;
  for (const card of cards) card.selected = false;
  record(verdicts, { chosen, audit: isQueue(view, "audit") }, { before, view, batch: currentBatch(), card: cards[0] });
  if (before.includes(null) && !allCards().some(isOpen)) finished = currentBatch();
}

const tooSoon = () => say("Not answered: the picture had not been in view yet");

/** Answer for one card, whose picture the user has before them in `sight`. Returns whether that was possible. */
export function judgeCard(card, value, sight = card.sight) {
  if (!state.view.label) return false;
  const possible = canAnswer() && sight.answerable;
  if (possible) judge([card], value, false);
  else tooSoon();
  return possible;
}

/** Answer for the selection or, without one, for the current card, and step on. */
export function judgeChosen(value) {
  const [selected, card] = [selectedCards(), currentCard()];
  if (!state.view.label) return;
  if (!canAnswer()) tooSoon();
  else if (selected.length) judge(selected, value, selected.length > 1);
  else if (!card) say("Not answered: no image is current");
  else if (!card.sight.inView) {
    reveal(card);
    say("Not answered: the current image was out of view");
  } else if (judgeCard(card, value)) stepOn();
}

/** Never a card whose verdict was refused: the user has said something else of it. */
const isLeft = (card) => isOpen(card) && !card.selected && !standingOf(card).refused;

export const rest = () => (canAnswer() ? allCards().filter((card) => isLeft(card) && card.sight.seen) : []);

export function judgeRest() {
  const cards = rest();
  if (!cards.length) return say("Not answered: no open picture had been in view yet");
  judge(cards, false, true);
  const unseen = allCards().find(isLeft);
  return unseen && reveal(unseen, "start");
}

/** `subject` is `{page: address}` or `{host: name}`, and `before` the verdict shown for it. */
export const judgeWhole = (subject, value, before) => record([{ ...subject, value }], {}, { before: [before] });

export function undo() {
  if (!canUndo()) return;
  const { write, before, view, batch, card } = done.pop();
  finished = null;
  addUndo(write, before);
  if (!batch) return;
  byId("wholes").close();
  if (batch !== currentBatch() || isLoading()) go(view, batch);
  moveTo(batch.cards.indexOf(card));
}

function moveOnIfFinished() {
  if (unsavedWrites().length) return;
  const isBusy = document.querySelector("dialog[open]") || selectedCards().length;
  if (finished === currentBatch() && !allCards().some(isOpen) && !isBusy) nextBatch();
  finished = null;
}

export function startAnswering() {
  on("workspace", () => (done = done.filter(({ label }) => presentName(label))));
  on("outbox", moveOnIfFinished);
  on("answer", ({ card, value }) => judgeCard(card, value) || isLoading() || reveal(card));
}
