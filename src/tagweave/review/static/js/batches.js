// Which images are on screen. Cards never change places under the user's hands: a new order waits for the next batch.

import { get, writesDone } from "./api.js";
import { byId } from "./dom.js";
import { allCards, columnCount, paint, showCards } from "./grid.js";
import { describe } from "./queues.js";
import { currentLabel, isAudit, isSearch, on, refreshWorkspace, state } from "./state.js";

const SHORT_BATCH = 18;
const LONG_BATCH = 48;
const LONGEST_ANSWER = 500;
const WAIT_FOR_FIT_MS = 2500;

/** Images shown in this view already. "Next images" passes over them, whatever the order has become. */
let seen = new Set();
let turn = 0;

export const isLoading = () => byId("grid").ariaBusy === "true";
const followsModel = (view) => view.label && !isSearch(view) && ["useful", "top", "suspect"].includes(view.queue);

function fetchImages(view, offset, limit) {
  const { label, words, like, queue } = view;
  if (isSearch(view)) return get("search", { label, words, like, offset, limit });
  return label ? get("queue", { label, queue, offset, limit }) : get("images", { offset, limit });
}

async function unseenImages(view) {
  const short = view.label && !isSearch(view) && ["useful", "audit"].includes(view.queue);
  const size = Math.ceil((short ? SHORT_BATCH : LONG_BATCH) / columnCount()) * columnCount();
  const found = new Map();
  for (let offset = 0, limit = 2 * size; found.size < size; offset += limit, limit = LONGEST_ANSWER) {
    const { images } = await fetchImages(view, offset, limit);
    for (const image of images) if (!seen.has(image.sha256)) found.set(image.sha256, image);
    if (images.length < limit) break;
  }
  const batch = [...found.values()].slice(0, size);
  // The audit takes high and low scores in turn, so its own order would give them away.
  return isAudit(view) ? batch.sort((a, b) => a.sha256.localeCompare(b.sha256)) : batch;
}

/** A quick refit is worth waiting for: the next batch then reflects the answers just given. */
async function fitSettled() {
  const deadline = Date.now() + WAIT_FOR_FIT_MS;
  await refreshWorkspace();
  const { waiting, seconds } = state.workspace.fit;
  if (waiting || 1000 * seconds > WAIT_FOR_FIT_MS) return;
  while (state.workspace.fit.learning && Date.now() < deadline) await new Promise((wake) => setTimeout(wake, 50));
}

function show(images, emptyText) {
  showCards(images);
  for (const image of images) seen.add(image.sha256);
  byId("empty").textContent = emptyText;
  byId("empty").hidden = images.length > 0;
  byId("refresh").disabled = true;
  byId("grid").ariaBusy = false;
}

async function load({ waitForFit = false } = {}) {
  const mine = ++turn;
  const { view } = state;
  byId("grid").ariaBusy = true;
  try {
    await writesDone();
    if (waitForFit && followsModel(view)) await fitSettled();
    const version = state.workspace.fit.version;
    const images = await unseenImages(view);
    if (mine !== turn) return;
    show(images, seen.size ? "That was the last one. Choose the queue again to start over." : describe(view).empty);
    if (version !== state.workspace.fit.version) await adoptFit();
  } catch (error) {
    if (mine === turn) show([], "These images could not be loaded.");
    throw error;
  }
}

export function nextBatch() {
  // Passing over an audited image would bias the estimate, so it comes back until it has an answer.
  if (isAudit(state.view)) seen.clear();
  return load({ waitForFit: true });
}

export function restartQueue() {
  seen = new Set();
  return load();
}

async function updateScores() {
  const cards = allCards();
  const { label } = state.view;
  if (!label || !cards.length) return;
  const { images } = await get("scores", { label, image: cards.map((card) => card.sha256) });
  images.forEach(({ probability }, index) => (cards[index].probability = probability));
  paint();
}

async function adoptFit() {
  if (isLoading()) return;
  const cards = allCards();
  const untouched = cards.every((card) => card.verdict === null && !card.selected && !card.saving);
  const hadNoScores = cards.every((card) => card.probability === null) && currentLabel()?.scored;
  if (followsModel(state.view) && untouched && hadNoScores && !byId("detail").open) return restartQueue();
  byId("refresh").disabled = !followsModel(state.view);
  return updateScores();
}

export function startBatches() {
  on("view", (batch) => {
    if (!batch) return restartQueue();
    turn++;
    seen = new Set();
    return show(batch, "");
  });
  on("fit", adoptFit);
  byId("more").addEventListener("click", nextBatch);
  byId("refresh").addEventListener("click", restartQueue);
}
