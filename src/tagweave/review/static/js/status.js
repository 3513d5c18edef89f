// The model's state in the top bar, the problem banner, and the polling that keeps both current.

import { byId } from "./dom.js";
import { on, refreshWorkspace, state } from "./state.js";

const BUSY_POLL_MS = 250;
const IDLE_POLL_MS = 2000;
let timer;
let fitProblem = null;

export function showProblem(message) {
  byId("problem").firstChild.textContent = message;
  // Shown afresh, so that it lies above an open dialog.
  byId("problem").togglePopover(false);
  byId("problem").togglePopover(Boolean(message));
}

function showStatus(kind, text) {
  byId("status").dataset.state = kind;
  if (byId("status").textContent !== text) byId("status").textContent = text;
}

function showFit() {
  const { fit, labels } = state.workspace;
  if (fit.waiting) showStatus("busy", "Waiting for another command");
  else if (fit.learning) showStatus("busy", "Learning…");
  else if (fit.problem) showStatus("broken", "Not learning");
  else if (labels.some((label) => label.scored)) showStatus("current", "Model up to date");
  else showStatus("idle", "No model yet");
  if (fit.problem !== fitProblem) showProblem(fit.problem && `The model could not learn: ${fit.problem}`);
  fitProblem = fit.problem;
}

function pollSoon() {
  clearTimeout(timer);
  timer = setTimeout(poll, state.workspace.fit.learning ? BUSY_POLL_MS : IDLE_POLL_MS);
}

async function poll() {
  try {
    await refreshWorkspace();
    showFit();
  } catch {
    showStatus("broken", "Server not reachable");
  }
  pollSoon();
}

export function startStatus() {
  on("workspace", showFit);
  on("workspace", pollSoon);
  byId("problem").lastChild.addEventListener("click", () => showProblem(null));
  addEventListener("unhandledrejection", (event) => showProblem(event.reason.message));
}
