// Keeps a part of the page in step with the server, whatever order the replies come in.

import { Outage } from "./api.js";
import { on, state } from "./state.js";

let writes = 0;
on("saved", () => writes++);

/**
 * Calls `read(subject())` whenever the subject, the store or the fit has changed, and again after an outage. A null
 * subject needs nothing. `show(answer, readAt)` gets no answer that is overtaken or about an earlier subject.
 * Returns a function to call when the subject may have changed.
 */
export function follow({ subject, read, show, fail }) {
  let asked = null;
  let shownAt = 0;

  async function check() {
    if (!state.workspace) return;
    const about = subject();
    const question = JSON.stringify([about, state.workspace.changes, state.workspace.fit.version, writes]);
    if (question === asked) return;
    asked = question;
    if (!about) return;
    const readAt = performance.now();
    const answer = await read(about).catch((error) => error);
    if (answer instanceof Outage && asked === question) asked = null;
    if (readAt < shownAt || JSON.stringify(about) !== JSON.stringify(subject())) return;
    if (answer instanceof Error) return fail?.(answer);
    shownAt = readAt;
    return show(answer, readAt);
  }

  on("contact", check);
  return check;
}
