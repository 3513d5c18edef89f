// The export dialog.

import { download, send } from "./api.js";
import { byId, element, setText } from "./dom.js";
import { flush } from "./outbox.js";
import { state } from "./state.js";

const field = (name) => byId("export-form").elements[name];
const TABLES = ["csv", "parquet", "jsonl"];

function showOptions() {
  const format = field("format").value;
  const ofImages = !TABLES.includes(format) || ["image", "capture"].includes(field("per").value);
  const shown = { per: TABLES.includes(format), tagged: format !== "xmp", unique: format !== "xmp" && ofImages, short: format === "xmp" };
  for (const [name, isShown] of Object.entries(shown)) field(name).closest("label").hidden = !isShown;
  setText(byId("export-go"), format === "xmp" ? "Write sidecars" : "Download");
}

function open() {
  const option = (value, text) => element("option", { value }, text);
  field("tagged").replaceChildren(option("", "All images"), ...state.workspace.labels.map(({ name }) => option(name, `Tagged ${name}`)));
  setText(byId("export-result"), "");
  showOptions();
  byId("export").showModal();
}

async function run() {
  await flush();
  const value = (name, otherwise) => (field(name).closest("label").hidden ? otherwise : field(name).type === "checkbox" ? field(name).checked : field(name).value);
  if (value("format") === "xmp") return (await send("POST", "sidecars", { short_names: value("short") }, { signal: null })).detail;
  const tagged = [value("tagged")].filter(Boolean);
  return `Saved ${await download("export", { format: value("format"), per: value("per", "image"), tagged, unique: value("unique", false) })}.`;
}

async function submit(event) {
  event.preventDefault();
  byId("export-go").disabled = true;
  setText(byId("export-result"), "Working…");
  setText(byId("export-result"), await run().catch((error) => `Nothing was exported. ${error.message}`));
  byId("export-go").disabled = false;
}

export function startExporting() {
  byId("show-export").addEventListener("click", open);
  byId("export-form").addEventListener("change", showOptions);
  byId("export-form").addEventListener("submit", submit);
}
