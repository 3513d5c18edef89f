// Blur and greyscale. The browser remembers them, and they apply before the first image loads.

import { byId } from "./dom.js";

function apply(filter, on) {
  document.body.classList.toggle(filter, on);
  byId(filter).setAttribute("aria-pressed", on);
  localStorage.setItem(`tagweave-${filter}`, on);
}

/** Lift the blur from the current image while a key is held. */
export const peek = (on) => document.body.classList.toggle("peek", on);

export function startDisplay() {
  for (const filter of ["blur", "grey"]) {
    apply(filter, localStorage.getItem(`tagweave-${filter}`) === "true");
    byId(filter).addEventListener("click", () => apply(filter, !document.body.classList.contains(filter)));
  }
  for (const release of ["keyup", "blur"]) addEventListener(release, () => peek(false));
}
