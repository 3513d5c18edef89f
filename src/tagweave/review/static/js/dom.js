// Building elements. Strings only ever become text nodes or attribute values, so crawled text stays text.

export const byId = (id) => document.getElementById(id);

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else if (name === "style") Object.assign(node.style, value);
    else if (value != null) node.setAttribute(name, value);
  }
  node.append(...children.flat(Infinity).filter(Boolean));
  return node;
}

/** An HTML element. A function among the attributes listens for the event of that name. */
export const element = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);

export const shape = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export const percent = (share) => `${Math.round(share * 100)}%`;

export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

/** One image can be at several addresses, and an export has a row for each. */
export const imagesAt = (images, addresses) =>
  counted(images, "image") + (addresses === images ? "" : ` at ${addresses.toLocaleString("en")} addresses`);

/** Leaves equal text alone, which a screen reader would otherwise read out again. */
export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}
