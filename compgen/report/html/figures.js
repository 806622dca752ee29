"use strict";
// Enlarging a figure, and keeping every table whole on a narrow screen and on paper.
for (const button of document.querySelectorAll(".zoom")) {
  button.onclick = () => {
    button.setAttribute("aria-pressed", button.getAttribute("aria-pressed") === "false");
    button.scrollIntoView({block: "nearest"});
  };
}
addEventListener("keydown", event => {
  if (event.key === "Escape") document.querySelectorAll(".zoom[aria-pressed='true']").forEach(button => button.click());
});

// A number that is partly scrolled out of view reads as another. So a table that is too wide has its rows wrapped,
// with each column's heading in its cell.
function fitTable(holder) {
  holder.classList.remove("wrapped");
  if (holder.scrollWidth <= holder.clientWidth) return;
  const table = holder.firstElementChild;
  for (const row of table.tBodies[0].rows) {
    for (const cell of row.cells) cell.dataset.heading = table.rows[0].cells[cell.cellIndex].textContent;
  }
  holder.classList.add("wrapped");
}
const holders = document.querySelectorAll(".scroll:has(> table)");
const resized = new ResizeObserver(entries => requestAnimationFrame(() => entries.forEach(each => fitTable(each.target))));
for (const holder of holders) resized.observe(holder);

let closed = [];
addEventListener("beforeprint", () => {
  closed = document.querySelectorAll("details:not([open])");
  for (const each of closed) each.open = true;
  document.body.classList.add("printing");
  holders.forEach(fitTable);
});
addEventListener("afterprint", () => {
  for (const each of closed) each.open = false;
  document.body.classList.remove("printing");
  holders.forEach(fitTable);
});
