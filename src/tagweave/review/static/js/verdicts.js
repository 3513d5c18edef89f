// Giving and undoing verdicts. A card shows its verdict only once the server has it on disk.

import { send, writesDone } from "./api.js";
import { isLoading, nextBatch } from "./batches.js";
import { byId, counted } from "./dom.js";
import {
  allCards, currentCard, move, moveTo, paint, selectAll, selectedCards, unansweredCards, wasSeen,
} from "./grid.js";
import { announce, go, isAudit, on, refreshWorkspace, state } from "./state.js";

/** What can be undone, latest last: the server's actions, and how to put the screen back. */
let done = [];
let unsaved = 0;

const word = (value) => (value === null ? "verdict cleared" : value ? "yes" : "no");

async function save(request, summary, restore) {
  unsaved++;
  try {
    const { actions } = await send("POST", "verdicts", request);
    done.push({ actions, summary, restore, label: request.verdicts[0].label });
    byId("confirmation").textContent = `Saved: ${summary}`;
  } catch (error) {
    byId("confirmation").textContent = "";
    throw new Error(`Not saved: ${summary}. ${error.message}`);
  } finally {
    unsaved--;
  }
}

async function judge(cards, value) {
  const { view } = state;
  if (!cards.length || !view.label || isLoading()) return;
  const batch = allCards();
  const answersOpenCard = cards.some((card) => card.verdict === null);
  let before;
  const restore = () => {
    cards.forEach((card, index) => (card.verdict = before[index]));
    if (allCards() !== batch || isLoading()) go(view, batch);
    moveTo(batch.indexOf(cards[0]));
  };
  for (const card of cards) Object.assign(card, { selected: false, saving: (card.saving ?? 0) + 1 });
  paint();
  try {
    const verdicts = cards.map((card) => ({ image: card.sha256, label: view.label, value }));
    await save({ verdicts, audit: isAudit(view) }, `${word(value)} for ${counted(cards.length, "image")}`, restore);
    before = cards.map((card) => card.verdict);
    for (const card of cards) card.verdict = value;
  } finally {
    for (const card of cards) card.saving--;
    paint();
  }
  announce("verdicts");
  const finished = allCards() === batch && batch.every((card) => card.verdict !== null && !card.saving);
  await (finished && answersOpenCard && !byId("detail").open ? nextBatch() : refreshWorkspace());
}

export const judgeCard = (card, value) => judge([card], value);

/** Answer for the selection or, without one, for the current card, and step on. */
export function judgeChosen(value) {
  if (selectedCards().length) return judge(selectedCards(), value);
  if (!currentCard() || isLoading()) return undefined;
  const saved = judgeCard(currentCard(), value);
  move(1);
  return saved;
}

/** `subject` is `{page: address}` or `{host: name}`. */
export async function judgeWhole(subject, value) {
  const [[kind, name]] = Object.entries(subject);
  const verdicts = [{ ...subject, label: state.view.label, value }];
  await save({ verdicts }, `${word(value)} for the ${kind} ${name}`, () => {});
  paint();
  announce("verdicts");
  await refreshWorkspace();
}

// Never an image that the user has not had the chance to look at.
const rest = () => unansweredCards().filter((card) => !card.selected && wasSeen(card));

function judgeRest() {
  const saved = judge(rest(), false);
  const unseen = unansweredCards().find((card) => !wasSeen(card));
  unseen?.node.scrollIntoView({ block: "start" });
  moveTo(allCards().indexOf(unseen));
  return saved;
}

export async function undo() {
  await writesDone();
  const last = done.pop();
  if (!last) return;
  try {
    await send("POST", "undo", { actions: last.actions });
  } catch (error) {
    done.push(last);
    throw error;
  }
  last.restore();
  paint();
  byId("confirmation").textContent = `Undone: ${last.summary}`;
  announce("verdicts");
  await refreshWorkspace();
}

function renderBar() {
  const selected = selectedCards().length;
  const suffix = selected ? ` (${selected})` : "";
  byId("say-yes").firstChild.textContent = `Yes${suffix}`;
  byId("say-no").firstChild.textContent = `No${suffix}`;
  byId("select-all").firstChild.textContent = selected ? "Select none " : "Select all ";
  const canAnswer = Boolean(state.view.label) && allCards().length > 0;
  byId("rest-no").firstChild.textContent = `Rest are no (${canAnswer ? rest().length : 0})`;
  for (const id of ["say-yes", "say-no", "select-all"]) byId(id).disabled = !canAnswer;
  byId("rest-no").disabled = !canAnswer || !rest().length;
  byId("undo").disabled = !done.length;
}

export function startVerdicts() {
  on("workspace", () => (done = done.filter(({ label }) => state.workspace.labels.some(({ name }) => name === label))));
  on("cards", renderBar);
  // A clicked button must not keep the focus: Space, meant to select, would press it again.
  byId("actions").addEventListener("mousedown", (event) => event.preventDefault());
  on("answer", ({ card, value }) => judgeCard(card, value));
  byId("say-yes").addEventListener("click", () => judgeChosen(true));
  byId("say-no").addEventListener("click", () => judgeChosen(false));
  byId("rest-no").addEventListener("click", judgeRest);
  byId("select-all").addEventListener("click", () => selectAll());
  byId("undo").addEventListener("click", undo);
  addEventListener("beforeunload", (event) => unsaved && event.preventDefault());
}
