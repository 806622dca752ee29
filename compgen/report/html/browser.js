"use strict";
// Users' text goes in through textContent alone.
(() => {
  const data = JSON.parse(document.getElementById("predictions-data").textContent);
  const [run, split, slice, verdict, count, body, more, detail] =
    ["run", "split", "slice", "verdict", "count", "rows", "more", "detail"].map(id => document.getElementById(`browse-${id}`));
  const PAGE = 25, SVG = "http://www.w3.org/2000/svg", SIGNS = {"-": "−", "*": "×", "/": "÷"};
  let limit = PAGE;

  function add(parent, tag, text = "", attributes = {}) {
    const isDrawing = tag === "svg" || parent.namespaceURI === SVG;
    const child = parent.appendChild(isDrawing ? document.createElementNS(SVG, tag) : document.createElement(tag));
    child.textContent = text;
    for (const [name, value] of Object.entries(attributes)) child.setAttribute(name, value);
    return child;
  }

  // Keeps the choice if the new options have it too.
  function offer(select, options) {
    const chosen = select.selectedOptions[0]?.textContent;
    select.replaceChildren();
    for (const [value, text] of options) add(select, "option", text, {value}).selected = text === chosen;
  }

  const splits = () => data.runs[run.value].splits;
  const sliceName = number => data.slices[number].join(": ");

  function offerSplits() {
    offer(split, splits().map((each, number) => [number, each.name]));
    offerSlices();
  }

  function offerSlices() {
    const numbers = [...new Set(splits()[split.value].rows.flatMap(([problem]) => data.problems[problem][2]))];
    numbers.sort((a, b) => sliceName(a).localeCompare(sliceName(b), "en", {numeric: true}));
    offer(slice, [["", "all"], ...numbers.map(number => [number, sliceName(number)])]);
    list(PAGE);
  }

  function list(most) {
    const {rows, n} = splits()[split.value];
    const matching = rows.filter(([problem, correct]) =>
      (slice.value === "" || data.problems[problem][2].includes(Number(slice.value))) &&
      (verdict.value === "" || correct === Number(verdict.value)));
    const sampled = ` This page holds ${rows.length} of the split's ${n} rows, with extra ones of the rarer verdict, so take no shares from it.`;
    count.textContent = `${matching.length} of ${rows.length} rows match.${rows.length < n ? sampled : ""}`;
    limit = most;
    more.hidden = matching.length <= limit;
    body.replaceChildren();
    detail.replaceChildren();
    for (const row of matching.slice(0, limit)) {
      const [input, target] = data.problems[row[0]], line = add(body, "tr", "", {tabindex: 0});
      for (const text of [input, target, row[2] ?? "(unreadable)"]) add(line, "td", text, {class: "text"});
      add(line, "td", row[1] ? "right" : "wrong", {class: row[1] ? "" : "fault"});
      line.onclick = line.onfocus = () => describe(row, line);
    }
    if (matching.length) describe(matching[0], body.firstChild);
  }

  function describe([problem, , , output], line) {
    const [input, , slices, nodes] = data.problems[problem];
    for (const other of body.children) other.classList.toggle("chosen", other === line);
    detail.replaceChildren();
    add(detail, "code", input);
    add(detail, "p", slices.map(sliceName).join("; "), {class: "small"});
    if (nodes.length) drawTree(add(detail, "div", "", {class: "scroll"}), nodes);
    if (output !== undefined) add(detail, "pre", output);
  }

  // Leaves stand side by side, and a parent above the middle of its children.
  function drawTree(holder, nodes) {
    const svg = add(holder, "svg", "", {role: "img", "aria-label": "The expression's tree"}), stack = [];
    const label = (sign, value) => value ? `${SIGNS[sign] ?? sign} → ${value}` : sign;
    const step = 10 + 5 * Math.max(...nodes.map(([sign, , value]) => label(sign, value).length), 4);
    let leaves = 0, lowest = 0;
    for (const [sign, arity, value] of nodes) {
      const children = stack.splice(stack.length - arity);
      const x = arity ? (children[0].x + children.at(-1).x) / 2 : step * (0.75 + leaves++);
      stack.push({x, children, text: label(sign, value)});
    }
    (function draw({x, children, text}, y) {
      lowest = Math.max(lowest, y);
      for (const child of children) {
        add(svg, "line", "", {x1: x, y1: y + 5, x2: child.x, y2: y + 26});
        draw(child, y + 40);
      }
      add(svg, "text", text, {x, y});
    })(stack[0], 16);
    svg.setAttribute("width", step * (leaves + 0.5));
    svg.setAttribute("height", lowest + 8);
  }

  offer(run, data.runs.map((each, number) => [number, each.name]));
  offer(split, [[0, splits().find(each => !/^(train(_.*)?|val)$/.test(each.name))?.name]]);
  run.onchange = offerSplits;
  split.onchange = offerSlices;
  slice.onchange = verdict.onchange = () => list(PAGE);
  more.onclick = () => list(4 * limit);
  offerSplits();
})();
