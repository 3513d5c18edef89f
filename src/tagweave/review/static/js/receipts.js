// Tells the user what has been saved, what has not, and why.

import { counted } from "./dom.js";
import { say, setProblem } from "./messages.js";
import { giveUp, isStored, outboxObstacle, unsavedWrites } from "./outbox.js";
import { on, state } from "./state.js";

/** The writes that came to nothing, by the reason. Kept until the user dismisses them. */
const losses = new Map();

function summary({ request: { verdicts } }, count = verdicts.length) {
  const [{ value, page, host }] = verdicts;
  const subject = page ? `the page ${page}` : host ? `the host ${host}` : counted(count, "image");
  return `${value === null ? "verdict cleared" : value ? "yes" : "no"} for ${subject}`;
}

function amount(writes) {
  const undos = writes.filter((write) => write.before).length;
  const verdicts = writes.reduce((sum, write) => sum + (write.before ? 0 : write.request.verdicts.length), 0);
  return [verdicts && counted(verdicts, "verdict"), undos && counted(undos, "undo")].filter(Boolean).join(" and ");
}

function saySaved({ write }) {
  if (unsavedWrites().length) return;
  const kept = write.answer.kept.length;
  const stored = write.request.verdicts.length - kept;
  const others = kept ? `. ${counted(kept, "image")} had been answered elsewhere` : "";
  if (!write.before) say(`${stored ? `Saved: ${summary(write, stored)}` : "Nothing saved"}${others}`);
  else if (write.answer.actions.length) say(`Undone: ${summary(write, stored)}`);
  else say("Nothing to undo: that answer had changed nothing");
}

function sayRefused({ write, reason, unsure }) {
  losses.set(reason, [...(losses.get(reason) ?? []), write]);
  const dismiss = () => {
    losses.delete(reason);
    setProblem(reason, null);
  };
  say("");
  setProblem(reason, `${unsure ? "Probably not" : "Not"} saved: ${amount(losses.get(reason))}. ${reason}`, ["Dismiss", dismiss]);
}

function showOutage() {
  const writes = unsavedWrites();
  const obstacle = state.outage ?? outboxObstacle();
  if (!obstacle || !writes.length) return setProblem("server", obstacle?.message, null);
  const promise = writes.every(isStored) ? "This browser keeps trying." : "Keep this tab open: it keeps trying.";
  const ask = () => confirm(`Stop trying to save ${amount(unsavedWrites())}?`) && giveUp();
  return setProblem("server", `Not saved yet: ${amount(writes)}. ${obstacle.message} ${promise}`, ["Give up", ask]);
}

export function startReceipts() {
  on("queued", (write) => say(`${write.before ? "Undoing" : "Saving"}: ${summary(write)}…`));
  on("saved", saySaved);
  on("refused", sayRefused);
  for (const change of ["outbox", "outage", "contact"]) on(change, showOutage);
}
