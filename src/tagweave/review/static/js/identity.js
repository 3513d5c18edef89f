// Who is reviewing, and in which tab.

import { byId } from "./dom.js";

const CLIENT = "tagweave-client";
const REVIEWER = "tagweave-reviewer";

// Not randomUUID, which plain HTTP across a network does not have.
export const randomId = () => [...crypto.getRandomValues(new Uint32Array(4))].map((part) => part.toString(36)).join("-");

/** The tab's id, by which the server deals it cards of its own. */
export const client = sessionStorage.getItem(CLIENT) ?? randomId();

/** The name that the user typed, if any. */
export const reviewer = () => byId("reviewer").value.trim() || undefined;

export function startIdentity() {
  // Stored only between two loads, because a duplicated tab gets a copy of the storage.
  addEventListener("pageshow", () => sessionStorage.removeItem(CLIENT));
  addEventListener("pagehide", () => sessionStorage.setItem(CLIENT, client));
  byId("reviewer").value = localStorage.getItem(REVIEWER) ?? "";
  byId("reviewer").addEventListener("input", (event) => localStorage.setItem(REVIEWER, event.target.value));
  byId("reviewer").addEventListener("keydown", (event) => event.key === "Enter" && event.target.blur());
}
