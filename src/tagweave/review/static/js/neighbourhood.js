// A page between the pages that link to it and those that it links to. The fuller a dot, the higher its score.

import { element, percent, shape } from "./dom.js";

const WIDTH = 500;
const ROW = 22;
const SIDE = 190;
const LONGEST_NAME = 28;

function dot(page, x, y, radius) {
  const words = [page.title, page.address, page.probability !== null && percent(page.probability)].filter(Boolean);
  const fill = page.probability ?? 0;
  return shape("circle", { cx: x, cy: y, r: radius, "fill-opacity": fill }, shape("title", {}, words.join("\n")));
}

function name({ title, address }) {
  if (title) return title.length > LONGEST_NAME ? `${title.slice(0, LONGEST_NAME - 1)}…` : title;
  return address.length > LONGEST_NAME ? `…${address.slice(1 - LONGEST_NAME)}` : address;
}

export function neighbourhood(page) {
  const rows = Math.max(page.linked_from.length, page.links_to.length);
  if (!rows) return element("p", {}, "No captured page links to it or from it.");
  const middle = ROW * (1 + rows / 2);
  const side = (pages, caption, x, direction) => {
    const text = (y, kind, words) =>
      shape("text", { x: x + 12 * direction, y: y + 4, class: kind, "text-anchor": direction < 0 ? "end" : "start" }, words);
    return [
      text(ROW / 2, "caption", caption),
      pages.map((other, index) => {
        const y = middle + ROW * (index - (pages.length - 1) / 2);
        const line = shape("line", { x1: x - 6 * direction, y1: y, x2: WIDTH / 2 + 10 * direction, y2: middle });
        return [line, dot(other, x, y, 6), text(y, null, name(other))];
      }),
    ];
  };
  return shape(
    "svg",
    { class: "neighbourhood", viewBox: `0 0 ${WIDTH} ${ROW * (rows + 1)}` },
    side(page.linked_from, "Linked from", SIDE, -1),
    side(page.links_to, "Links to", WIDTH - SIDE, 1),
    dot(page, WIDTH / 2, middle, 10),
  );
}
