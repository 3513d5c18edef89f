// Asking the server for a view's next images.

import { get, send } from "./api.js";
import { columnCount } from "./grid.js";
import { client } from "./identity.js";
import { isQueue, isSearch } from "./state.js";

const SHORT_BATCH = 18;
const LONG_BATCH = 48;
const LONGEST_ANSWER = 500;
const MOST_PASSED = 50_000;

/** The label and queue in which the server keeps images for this tab. */
let held = null;

/** Let other reviewers have this tab's images. If this fails, the deal lapses by itself. */
export function giveBack() {
  if (held) send("POST", "deal", { ...held, count: 0, passed: [] }, { keepalive: true }).catch(() => {});
  held = null;
}

async function list({ label, words, like }, count, passed) {
  const found = new Map();
  for (let offset = 0, limit = 2 * count; found.size < count; offset += limit, limit = LONGEST_ANSWER) {
    const { images } = await get(words || like ? "search" : "images", { label, words, like, offset, limit });
    for (const image of images) if (!passed.has(image.sha256)) found.set(image.sha256, image);
    if (images.length < limit) break;
  }
  return { images: [...found.values()].slice(0, count) };
}

/** Whole rows of `images` whose hashes are not among `passed`, and how many are `held_elsewhere`. */
export async function deal(view, passed) {
  const size = isQueue(view, "useful", "audit") ? SHORT_BATCH : LONG_BATCH;
  const count = Math.ceil(size / columnCount()) * columnCount();
  if (isSearch(view) || !view.label) {
    giveBack();
    return list(view, count, new Set(passed));
  }
  held = { client, label: view.label, queue: view.queue };
  const answer = await send("POST", "deal", { ...held, count, passed: passed.slice(0, MOST_PASSED) });
  // The audit takes high and low scores in turn, so its own order would give them away.
  if (view.queue === "audit") answer.images.sort((a, b) => a.sha256.localeCompare(b.sha256));
  return answer;
}
