// What the page knows, and who wants to hear when it changes.

import { get, keepTo } from "./api.js";
import { client } from "./identity.js";

export const state = {
  /** The latest answer of /api/state. */
  workspace: null,
  /** Why the latest try for one failed, or null. */
  outage: null,
  /** What is on screen: a label, and a queue or a search (`words`, or `like` an image). Kept in the address bar. */
  view: { label: null, queue: "useful", words: null, like: null },
};

const events = new EventTarget();
export const on = (name, listener) => events.addEventListener(name, (event) => listener(event.detail));
export const announce = (name, detail) => events.dispatchEvent(new CustomEvent(name, { detail }));

const labelNamed = (name) => state.workspace?.labels.find((label) => label.name === name);
export const currentLabel = () => labelNamed(state.view.label);
export const isSearch = (view) => Boolean(view.words || view.like);
export const isQueue = (view, ...queues) => Boolean(view.label) && !isSearch(view) && queues.includes(view.queue);

/** What a label is called now, or null if it is gone. */
export const presentName = (name) => (labelNamed(name) ?? labelNamed(state.workspace.renamed[name]))?.name ?? null;

let asked = 0;
let answered = 0;

/** Announces "workspace" if anything has changed, and then "contact" in any case. It never fails: see `state.outage`. */
export async function refreshWorkspace() {
  const turn = ++asked;
  const answer = await get("state", { client }).catch((error) => error);
  if (turn < answered) return;
  answered = turn;
  state.outage = answer instanceof Error ? answer : null;
  if (state.outage) return announce("outage");
  if (JSON.stringify(state.workspace) !== JSON.stringify(answer)) adopt(answer);
  return announce("contact");
}

function adopt(workspace) {
  const isFirst = !state.workspace;
  state.workspace = workspace;
  keepTo(workspace.workspace);
  const { label } = state.view;
  if (isFirst) followAddressBar();
  else if (label && presentName(label) !== label) {
    state.view = { ...state.view, label: presentName(label) };
    if (state.view.label) history.replaceState(null, "", addressOf(state.view));
    // No other label takes a deleted one's place: the next key would answer for it.
    else announce("view");
    announce("label-changed", { from: label, to: state.view.label });
  }
  announce("workspace");
}

const addressOf = (view) => `#${new URLSearchParams(Object.entries(view).filter(([, value]) => value))}`;

/** Change the view. `batch` puts earlier cards back on screen in place of fresh ones. */
export function go(changes, batch) {
  history.pushState(null, "", addressOf({ ...state.view, words: null, like: null, ...changes }));
  followAddressBar(batch);
}

export function followAddressBar(batch) {
  if (!state.workspace) return;
  const given = new URLSearchParams(location.hash.slice(1));
  state.view = {
    label: given.has("label") ? presentName(given.get("label")) : (state.workspace.labels[0]?.name ?? null),
    queue: given.get("queue") ?? "useful",
    words: given.get("words"),
    like: given.get("like"),
  };
  announce("view", batch);
}
