// The threshold slider, with the number of images tagged and what the audit says of them.

import { get, send } from "./api.js";
import { byId, counted, element, percent } from "./dom.js";
import { announce, currentLabel, go, isAudit, on, refreshWorkspace, state } from "./state.js";

let turn = 0;
/** The slider's value while it differs from the saved one. */
let dragged = null;

const measure = (name, { value, low, high }) => [
  `${name} `,
  element("strong", {}, percent(value)),
  ` (${Math.floor(low * 100)}–${Math.ceil(high * 100)}%) · `,
];

function auditText({ answered, waiting, precision, recall }) {
  const start = element("button", { class: "link", click: () => go({ queue: "audit" }) }, "audit a random sample");
  if (!answered && !waiting) return ["To estimate precision and recall, ", isAudit(state.view) ? "answer the images below" : start, "."];
  return [
    precision ? measure("Precision", precision) : "Precision unknown · ",
    recall ? measure("recall", recall) : "recall unknown · ",
    `${answered} audited`,
    waiting ? element("span", { title: "They count once their screen is finished." }, `, ${waiting} waiting`) : "",
  ].flat();
}

function render({ threshold, chosen, tagged, histogram, audit }) {
  if (dragged === null) byId("slider").value = threshold;
  byId("slider").ariaValueText = `${percent(threshold)}, ${counted(tagged, "image")}`;
  byId("threshold-value").textContent = `${+(threshold * 100).toFixed(1)}%`;
  byId("automatic").hidden = !chosen;
  byId("tagged").textContent = `${counted(tagged, "image")} tagged`;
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

async function update() {
  const label = currentLabel();
  const mine = ++turn;
  byId("threshold").hidden = !label?.scored;
  if (!label?.scored) return;
  const report = await get("threshold", { label: label.name, at: dragged });
  if (mine === turn) render(report);
}

function preview(value) {
  dragged = value;
  announce("threshold", value);
  return update();
}

async function choose(threshold) {
  try {
    await send("PUT", "threshold", { label: state.view.label, threshold });
    byId("confirmation").textContent = `Saved: ${threshold === null ? "automatic threshold" : "threshold, for export too"}`;
    await refreshWorkspace();
  } finally {
    if (dragged === threshold) await preview(null);
  }
}

export function startThreshold() {
  for (const change of ["workspace", "verdicts", "view"]) on(change, update);
  byId("slider").addEventListener("input", (event) => preview(event.target.valueAsNumber));
  byId("slider").addEventListener("change", (event) => choose(event.target.valueAsNumber));
  byId("automatic").addEventListener("click", () => choose(null));
}
