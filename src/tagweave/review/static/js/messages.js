// Where the page speaks: a line on the last action, and a banner with one row for each problem that still holds.

import { Outage } from "./api.js";
import { byId, element, setText } from "./dom.js";
import { on } from "./state.js";

const rows = new Map();

export function say(text) {
  for (const line of document.querySelectorAll(".confirmation")) setText(line, text);
}

/** Shown afresh, so that it lies above a dialog that has opened since. */
export function raiseProblems() {
  byId("problems").togglePopover(false);
  byId("problems").togglePopover(rows.size > 0);
}

/** Set or, without a `text`, clear what is wrong about a topic. `button` is `[caption, action]`, or null for none. */
export function setProblem(topic, text, button = ["Dismiss", () => setProblem(topic, null)]) {
  if ((rows.get(topic)?.firstChild.textContent ?? "") === (text || "")) return;
  if (text) rows.set(topic, element("p", {}, element("span", {}, text), button && element("button", { click: button[1] }, button[0])));
  else rows.delete(topic);
  byId("problems").replaceChildren(...rows.values());
  raiseProblems();
}

/** Waits for a write that is not tried again, and says so if nobody knows what became of it. */
export async function attempt(what, write) {
  setProblem("action", null);
  try {
    return await write;
  } catch (error) {
    const unknown = error instanceof Outage && !(error.status < 500);
    throw new Error(`${what} ${unknown ? "may not have been" : "was not"} saved. ${error.message}`, { cause: error });
  }
}

/** Stays until the user does something else. */
export const showFailure = (error) => setProblem("action", error.message);

export function startMessages() {
  addEventListener("unhandledrejection", (event) => showFailure(event.reason));
  for (const moved of ["view", "queued"]) on(moved, () => setProblem("action", null));
}
