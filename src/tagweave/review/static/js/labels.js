// The list of labels, and the heading.

import { byId, counted, element, imagesAt } from "./dom.js";
import { currentLabel, go, on, state } from "./state.js";

let buttons = new Map();

/** Each label with its `depth`, and its children right after it. */
function inTreeOrder(labels) {
  const children = new Map(labels.map((label) => [label.name, []])).set(null, []);
  for (const label of labels) (children.get(label.parent) ?? children.get(null)).push(label);
  const below = (name, depth) => children.get(name).flatMap((label) => [{ ...label, depth }, ...below(label.name, depth + 1)]);
  return below(null, 0);
}

function subtitle({ description, parent, one_of, yes, no }) {
  const group = one_of.length > 6 ? `a group of ${one_of.length}` : one_of.join(", ");
  return [description, parent && `below ${parent}`, group && `one of ${group}`, `${yes} yes and ${no} no so far`].filter(Boolean).join(" · ");
}

/** The buttons are made again only when the names change, so that one with the focus keeps it. */
function listNames(names) {
  if (JSON.stringify(names) === JSON.stringify([...buttons.keys()])) return;
  const parts = (name) => [element("span", { class: "name" }, name), element("small")];
  const button = (name) => element("button", { title: name, click: () => go({ label: name }) }, parts(name));
  buttons = new Map(names.map((name) => [name, button(name)]));
  byId("labels").replaceChildren(...[...buttons.values()].map((each) => element("li", {}, each)));
}

function render() {
  const { images, addresses, pages, name } = state.workspace;
  const labels = inTreeOrder(state.workspace.labels);
  listNames(labels.map((label) => label.name));
  for (const label of labels) {
    const button = buttons.get(label.name);
    button.setAttribute("aria-current", label.name === state.view.label);
    button.firstChild.style.marginLeft = `${label.depth * 12}px`;
    button.lastChild.textContent = `${label.yes} ✓  ${label.no} ✕`;
  }
  byId("totals").textContent = `${name}: ${imagesAt(images, addresses)}, ${counted(pages, "page")}`;
  const label = currentLabel();
  byId("title").textContent = label?.name ?? "What are you looking for?";
  byId("subtitle").textContent = label
    ? subtitle(label)
    : "Type a name under “New label”, such as dog or screenshot. Then answer yes or no, and tagweave learns the rest.";
  byId("label-actions").hidden = !label;
  byId("end-group").hidden = !label?.one_of.length;
  byId("show-wholes").textContent = `Pages and hosts (${label ? label.pages + label.hosts : 0})`;
  document.title = label ? `${label.name} · tagweave` : "tagweave review";
}

export function stepLabel(step) {
  const names = [...buttons.keys()];
  if (names.length) go({ label: names.at((names.indexOf(state.view.label) + step) % names.length) });
}

export function startLabels() {
  on("workspace", render);
  on("view", render);
  on("view", () => buttons.get(state.view.label)?.scrollIntoView({ block: "nearest", inline: "nearest" }));
}
