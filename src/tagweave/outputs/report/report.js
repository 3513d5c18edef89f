const choice = document.getElementById("choice");

function highlight(column) {
  choice.value = column;
  for (const line of document.querySelectorAll("polyline[data-label]")) {
    const chosen = line.dataset.label === column;
    line.classList.toggle("chosen", chosen);
    if (chosen) line.parentNode.append(line); // SVG paints the last child on top.
  }
}

choice.addEventListener("change", () => highlight(choice.value));
for (const element of document.querySelectorAll("[data-label]")) {
  element.addEventListener("click", () => highlight(element.dataset.label));
}

const table = document.getElementById("per-label");
for (const heading of table.tHead.rows[0].cells) {
  heading.addEventListener("click", () => {
    const sign = heading.ariaSort === "ascending" ? -1 : 1;
    for (const other of heading.parentNode.cells) other.ariaSort = null;
    heading.ariaSort = sign > 0 ? "ascending" : "descending";
    const rows = [...table.tBodies[0].rows].sort((first, second) => {
      const [a, b] = [first, second].map((row) => row.cells[heading.cellIndex]);
      if (!heading.cellIndex) return sign * a.textContent.localeCompare(b.textContent);
      // Undefined figures go last in either direction.
      return !a.dataset.value - !b.dataset.value || sign * (a.dataset.value - b.dataset.value);
    });
    table.tBodies[0].append(...rows);
  });
}
