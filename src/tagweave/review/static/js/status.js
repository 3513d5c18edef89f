// The model's state in the top bar, and the polling that keeps the whole page current.

import { byId, setText } from "./dom.js";
import { setProblem } from "./messages.js";
import { announce, on, refreshWorkspace, state } from "./state.js";

const BUSY_POLL_MS = 250;
const IDLE_POLL_MS = 1000;
let timer;
let fitProblem = null;
let wasCutOff = false;

function showStatus(kind, text) {
  byId("status").dataset.state = kind;
  setText(byId("status"), text);
}

function showFit() {
  const { fit, labels } = state.workspace;
  if (fit.waiting) showStatus("busy", "Waiting for another command");
  else if (fit.learning) showStatus("busy", "Learning…");
  else if (fit.problem) showStatus("broken", "Not learning");
  else if (labels.some((label) => label.scored)) showStatus("current", "Model up to date");
  else showStatus("idle", "No model yet");
  if (fit.problem !== fitProblem) setProblem("fit", fit.problem && `The model could not learn: ${fit.problem}`);
  fitProblem = fit.problem;
}

function pollSoon() {
  clearTimeout(timer);
  timer = setTimeout(refreshWorkspace, !state.outage && state.workspace.fit.learning ? BUSY_POLL_MS : IDLE_POLL_MS);
}

export function startStatus() {
  on("contact", showFit);
  on("outage", () => showStatus("broken", "Not connected"));
  for (const result of ["contact", "outage"]) {
    on(result, () => {
      if (wasCutOff && !state.outage) announce("recovered");
      wasCutOff = Boolean(state.outage);
      pollSoon();
    });
  }
  // A hidden tab's timers run once a minute.
  document.addEventListener("visibilitychange", () => document.hidden || refreshWorkspace());
}
