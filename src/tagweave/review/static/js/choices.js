// Yes, No and Clear buttons for one image, page or host in a dialog.

import { remark } from "./card.js";
import { element, setText } from "./dom.js";

/** `now()` gives the standing verdict, and `answer(value)` changes it. Call `paint` when it may have changed. */
export function choices(now, answer) {
  const button = (kind, text, value) => element("button", { class: kind, click: () => answer(value) }, text);
  const [yes, no, clear] = [button("yes", "Yes", true), button("no", "No", false), button("clear", "Clear", null)];
  const note = element("small", { class: "quiet note" });
  const node = element("span", { class: "choices" }, yes, no, clear);

  function paint() {
    const standing = now();
    yes.setAttribute("aria-pressed", standing.verdict === true);
    no.setAttribute("aria-pressed", standing.verdict === false);
    clear.setAttribute("aria-disabled", standing.verdict === null);
    node.classList.toggle("unsaved", Boolean(standing.unsaved));
    setText(note, remark(standing));
  }

  return { node, note, paint };
}
