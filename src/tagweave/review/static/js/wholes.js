// Verdicts on whole pages and hosts: their rows, and the dialog that lists a label's.

import { judgeWhole } from "./answering.js";
import { get } from "./api.js";
import { choices } from "./choices.js";
import { byId, element, setText } from "./dom.js";
import { follow } from "./follow.js";
import { raiseProblems } from "./messages.js";
import { on, state } from "./state.js";
import { standing } from "./verdicts.js";

const RANKS = "A page's verdict outranks its host's, and an image's outranks both.";
const NONE_YET = "None yet. An image's details have a Yes and a No for its pages and hosts.";

/** A list whose rows keep their places, so that a click meets the row that it was aimed at. */
export function wholeList() {
  const node = element("ul", { class: "rows" });
  const rows = new Map();

  function addRow(id, { kind, name, title }) {
    const subject = { [kind]: name };
    const row = { about: element("small", { class: "quiet" }) };
    const now = () => standing(subject, row.read);
    const buttons = choices(now, (value) => value === now().verdict || judgeWhole(subject, value, now().verdict));
    const words = element("span", { class: "grow" }, title || name, element("span", { class: "about" }, buttons.note, row.about));
    node.append(element("li", { class: "row", "data-kind": kind }, words, state.view.label && buttons.node));
    rows.set(id, Object.assign(row, { paint: buttons.paint }));
    return row;
  }

  const paint = () => rows.forEach((row) => row.paint());

  /** Each has a `kind`, `name`, `verdict` and `about`, and may have a `title`, `by` and `source`. */
  function show(wholes, readAt) {
    for (const row of rows.values()) row.read = { verdict: null, readAt };
    for (const whole of wholes) {
      const id = `${whole.kind} ${whole.name}`;
      const row = rows.get(id) ?? addRow(id, whole);
      row.read = { ...whole, readAt };
      setText(row.about, whole.about);
      row.about.title = whole.about;
    }
    paint();
  }

  return { node, show, paint };
}

export function startWholes() {
  const dialog = byId("wholes");
  let list = null;
  let visit = 0;
  const update = follow({
    subject: () => (dialog.open ? { label: state.view.label, visit } : null),
    read: ({ label }) => get("verdicts/wholes", { label }),
    show(wholes, readAt) {
      list.show(wholes.map((whole) => ({ ...whole, verdict: whole.value, about: `Whole ${whole.kind}` })), readAt);
      setText(byId("wholes-hint"), list.node.children.length ? RANKS : NONE_YET);
    },
    fail: (error) => setText(byId("wholes-hint"), error.message),
  });
  byId("show-wholes").addEventListener("click", () => {
    if (!state.view.label) return;
    visit++;
    list = wholeList();
    byId("wholes-list").replaceChildren(list.node);
    setText(byId("wholes-title"), `Pages and hosts for “${state.view.label}”`);
    setText(byId("wholes-hint"), "Loading…");
    dialog.showModal();
    raiseProblems();
    update();
  });
  on("outbox", () => dialog.open && list.paint());
  on("view", () => dialog.close());
}
