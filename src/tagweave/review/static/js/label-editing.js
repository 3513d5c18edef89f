// Adding, renaming and deleting labels, and their groups.

import { send } from "./api.js";
import { byId, counted } from "./dom.js";
import { attempt, say, setProblem, showFailure } from "./messages.js";
import { flush } from "./outbox.js";
import { currentLabel, go, on, refreshWorkspace, state } from "./state.js";

/** Whether this tab is changing a label. Any other change is news to the user. */
let editing = false;

const alone = (edit) => async (event) => {
  event.preventDefault();
  if (editing) return;
  editing = true;
  await edit(event).catch(showFailure);
  editing = false;
};

async function addLabels({ submitter }) {
  const field = byId("label-name");
  if (!field.value.trim()) return field.focus();
  const request = { names: field.value, one_of: submitter === byId("add-group") };
  const labels = await attempt("The label", send("POST", "labels/several", request));
  field.value = "";
  offerGroup();
  field.blur();
  await refreshWorkspace();
  // A search that was under way stays on screen: its results are the obvious first examples.
  return go({ ...state.view, label: labels[0].name, queue: "useful", ...(state.view.label && { words: null, like: null }) });
}

function offerGroup() {
  byId("add-group").hidden = !byId("label-name").value.includes(",");
}

async function endGroup() {
  const { label } = state.view;
  await attempt("The change", send("DELETE", `labels/group?${new URLSearchParams({ label })}`));
  await refreshWorkspace();
  say(`Saved: “${label}” is in no group`);
}

async function renameLabel() {
  const { label } = state.view;
  const name = prompt(`New name for “${label}”:`, label)?.trim();
  if (!name || name === label) return;
  const rename = (merge) => attempt("The new name", send("POST", "labels/rename", { label, name, merge }));
  // Only the server knows which spellings are one label.
  const renamed = await rename(false).catch((error) => {
    if (error.cause.status !== 409) throw error;
    const question = `“${name}” exists already. Merge “${label}” and its verdicts into it? This cannot be undone.`;
    return confirm(question) && rename(true);
  });
  if (!renamed) return;
  await refreshWorkspace();
  say(`Saved: “${label}” is now “${renamed.name}”`);
}

function deletionQuestion({ name, yes, no, pages, hosts, imported }) {
  const wholes = [pages && counted(pages, "page"), hosts && counted(hosts, "host")].filter(Boolean).join(" and ");
  return [
    `Delete “${name}” with its ${yes} yes and ${no} no on images${wholes && `, and its verdicts on ${wholes}`}?`,
    imported && `Label files gave ${imported.toLocaleString("en")} of these.`,
    "This cannot be undone.",
  ].filter(Boolean).join(" ");
}

async function deleteLabel() {
  const { label } = state.view;
  // The question must have the counts of this moment.
  await flush();
  await refreshWorkspace();
  if (state.outage) throw new Error("Nothing was deleted: there is no connection to the server.");
  if (state.view.label !== label || !confirm(deletionQuestion(currentLabel()))) return;
  await attempt("The deletion", send("DELETE", `labels?${new URLSearchParams({ label, imported: true })}`));
  await refreshWorkspace();
  go({ label: null });
  say(`Deleted: “${label}”`);
}

export function startLabelEditing() {
  byId("new-label").addEventListener("submit", alone(addLabels));
  byId("label-name").addEventListener("input", offerGroup);
  byId("end-group").addEventListener("click", alone(endGroup));
  byId("rename-label").addEventListener("click", alone(renameLabel));
  byId("delete-label").addEventListener("click", alone(deleteLabel));
  on("label-changed", ({ from, to }) => {
    if (!editing) setProblem("label", `“${from}” was ${to ? `renamed to “${to}”` : "deleted"} elsewhere.`);
  });
  on("view", () => setProblem("label", null));
}
