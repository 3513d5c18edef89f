// Verdicts and undos that the server has not confirmed. They go out in order, and are tried until it answers.
//
// A write is `{key, time, request}`. An undo also has `before`, the verdicts that the request replaced on screen.
// The server stores a key once, so any tab may send any write, any number of times.

import { Outage, send } from "./api.js";
import { randomId } from "./identity.js";
import { announce, on, refreshWorkspace, state } from "./state.js";

let writes = [];
/** Those made in this tab. It sends them even if another tab has, because it needs the answers. */
const own = new WeakSet();
let sending = null;
let obstacle = null;

export const unsavedWrites = () => writes;

/** Why the oldest write could not be saved, or null. */
export const outboxObstacle = () => (writes.length ? obstacle : null);

const prefix = () => `tagweave-outbox ${state.workspace.workspace} `;

/** Whether the write outlasts this tab. */
export const isStored = (write) => localStorage.getItem(prefix() + write.key) !== null;

function store(write) {
  // The browser's disk gets hashes and labels, never a page's address or a host's name.
  if (!write.request.verdicts.every(({ image }) => image)) return;
  try {
    localStorage.setItem(prefix() + write.key, JSON.stringify(write));
  } catch {
    // The storage is full. The write still goes out from memory.
  }
}

/** Take in what other tabs and earlier loads have left, so that no old verdict is sent after a newer one. */
function gather() {
  const mine = writes.filter((write) => own.has(write));
  const known = new Set(mine.map(({ key }) => prefix() + key));
  const names = Object.keys(localStorage).filter((name) => name.startsWith(prefix()) && !known.has(name));
  if (!names.length && mine.length === writes.length) return;
  const others = names.map((name) => JSON.parse(localStorage.getItem(name))).filter(Boolean);
  writes = [...others, ...mine].sort((a, b) => a.time - b.time);
  announce("outbox");
}

function remove(write, outcome, detail) {
  localStorage.removeItem(prefix() + write.key);
  writes = writes.filter(({ key }) => key !== write.key);
  obstacle = null;
  announce(outcome, { write, ...detail });
  announce("outbox");
}

async function deliver(write) {
  // An undo needs its request's actions. If they never arrived, the request sent again gives them.
  write.answer ??= await send("POST", "verdicts", write.request);
  const { actions } = write.answer;
  if (write.before && actions.length) await send("POST", "undo", { actions, key: write.key });
}

async function sendAll() {
  while (writes.length) {
    const [write] = writes;
    const error = await deliver(write).catch((failure) => failure);
    if (error instanceof Outage) {
      obstacle = error;
      return announce("outbox");
    }
    if (error) remove(write, "refused", { reason: error.message });
    else remove(write, "saved");
  }
  refreshWorkspace();
  return undefined;
}

/** Resolves when all is saved, or the server fails to answer. */
export function flush() {
  gather();
  if (writes.length) sending ??= sendAll().finally(() => (sending = null));
  return sending;
}

function add(contents) {
  gather();
  const write = { ...contents, time: Math.max(Date.now(), (writes.at(-1)?.time ?? 0) + 1) };
  own.add(write);
  writes.push(write);
  store(write);
  announce("queued", write);
  announce("outbox");
  flush();
  return write;
}

export function addVerdicts(request) {
  const key = randomId();
  return add({ key, request: { ...request, key } });
}

export function addUndo({ request, answer }, before) {
  const withoutAddresses = answer && { actions: answer.actions, kept: answer.kept.map(({ sha256 }) => ({ sha256 })) };
  return add({ key: randomId(), request, before, answer: withoutAddresses });
}

export function giveUp() {
  for (const write of writes) remove(write, "refused", { reason: "You gave up on the server's answer.", unsure: true });
}

export function startOutbox() {
  on("contact", flush);
  addEventListener("beforeunload", (event) => writes.some((write) => own.has(write)) && event.preventDefault());
}
