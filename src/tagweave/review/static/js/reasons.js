// How a score came about: a starting rate, the signals as bars, then the words and pages that counted most.

import { element, percent } from "./dom.js";

const SIGNALS = {
  name: "Label's name", pixels: "Pixels", text: "Text", links: "Links", verdict: "Your verdicts", related: "Related labels",
};
const NO_EFFECT = 0.05;

// The bar runs from the probability before the signal to the one after it.
function bar(title, before, after, said) {
  const style = { width: `${100 * Math.abs(after - before)}%`, marginLeft: `${100 * Math.min(before, after)}%` };
  return [
    element("span", {}, title),
    element("span", { class: "share" }, element("i", { class: after < before ? "against" : null, style })),
    element("span", { class: "quiet" }, said),
  ];
}

function steps(start, effects) {
  let odds = start / Math.max(1 - start, 1e-9);
  const chance = () => odds / (1 + odds);
  const rows = Object.entries(effects).map(([signal, effect]) => {
    const before = chance();
    odds *= Math.exp(effect);
    const said = Math.abs(effect) < NO_EFFECT ? "no change" : `${effect < 0 ? "down" : "up"} to ${percent(chance())}`;
    return bar(SIGNALS[signal] ?? signal, before, chance(), said);
  });
  return [bar("An average image", 0, start, percent(start)), ...rows];
}

function chips(title, items, name) {
  const chip = (item) => element("span", { class: "chip" }, `${item.effect < 0 ? "−" : "+"} ${name(item)}`);
  return items.length ? [element("p", { class: "row" }, element("span", { class: "quiet" }, title), items.map(chip))] : [];
}

export const reasons = ({ start, effects, words, pages }) => [
  element("div", { class: "shares" }, steps(start, effects)),
  ...chips("Words", words, (item) => item.word),
  ...chips("Pages", pages, (item) => item.title || item.page),
];
