// When the cards on screen change. Only the user replaces them; the page fills nothing but an empty grid.

import { get, Outage } from "./api.js";
import { makeCard } from "./card.js";
import { deal, giveBack } from "./dealing.js";
import { byId, counted, setText } from "./dom.js";
import { follow } from "./follow.js";
import { isLoading, paint, setLoading, showCards } from "./grid.js";
import { say } from "./messages.js";
import { flush } from "./outbox.js";
import { describe } from "./queues.js";
import { currentLabel, isQueue, on, refreshWorkspace, state } from "./state.js";

const WAIT_FOR_FIT_MS = 2500;

/**
 * The `cards` on screen, the `fit` that ordered them, and the `previous` batch of this view. An empty one has a `text`,
 * and with `again` is asked for anew at every contact with the server.
 */
let batch = { cards: [] };
let turn = 0;
let updateCards;

export const currentBatch = () => batch;
const followsModel = (view) => isQueue(view, "useful", "top", "suspect");

function passedBy(last) {
  const hashes = [];
  for (let each = last; each; each = each.previous) hashes.push(...each.cards.map((card) => card.sha256));
  return hashes;
}

/** A quick refit is worth waiting for: the next batch then reflects the answers just given. */
async function fitSettled() {
  const deadline = Date.now() + WAIT_FOR_FIT_MS;
  await refreshWorkspace();
  const { waiting, seconds } = state.workspace.fit;
  if (state.outage || waiting || 1000 * seconds > WAIT_FOR_FIT_MS) return;
  while (state.workspace.fit.learning && Date.now() < deadline) await new Promise((wake) => setTimeout(wake, 50));
}

function offerRefresh() {
  byId("refresh").disabled = !followsModel(state.view) || isLoading() || batch.fit === state.workspace.fit.version;
}

function show(shown) {
  turn++;
  batch = shown;
  setText(byId("hint"), describe(state.view).hint);
  setText(byId("empty"), batch.text ?? "");
  byId("empty").hidden = batch.cards.length > 0;
  showCards(batch.cards);
  offerRefresh();
  updateCards();
}

/** A new label opens on its best matches, which takes its first fit. */
function awaitsScores(view) {
  const { learning, waiting } = state.workspace.fit;
  return isQueue(view, "useful", "top", "audit") && !currentLabel().scored && learning && !waiting;
}

async function fetchBatch(previous, evenUnscored) {
  const { view } = state;
  if (state.outage) throw state.outage;
  if (awaitsScores(view) && !(evenUnscored && view.queue === "useful")) {
    const offer = view.queue === "useful" ? " To start without scores, choose “Next images”." : "";
    return { cards: [], again: true, text: `Scoring the images for “${view.label}”…${offer}` };
  }
  const unscored = Boolean(view.label) && !currentLabel().scored;
  const readAt = performance.now();
  const { images, held_elsewhere: held } = await deal(view, passedBy(previous));
  const cards = images.map((image) => makeCard({ ...image, readAt }));
  if (cards.length) return { cards };
  if (held) return { cards, again: true, text: `All that is left is open in other tabs: ${counted(held, "image")}.` };
  if (previous) return { cards, text: "That was the last one. Choose the queue again to start over." };
  return { cards, again: unscored && !isQueue(view, "yes", "no"), text: describe(view).empty };
}

/** `stays` keeps the present cards if no others can be had, so that unsaved verdicts remain in sight. */
async function load({ previous, stays, waitForFit, evenUnscored } = {}) {
  const mine = ++turn;
  setLoading(true);
  if (!state.outage) await flush();
  if (waitForFit && followsModel(state.view) && !state.outage) await fitSettled();
  if (mine !== turn) return;
  const { view } = state;
  const fit = state.workspace.fit.version;
  try {
    const fetched = await fetchBatch(previous, evenUnscored);
    if (mine === turn) show({ ...fetched, fit, previous });
  } catch (error) {
    if (mine !== turn) return;
    if (stays && batch.cards.length) {
      setLoading(false);
      say(`No other images could be loaded. ${error.message}`);
      return;
    }
    const again = error instanceof Outage || view !== state.view;
    show({ cards: [], fit, previous, again, text: `These images could not be loaded. ${error.message}` });
  }
}

export function nextBatch() {
  if (isLoading()) return undefined;
  // Passing over an audited image would bias the estimate, so it comes back until it has an answer.
  const previous = isQueue(state.view, "audit") ? undefined : batch.cards.length ? batch : batch.previous;
  return load({ previous, stays: true, waitForFit: batch.cards.length > 0, evenUnscored: true });
}

function followCards() {
  updateCards = follow({
    subject: () =>
      state.view.label && batch.cards.length && !isLoading()
        ? { label: state.view.label, image: batch.cards.map((card) => card.sha256) }
        : null,
    read: (subject) => get("scores", subject),
    show({ images }, readAt) {
      images.forEach((image, index) => Object.assign(batch.cards[index], image, { readAt }));
      paint();
    },
  });
}

export function startBatches() {
  followCards();
  on("view", (earlier) => (earlier ? show(earlier) : load()));
  on("workspace", offerRefresh);
  on("contact", () => batch.again && !isLoading() && load({ previous: batch.previous }));
  byId("more").addEventListener("click", nextBatch);
  byId("refresh").addEventListener("click", () => isLoading() || load({ stays: true }));
  addEventListener("pagehide", giveBack);
}
