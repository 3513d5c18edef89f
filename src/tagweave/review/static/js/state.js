// What the page knows, and who wants to hear when it changes.

import { get } from "./api.js";

export const state = {
  /** The latest answer of /api/state. */
  workspace: null,
  /** What is on screen: a label, and a queue or a search (`words`, or `like` an image). Kept in the address bar. */
  view: { label: null, queue: "useful", words: null, like: null },
};

const events = new EventTarget();
export const on = (name, listener) => events.addEventListener(name, (event) => listener(event.detail));
export const announce = (name, detail) => events.dispatchEvent(new CustomEvent(name, { detail }));

export const currentLabel = () => state.workspace?.labels.find((label) => label.name === state.view.label);
export const isSearch = (view) => Boolean(view.words || view.like);
export const isAudit = (view) => view.queue === "audit" && !isSearch(view);

let asked = 0;
let answered = 0;

export async function refreshWorkspace() {
  const turn = ++asked;
  const workspace = await get("state");
  if (turn < answered) return;
  answered = turn;
  const before = state.workspace;
  if (JSON.stringify(before) === JSON.stringify(workspace)) return;
  state.workspace = workspace;
  announce("workspace");
  if (before && before.fit.version !== workspace.fit.version) announce("fit");
}

/** Change the view. `batch` puts earlier cards back on screen in place of fresh ones. */
export function go(changes, batch) {
  const view = { ...state.view, words: null, like: null, ...changes };
  history.pushState(null, "", `#${new URLSearchParams(Object.entries(view).filter(([, value]) => value))}`);
  followAddressBar(batch);
}

export function followAddressBar(batch) {
  const given = new URLSearchParams(location.hash.slice(1));
  const names = state.workspace.labels.map((label) => label.name);
  state.view = {
    label: names.includes(given.get("label")) ? given.get("label") : (names[0] ?? null),
    queue: given.get("queue") ?? "useful",
    words: given.get("words"),
    like: given.get("like"),
  };
  announce("view", batch);
}
