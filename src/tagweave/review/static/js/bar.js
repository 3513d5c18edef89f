// The bar of buttons under the grid.

import { canAnswer, canUndo, judgeChosen, judgeRest, rest, undo } from "./answering.js";
import { byId, setText } from "./dom.js";
import { selectAll, selectedCards } from "./grid.js";
import { on } from "./state.js";

const ANSWERS = [
  ["say-yes", "Yes", true],
  ["say-no", "No", false],
  ["clear", "Clear", null],
];

function set(id, text, enabled) {
  setText(byId(id).firstChild, text);
  byId(id).disabled = !enabled;
}

function render() {
  const selected = selectedCards().length;
  for (const [id, text] of ANSWERS) set(id, selected ? `${text} (${selected})` : text, canAnswer());
  set("select-all", selected ? "Select none" : "Select all", canAnswer());
  set("rest-no", `Rest are no (${rest().length})`, rest().length);
  byId("undo").disabled = !canUndo();
}

export function startBar() {
  on("cards", render);
  // A clicked button must not keep the focus: Space, meant to select, would press it again.
  byId("actions").addEventListener("mousedown", (event) => event.preventDefault());
  for (const [id, , value] of ANSWERS) byId(id).addEventListener("click", () => judgeChosen(value));
  byId("rest-no").addEventListener("click", judgeRest);
  byId("select-all").addEventListener("click", () => selectAll());
  byId("undo").addEventListener("click", undo);
}
