// Sorts the cohort's rows by a column. A second press reverses the order; empty cells stay last.
"use strict";

for (const button of document.querySelectorAll("th button")) {
  button.addEventListener("click", () => {
    const heading = button.parentElement, body = document.querySelector("tbody");
    const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
    for (const other of heading.parentElement.cells) other.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    const text = (row) => row.cells[heading.cellIndex].textContent;
    const order = (a, b) => (a - b) || a.localeCompare(b, "en", { numeric: true });
    body.append(...[...body.rows].sort((a, b) => !text(a) - !text(b) || sign * order(text(a), text(b))));
  });
}
