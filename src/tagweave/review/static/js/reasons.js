// What spoke for a score and what against it: the signals as bars, then the words and pages that counted most.

import { element, percent } from "./dom.js";

const SIGNALS = { name: "Label's name", pixels: "Pixels", text: "Text", links: "Links" };

function bar(signal, effect, share) {
  const style = { width: percent(share / 2), marginLeft: percent(effect < 0 ? (1 - share) / 2 : 0.5) };
  return [
    element("span", {}, SIGNALS[signal] ?? signal),
    element("span", { class: "share" }, element("i", { class: effect < 0 ? "against" : null, style })),
    element("span", { class: "quiet" }, share < 0.005 ? "none" : `${percent(share)} ${effect < 0 ? "against" : "for"}`),
  ];
}

function chips(title, items, name) {
  const chip = (item) => element("span", { class: "chip" }, `${item.effect < 0 ? "−" : "+"} ${name(item)}`);
  return items.length ? [element("p", { class: "row" }, element("span", { class: "quiet" }, title), items.map(chip))] : [];
}

export const reasons = ({ effects, shares, words, pages }) => [
  element("div", { class: "shares" }, Object.entries(effects).map(([signal, effect]) => bar(signal, effect, shares[signal]))),
  ...chips("Words", words, (item) => item.word),
  ...chips("Pages", pages, (item) => item.title || item.page),
];
