// Which verdict to show for an image, page or host: the latest of the outbox, its answers, and what was read.

import { unsavedWrites } from "./outbox.js";
import { on, presentName, state } from "./state.js";

let unsaved = new Map();
/** What finished writes did. It stands until a read that began later, since an earlier one may arrive after it. */
const written = new Map();
const refused = new Set();

const idOf = ({ label, image, page, host }) => JSON.stringify([presentName(label), image, page, host]);

/** The values that a write asks for, by id, less those that the server is known to have left alone. */
function effects({ request, before, answer }) {
  const isKept = ({ image }) => answer?.kept.some(({ sha256 }) => sha256 === image);
  const effect = (verdict, index) => [idOf(verdict), before ? before[index] : verdict.value];
  return request.verdicts.flatMap((verdict, index) => (isKept(verdict) ? [] : [effect(verdict, index)]));
}

/**
 * `subject` is `{image}`, `{page}` or `{host}`, and `read` has the server's `verdict`, `by` and `source` at `readAt`.
 * Gives those three, and may add `unsaved`, `refused` or `confirmed`.
 */
export function standing(subject, read) {
  const id = idOf({ ...subject, label: state.view.label });
  if (unsaved.has(id)) return { verdict: unsaved.get(id), unsaved: true };
  const write = written.get(id);
  const { verdict, by, source, unsaved: unread } = write && write.at >= read.readAt ? write : read;
  const confirmed = write?.confirmed && write.verdict === verdict;
  return { verdict, by, source, unsaved: unread, refused: refused.has(id), confirmed };
}

function noteSaved({ write }) {
  const at = performance.now();
  const confirmed = !write.before && write.request.chosen === "suspect";
  for (const [id, verdict] of effects(write)) {
    // What an undo uncovers is a guess until it has been read: someone else may have answered meanwhile.
    written.set(id, { verdict, at, confirmed, unsaved: Boolean(write.before) });
    refused.delete(id);
  }
  const [{ label }] = write.request.verdicts;
  if (!write.before) for (const kept of write.answer.kept) written.set(idOf({ label, image: kept.sha256 }), { ...kept, at });
}

export function startVerdicts() {
  const list = () => (unsaved = new Map(unsavedWrites().flatMap(effects)));
  for (const change of ["outbox", "workspace"]) on(change, list);
  on("saved", noteSaved);
  on("refused", ({ write }) => effects(write).forEach(([id]) => refused.add(id)));
}
