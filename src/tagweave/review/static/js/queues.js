// The queue tabs, the search box, and what each view says about itself.

import { byId, element } from "./dom.js";
import { currentLabel, go, isSearch, on, state } from "./state.js";

export const QUEUES = {
  useful: {
    title: "Most useful",
    hint: "These teach the model most. Mark the yeses, then choose “Rest are no”.",
    empty: "Every image has a verdict for this label.",
  },
  top: {
    title: "Highest scores",
    hint: "The likeliest matches that have no verdict yet.",
    empty: "Nothing here: the label has no scores yet, or every image has a verdict.",
  },
  suspect: {
    title: "Likely wrong",
    hint: "Each score here ignores the image's own verdict. Change a slip, or answer the same again to confirm.",
    empty: "The model disagrees with none of your verdicts.",
  },
  audit: {
    title: "Audit",
    hint: "A random sample that measures the model and never trains it. Answer every image.",
    empty: "Every image has been audited or has a verdict.",
  },
  yes: { title: "Your yeses", hint: "Images that you said yes to.", empty: "No yes so far." },
  no: { title: "Your noes", hint: "Images that you said no to.", empty: "No noes so far." },
};

export function describe(view) {
  const empty = "Nothing found.";
  if (view.words) return { hint: `Best matches for “${view.words}”.`, empty };
  if (view.like) return { hint: "Images that look like the first one.", empty };
  if (!view.label) return { hint: "A sample of this workspace.", empty: "No images yet. Run tagweave add first." };
  const { scored, yes } = currentLabel();
  if (view.queue === "audit" && !scored) return { ...QUEUES.audit, empty: "An audit needs scores. Mark a few yeses first." };
  if (view.queue === "useful" && !(scored && yes)) {
    const hint = scored
      ? "The best matches first. Mark the yeses, then choose “Rest are no”."
      : "Not scored yet. Mark a few yeses here, or search for examples.";
    return { ...QUEUES.useful, hint };
  }
  return QUEUES[view.queue] ?? QUEUES.useful;
}

function render() {
  const { view } = state;
  byId("queues").hidden = !view.label;
  for (const button of byId("queues").children) {
    button.setAttribute("aria-current", !isSearch(view) && button.dataset.queue === view.queue);
  }
}

export function startQueues() {
  byId("queues").append(
    ...Object.entries(QUEUES).map(([queue, { title }], index) =>
      element("button", { "data-queue": queue, click: () => go({ queue }) }, `${title} `, element("kbd", {}, `${index + 1}`)),
    ),
  );
  byId("search").addEventListener("submit", (event) => {
    event.preventDefault();
    byId("words").blur();
    go({ words: byId("words").value.trim() });
  });
  on("view", () => (byId("words").value = state.view.words ?? ""));
  on("view", render);
}
