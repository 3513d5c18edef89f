// Labels to begin with, offered while there are none. They stay until the page is left, so that more can be taken.

import { get, send } from "./api.js";
import { byId, counted, element } from "./dom.js";
import { attempt, showFailure } from "./messages.js";
import { go, on, refreshWorkspace, state } from "./state.js";

let asked = false;

async function take(name, button) {
  const label = await attempt("The label", send("POST", "labels", { name }));
  button.remove();
  await refreshWorkspace();
  go({ label: label.name, queue: "useful" });
}

function chip({ label, count }) {
  const click = () => take(label, button).catch(showFailure);
  const button = element("button", { title: `About ${counted(count, "image")}`, click }, `${label} `, element("small", {}, count.toLocaleString("en")));
  return button;
}

async function offer() {
  if (asked || state.workspace.labels.length || !state.workspace.images) return;
  asked = true;
  // They are a convenience: an encoder that reads no words has none, and typing a name still works.
  const suggestions = await get("suggestions").catch(() => []);
  byId("suggested").replaceChildren(...suggestions.map(chip));
  byId("suggestions").hidden = !suggestions.length || state.workspace.labels.length > 0;
}

export function startSuggestions() {
  on("workspace", offer);
  on("view", () => (byId("suggestions").open = !state.view.label));
}
