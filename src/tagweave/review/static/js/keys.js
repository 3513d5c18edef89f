// Keyboard shortcuts, and the help that lists them.

import { judgeChosen, judgeRest, undo } from "./answering.js";
import { judgeShown, openDetail } from "./detail.js";
import { peek } from "./display.js";
import { byId, element } from "./dom.js";
import { currentCard, move, pick, selectAll } from "./grid.js";
import { stepLabel } from "./labels.js";
import { QUEUES } from "./queues.js";
import { go } from "./state.js";

const ARROWS = { arrowleft: [-1, 0], arrowright: [1, 0], arrowup: [0, -1], arrowdown: [0, 1] };
const inDetail = () => byId("detail").open;
const press = (id) => () => byId(id).click();
const focus = (id) => () => {
  byId(id).focus();
  byId(id).select();
};
const answer = (value) => () => (inDetail() ? judgeShown(value) : judgeChosen(value));
const arrow = (key, event) => move(...ARROWS[key], event.shiftKey && !inDetail());

function similar() {
  byId("detail").close();
  if (currentCard()) go({ like: currentCard().sha256 });
}

// `inDetail`: also works in the detail view. `repeats`: acts again while held, which no verdict may.
const SHORTCUTS = [
  { keys: ["arrowleft", "arrowright"], shown: ["←", "→"], does: "Move; with Shift, select on the way", run: arrow, inDetail: true, repeats: true },
  { keys: ["arrowup", "arrowdown"], shown: ["↑", "↓"], does: "Move by rows", run: arrow, repeats: true },
  { keys: ["y"], does: "Yes, for the selection or the current image", run: answer(true), inDetail: true },
  { keys: ["n"], does: "No, likewise", run: answer(false), inDetail: true },
  { keys: ["x"], does: "Clear the verdict", run: answer(null), inDetail: true },
  { keys: ["r"], does: "No for the rest: all that you have seen and neither answered nor selected", run: judgeRest },
  { keys: ["u"], does: "Undo (Ctrl+Z too)", run: undo, inDetail: true },
  { keys: [" "], shown: ["Space"], does: "Select the current image", run: () => pick(currentCard()) },
  { keys: ["a"], does: "Select all that you have seen, or none", run: press("select-all") },
  { keys: ["escape"], shown: ["Esc"], does: "Select none, or leave a text box", run: () => selectAll(false) },
  { keys: ["enter"], shown: ["Enter"], does: "Details, with verdicts for a whole page or host", run: () => openDetail(currentCard()) },
  { keys: ["s"], does: "Similar images", run: similar, inDetail: true },
  { keys: ["m"], does: "Next images", run: press("more") },
  { keys: ["q"], does: "Refresh the queue", run: press("refresh") },
  { keys: [..."123456"], shown: ["1–6"], does: "Choose a queue", run: (key) => go({ queue: Object.keys(QUEUES)[key - 1] }) },
  { keys: ["[", "]"], does: "Previous or next label", run: (key) => stepLabel(key === "[" ? -1 : 1) },
  { keys: ["p"], does: "Verdicts on pages and hosts", run: press("show-wholes") },
  { keys: ["l"], does: "New label", run: focus("label-name") },
  { keys: ["/"], does: "Search by words", run: focus("words") },
  { keys: ["t"], does: "Threshold; then the arrows move it", run: focus("slider") },
  { keys: ["e"], does: "Export", run: press("show-export") },
  { keys: ["b"], does: "Blur", run: press("blur"), inDetail: true },
  { keys: ["g"], does: "Greyscale", run: press("grey"), inDetail: true },
  { keys: ["v"], does: "Hold to see the current image without blur", run: () => peek(true), inDetail: true },
  { keys: ["?"], does: "This list", run: press("show-help") },
];

/** Whether the focused control has its own use for the key. */
function belongsToControl(key, target) {
  if (target.matches("input[type=range]")) return key in ARROWS;
  if (target.matches("input")) return true;
  return target.matches("button, a") && !target.closest(".card") && [" ", "enter"].includes(key);
}

function onKey(event) {
  let key = event.key.toLowerCase();
  if (byId("export").open) return undefined;
  if (key === "escape" && event.target.matches("input")) return currentCard() ? currentCard().node.focus() : event.target.blur();
  if (byId("help").open || belongsToControl(key, event.target)) return undefined;
  // AltGr and Option type brackets on many layouts, so only letters and digits leave Alt to the browser.
  const command = (event.ctrlKey && !event.altKey) || event.metaKey;
  if (command && key === "z" && !event.shiftKey) key = "u";
  else if (command || (event.altKey && /^\w/.test(key))) return undefined;
  const shortcut = SHORTCUTS.find(({ keys }) => keys.includes(key));
  if (!shortcut || (inDetail() && !shortcut.inDetail) || (byId("wholes").open && key !== "u")) return undefined;
  event.preventDefault();
  return event.repeat && !shortcut.repeats ? undefined : shortcut.run(key, event);
}

export function startKeys() {
  for (const { keys, shown, does } of SHORTCUTS) {
    const caps = (shown ?? keys.map((key) => key.toUpperCase())).map((key) => [element("kbd", {}, key), " "]);
    byId("keys").append(element("dt", {}, caps), element("dd", {}, does));
  }
  byId("show-help").addEventListener("click", () => byId("help").showModal());
  addEventListener("keydown", onKey);
}
