// The list of labels, the form for a new one, and the heading.

import { send } from "./api.js";
import { byId, counted, element } from "./dom.js";
import { currentLabel, go, on, refreshWorkspace, state } from "./state.js";

let buttons = new Map();

/** The buttons are made again only when the names change, so that one with the focus keeps it. */
function listNames(names) {
  if (JSON.stringify(names) === JSON.stringify([...buttons.keys()])) return;
  const parts = (name) => [element("span", { class: "name" }, name), element("small")];
  const button = (name) => element("button", { title: name, click: () => go({ label: name }) }, parts(name));
  buttons = new Map(names.map((name) => [name, button(name)]));
  byId("labels").replaceChildren(...[...buttons.values()].map((each) => element("li", {}, each)));
}

function render() {
  const { labels, images, pages, name } = state.workspace;
  listNames(labels.map((label) => label.name));
  for (const label of labels) {
    const button = buttons.get(label.name);
    button.setAttribute("aria-current", label.name === state.view.label);
    button.lastChild.textContent = `${label.yes} ✓  ${label.no} ✕`;
  }
  byId("totals").textContent = `${name}: ${counted(images, "image")}, ${counted(pages, "page")}`;
  const label = currentLabel();
  byId("title").textContent = label?.name ?? "What are you looking for?";
  byId("subtitle").textContent = label
    ? [label.description, `${label.yes} yes and ${label.no} no so far`].filter(Boolean).join(" · ")
    : "Type a name under “New label”, such as dog or screenshot. Then answer yes or no, and tagweave learns the rest.";
  byId("delete-label").hidden = !label;
  document.title = label ? `${label.name} · tagweave` : "tagweave review";
}

async function addLabel(event) {
  event.preventDefault();
  const [name, ...description] = byId("label-name").value.split("=");
  if (!name.trim()) return byId("label-name").focus();
  const label = await send("POST", "labels", { name, description: description.join("=") });
  byId("label-name").value = "";
  byId("label-name").blur();
  await refreshWorkspace();
  // A search that was under way stays on screen: its results are the obvious first examples.
  go({ ...state.view, label: label.name, queue: "useful", ...(state.view.label && { words: null, like: null }) });
}

async function deleteLabel() {
  const { label } = state.view;
  if (!confirm(`Delete “${label}” and the verdicts given on it here? This cannot be undone. Imported verdicts stay.`)) return;
  await send("DELETE", `labels?${new URLSearchParams({ label })}`);
  await refreshWorkspace();
  go({ label: null });
}

export function stepLabel(step) {
  const names = [...buttons.keys()];
  if (names.length) go({ label: names.at((names.indexOf(state.view.label) + step) % names.length) });
}

export function startLabels() {
  on("workspace", render);
  on("view", render);
  on("view", () => buttons.get(state.view.label)?.scrollIntoView({ block: "nearest", inline: "nearest" }));
  byId("new-label").addEventListener("submit", addLabel);
  byId("delete-label").addEventListener("click", deleteLabel);
}
