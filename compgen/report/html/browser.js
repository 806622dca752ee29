// The browser of predictions. Users' text goes in through textContent alone.
(() => {
  const source = document.getElementById("predictions-data");
  if (!source) return;
  const data = JSON.parse(source.textContent);
  const [run, split, slice, result, count, body, more, detail] =
    ["run", "split", "slice", "result", "count", "rows", "more", "detail"].map(id => document.getElementById(`browse-${id}`));
  const menus = [run, split, slice, result];
  const PAGE = 25;
  const SVG = "http://www.w3.org/2000/svg";
  const SIGNS = {"-": "−", "*": "×", "/": "÷"};
  let matching = [];

  function add(parent, tag, text = "", attributes = {}) {
    const isDrawing = tag === "svg" || parent.namespaceURI === SVG;
    const child = parent.appendChild(isDrawing ? document.createElementNS(SVG, tag) : document.createElement(tag));
    child.textContent = text;
    for (const [name, value] of Object.entries(attributes)) child.setAttribute(name, value);
    return child;
  }

  // Options of one `group` go under its heading.
  function offer(select, options) {
    select.replaceChildren();
    for (const [value, text, group] of options) {
      if (group && select.lastChild.label !== group) add(select, "optgroup", "", {label: group});
      add(group ? select.lastChild : select, "option", text, {value});
    }
  }

  const splits = () => data.runs[run.value].splits;
  const sliceName = number => data.slices[number].join(": ");
  const chosenTexts = () => menus.map(menu => menu.selectedOptions[0]?.textContent);

  function offerSplits() {
    offer(split, splits().map((each, number) => [number, each.name]));
  }

  function offerSlices() {
    const numbers = [...new Set(splits()[split.value].rows.flatMap(([problem]) => data.problems[problem][2]))];
    numbers.sort((a, b) => sliceName(a).localeCompare(sliceName(b), "en", {numeric: true}));
    offer(slice, [["", "all"], ...numbers.map(number => [number, sliceName(number), data.slices[number][0]])]);
  }

  // Each menu's options depend on the menus before it. `wanted` has the text to choose in each, if it is on offer.
  function refresh(wanted) {
    const notes = [];
    for (const [place, menu] of menus.entries()) {
      if (menu === split) offerSplits();
      if (menu === slice) offerSlices();
      const option = [...menu.options].find(each => each.textContent === wanted[place]);
      if (option) option.selected = true;
      else if (wanted[place]) notes.push(`No rows here have “${wanted[place]}”, so that menu was reset.`);
    }
    const {rows, totals} = splits()[split.value];
    matching = rows.filter(([problem, correct]) =>
      (slice.value === "" || data.problems[problem][2].includes(Number(slice.value))) &&
      (result.value === "" || correct === Number(result.value)));
    const [n, right] = totals[slice.value] ?? [];
    const total = {"": n, 1: right, 0: n - right}[result.value];
    if (matching.length === total) notes.push(`All ${total} matching rows are listed.`);
    else notes.push(`This page lists ${matching.length} of the ${total ? `${total} ` : ""}matching rows, so do not count accuracy from it.`);
    count.replaceChildren(`${notes.join(" ")} Every row is in `);
    add(count, "a", "predictions.jsonl", {href: data.runs[run.value].file});
    count.append(".");
    body.replaceChildren();
    detail.replaceChildren();
    listMore(PAGE);
    if (matching.length) choose(body.firstChild);
  }

  function listMore(most) {
    const listed = body.children.length;
    for (const row of matching.slice(listed, listed + most)) {
      const [input, target] = data.problems[row[0]];
      const line = add(body, "tr", "", {tabindex: -1});
      for (const text of [input, target, row[2] ?? "(unreadable)"]) add(line, "td", text, {class: "text"});
      add(line, "td", row[1] ? "right" : "wrong", {class: row[1] ? "" : "fault"});
      line.onclick = line.onfocus = () => choose(line);
    }
    more.hidden = body.children.length === matching.length;
  }

  // Tab stops at the chosen row alone, and the arrow keys move from there.
  function choose(line) {
    for (const other of body.children) {
      other.classList.toggle("chosen", other === line);
      other.tabIndex = other === line ? 0 : -1;
    }
    const [problem, , , output, mistake, steps] = matching[line.sectionRowIndex];
    const [input, , slices, nodes] = data.problems[problem];
    detail.replaceChildren();
    add(detail, "code", input);
    add(detail, "p", slices.map(sliceName).join("; "), {class: "small"});
    if (nodes.length) {
      add(detail, "p", "The true tree and its true values, not the model's:", {class: "small"});
      drawTree(add(detail, "div", "", {class: "scroll"}), nodes);
    }
    if (steps) {
      add(detail, "p", "What the model held inside:", {class: "small"});
      add(detail, "pre", steps.join("\n"));
    }
    if (typeof output === "string") showOutput(output, mistake ?? []);
  }

  // `mistake` has the start and end of the first wrong step, counted in code points as Python counts, and its kind.
  function showOutput(output, [start, end, kind]) {
    const marked = kind === undefined ? "" : ` The first mistake is highlighted (${kind}).`;
    add(detail, "p", `${data.runs[run.value].key}${marked}`, {class: "small"});
    const list = add(detail, "ol", "", {class: "output"});
    let done = 0;
    for (const text of output.split("\n")) {
      const characters = [...text];
      const item = add(list, "li");
      if (start >= done && start <= done + characters.length) {
        item.append(characters.slice(0, start - done).join(""));
        add(item, "mark", characters.slice(start - done, end - done).join("") || " ");
        item.append(characters.slice(end - done).join(""));
      } else {
        item.append(text);
      }
      done += characters.length + 1;
    }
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

  body.onkeydown = event => {
    const line = event.target;
    if (event.key === "ArrowDown" && !line.nextSibling) listMore(PAGE);
    const moves = {ArrowDown: line.nextSibling, ArrowUp: line.previousSibling, Home: body.firstChild, End: body.lastChild};
    if (event.key in moves) {
      event.preventDefault();
      moves[event.key]?.focus();
    }
  };
  // The chosen row stays chosen. From the keyboard, the focus goes on to the first new row.
  more.onclick = event => {
    const last = body.lastChild;
    listMore(3 * body.children.length);
    if (event.detail === 0) last.nextSibling.focus();
  };
  // The address holds the filters, so that a view survives reloading and can be shared.
  const KEYS = ["run", "split", "slice", "result"];
  for (const menu of menus) {
    menu.onchange = () => {
      refresh(chosenTexts());
      const query = new URLSearchParams(chosenTexts().map((text, place) => [KEYS[place], text]));
      history.replaceState(null, "", `?${query}${location.hash}`);
    };
  }
  function restore() {
    const query = new URLSearchParams(location.search);
    refresh(query.has("run") ? KEYS.map(key => query.get(key)) : [null, splits().find(each => each.held_out)?.name]);
  }
  offer(run, data.runs.map((each, number) => [number, each.name]));
  addEventListener("popstate", restore);
  restore();
})();
