// The threshold slider, with the number of images tagged and what the audit says of them.

import { get, send } from "./api.js";
import { byId, counted, element, imagesAt, percent, setText } from "./dom.js";
import { follow } from "./follow.js";
import { attempt, say, showFailure } from "./messages.js";
import { announce, currentLabel, go, isQueue, on, refreshWorkspace, state } from "./state.js";

/** The slider's `value` while the user holds it, or while it is `saving`. It never outlasts the view. */
let trial = null;
let lastSave = Promise.resolve();
/** Counts the views, each of which starts with an empty report. */
let visit = 0;
let updateReport;

const BASES = { proven: "proven by the audit", raised: "raised by the audit", group: "Tagged where it is its group's likeliest" };

const measure = (name, { value, low, high }) => [
  `${name} `,
  element("strong", {}, percent(value)),
  low === high ? " (exact) · " : ` (${Math.floor(low * 100)}–${Math.ceil(high * 100)}%) · `,
];

function auditText({ answered, waiting, precision, recall }) {
  const start = element("button", { class: "link", click: () => go({ queue: "audit" }) }, "audit a random sample");
  const next = isQueue(state.view, "audit") ? "answer these images" : start;
  if (!answered && !waiting) return ["To estimate precision and recall, ", next, "."];
  return [
    precision ? measure("Precision", precision) : "Precision unknown · ",
    recall ? measure("recall", recall) : "recall unknown · ",
    `${answered} audited`,
    waiting ? element("span", { title: "They count once their screen is finished." }, `, ${waiting} waiting`) : "",
  ].flat();
}

function showReport({ threshold, chosen, basis, tagged, tagged_addresses, histogram, audit }) {
  byId("slider").ariaValueText = `${percent(threshold)}, ${counted(tagged, "image")}`;
  byId("automatic").hidden = !chosen;
  setText(byId("basis"), trial ? "" : (BASES[basis] ?? ""));
  setText(byId("tagged"), `${imagesAt(tagged, tagged_addresses)} tagged`);
  byId("estimate").replaceChildren(...auditText(audit));
  const tallest = Math.log1p(Math.max(...histogram, 1));
  const bars = histogram.map((count, bin) =>
    element("i", {
      class: (bin + 0.5) / histogram.length >= threshold ? "tagged" : null,
      style: { height: percent(Math.log1p(count) / tallest) },
    }),
  );
  byId("histogram").replaceChildren(...bars);
}

function clearReport() {
  for (const id of ["basis", "tagged", "histogram", "estimate"]) byId(id).replaceChildren();
  byId("automatic").hidden = true;
}

function render() {
  const label = currentLabel();
  const threshold = trial?.value ?? label?.threshold;
  // The box is there before the scores are, so that the first fit does not push the cards from under the pointer.
  byId("threshold").hidden = !label;
  const isGrouped = Boolean(label?.one_of.length);
  byId("slider-label").hidden = isGrouped;
  byId("slider").disabled = !label?.scored || isGrouped;
  if (!trial) byId("slider").value = threshold ?? 0.5;
  setText(byId("threshold-value"), label?.scored ? `${+(threshold * 100).toFixed(1)}%` : "…");
  if (!label?.scored) {
    clearReport();
    setText(byId("estimate"), "No scores yet.");
  }
  updateReport();
}

function setTrial(value) {
  trial = value === null ? null : { value };
  announce("threshold", value);
  render();
}

/** One at a time, so that the last choice is the one that stays. */
function save(threshold) {
  const [mine, { label }] = [trial, state.view];
  if (mine) mine.saving = true;
  say("Saving: threshold…");
  const write = lastSave.then(() => send("PUT", "threshold", { label, threshold }));
  const settled = write.catch(() => say(""));
  lastSave = settled;
  return attempt("The threshold", write)
    .then(refreshWorkspace)
    .then(() => lastSave === settled && say(`Saved: ${threshold === null ? "automatic threshold" : "threshold, for export too"}`))
    .catch(showFailure)
    .finally(() => trial === mine && setTrial(null));
}

export function startThreshold() {
  updateReport = follow({
    subject: () => (currentLabel()?.scored ? { view: state.view, visit, at: trial?.value } : null),
    read: ({ view, at }) => get("threshold", { label: view.label, at }),
    show: showReport,
  });
  on("workspace", render);
  on("view", () => {
    visit++;
    clearReport();
    setTrial(null);
  });
  const slider = byId("slider");
  slider.addEventListener("input", () => setTrial(slider.valueAsNumber));
  slider.addEventListener("change", () => trial && save(trial.value));
  // A slider that is let go where it started fires no "change". One that does fires it before this timer.
  const letGo = () => setTimeout(() => trial && !trial.saving && setTrial(null));
  for (const end of ["mouseup", "touchend", "touchcancel", "blur"]) addEventListener(end, letGo);
  byId("automatic").addEventListener("click", () => save(null));
}
