const byId = (id) => document.getElementById(id);
const plain = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();

const cards = [...document.querySelectorAll("li")].map((node) => ({
  node,
  text: plain(`${node.closest("section").dataset.title} ${node.textContent}`),
  tags: [...node.querySelectorAll("[data-label]")].map((tag) => tag.dataset),
}));

function filter() {
  const words = plain(byId("words").value).split(/\s+/);
  const [label, least] = [byId("label")?.value, Number(byId("least")?.value ?? 0)];
  const fits = (tag) => (!label || tag.label === label) && tag.chance >= least;
  for (const { node, text, tags } of cards) {
    node.hidden = !words.every((word) => text.includes(word)) || Boolean((label || least) && !tags.some(fits));
  }
  for (const section of document.querySelectorAll("section")) section.hidden = !section.querySelector("li:not([hidden])");
  if (byId("least")) byId("least-value").textContent = `${least}%`;
  const shown = cards.filter(({ node }) => !node.hidden).length;
  byId("shown").textContent = `${shown.toLocaleString("en")} of ${cards.length.toLocaleString("en")} pictures`;
}

document.querySelector("header").addEventListener("input", filter);
filter();
