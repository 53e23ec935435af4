// Typed or pasted counts, under the `design` that stands beside them.

import { fill, h, table } from "../dom.js";
import { changed } from "./field.js";
import { same } from "./shapes.js";
import { toNumber, toRows } from "./typed.js";

const isNested = (counts) => Object.values(counts ?? {}).some((each) => typeof each === "object");

// [[group, answer, count]], where the group is null if there are none.
function flattened(counts = {}) {
  const tables = isNested(counts) ? Object.entries(counts) : [[null, counts]];
  return tables.flatMap(([group, own]) => Object.entries(own).map((cell) => [group, ...cell]));
}

function nested(cells) {
  if (!cells.length) return undefined;
  const counts = (own) => Object.fromEntries(own.map(([, answer, count]) => [answer, count]));
  const groups = Map.groupBy(cells, ([group]) => group);
  if (groups.has(null)) return counts(cells);
  return Object.fromEntries([...groups].map(([group, own]) => [group, counts(own)]));
}

// A grid with a row for each answer of the design, and a column for each of its groups.
export function countsWidget(_shape, value, context) {
  const node = h("div.counts", {}, h("p.pending", {}, "Fill in the design first."));
  const key = (group, answer) => JSON.stringify([group, answer]);
  // Kept while the design changes, so that correcting a probability loses no count.
  const typed = new Map(flattened(value).map(([g, answer, n]) => [key(g, answer), String(n)]));
  let places = flattened(value);
  let layout;

  function draw({ answers, groups }) {
    const columns = groups ?? [{ name: null, label: "Count" }];
    const inputs = answers.map((answer, row) =>
      columns.map((group, column) => {
        const own = key(group.name, answer.name);
        return h("input.number", {
          type: "text",
          inputMode: "numeric",
          value: typed.get(own) ?? "",
          "aria-label": `${group.label}: ${answer.label}`,
          oninput: (event) => typed.set(own, event.target.value.trim()),
          onpaste: (event) => paste(event, inputs, row, column),
        });
      }),
    );
    places = answers.flatMap((answer) => columns.map((group) => [group.name, answer.name]));
    const headings = ["Answer", ...columns.map(({ label }) => label)];
    const rows = answers.map(({ label }, row) => [label, ...inputs[row]]);
    fill(node, table("", "Counts", headings, rows));
  }

  context.watch(node, () => {
    const design = context.valueNamed("design");
    const described = design && context.description(design);
    if (!described || same(layout, [described.answers, described.groups])) return;
    layout = [described.answers, described.groups];
    if (described.answers.length) draw(described);
    else fill(node, h("p.pending", {}, "This design needs a dataset."));
  });

  function read() {
    const cells = places.map(([group, answer]) => [group, answer, typed.get(key(group, answer))]);
    const given = cells.filter(([, , text]) => text);
    return nested(given.map(([group, answer, text]) => [group, answer, toNumber(text, true)]));
  }
  return { node, read, hasParts: true };
}

// A block from a spreadsheet spreads from the cell that it is pasted into. One that does not fit
// goes into that cell as it is, where it is refused, rather than losing a part unseen.
function paste(event, inputs, top, left) {
  const pasted = event.clipboardData.getData("text").replace(/[\r\n]+$/, "");
  // An empty cell keeps its place.
  let block = pasted
    .split(/\r?\n/)
    .map((line) => (line.includes("\t") ? line.split("\t") : (toRows(line)[0] ?? [""])));
  if (inputs[0].length === 1 && block.length === 1) block = block[0].map((cell) => [cell]);
  const cells = block.flatMap((row, y) =>
    row.map((text, x) => [inputs[top + y]?.[left + x], text]),
  );
  if (cells.length < 2 || cells.some(([input]) => !input)) return;
  event.preventDefault();
  for (const [input, text] of cells) {
    input.value = text;
    changed(input);
  }
}

// A line for each pattern of answers, whose digits may stand in cells of their own.
export function profileCountsWidget(_shape, value, context) {
  const lines = flattened(value).map((cells) => cells.filter((cell) => cell !== null).join("\t"));
  // An object puts a key such as 1000 before 0000.
  const control = h("textarea", { rows: 8, spellcheck: false, value: lines.sort().join("\n") });
  control.placeholder = "000 769\n001 189\n010 142";
  let hasGroups = isNested(value);

  context.watch(control, () => {
    const designs = [context.valueNamed("design") ?? []].flat();
    const described = designs.map((design) => context.description(design));
    if (designs.length && described.every(Boolean)) hasGroups = described.some((d) => d.groups);
  });

  function read() {
    const cells = new Map();
    for (const line of toRows(control.value)) {
      const row = line.length === 1 ? line[0].split(",") : line;
      const group = hasGroups ? row.shift() : null;
      const count = row.length > 1 ? toNumber(row.pop(), true) : "";
      const place = JSON.stringify([group, row.join("")]);
      const earlier = cells.get(place)?.[2];
      // A pattern on two lines has the people of both.
      cells.set(place, [group, row.join(""), earlier === undefined ? count : earlier + count]);
    }
    return nested([...cells.values()]);
  }
  return { node: control, control, read, hasParts: true };
}
