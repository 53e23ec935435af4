// A mapping, as rows of a key and its value. A column's few values each get a row by themselves.

import { button, focusWithin, h } from "../dom.js";
import { below, changed, field } from "./field.js";
import { removeButton } from "./list.js";
import { isColumn, isScalar, same } from "./shapes.js";
import { codes } from "./suggestions.js";
import { MISSING } from "./typed.js";

const MOST_OFFERED = 12;

export function mappingWidget(shape, value, context) {
  const isMeanings = shape.marks.holds === "meanings";
  const ofColumns = isColumn(shape.keys);
  const keyName = shape.marks.keys ?? (ofColumns ? "Column" : isMeanings ? "Code" : "Name");
  const valueName = isMeanings ? "Meaning" : (shape.values.marks.label ?? "Value");
  const isShort = isScalar(shape.values);
  const headings = h(
    "div.pair.headings",
    { ariaHidden: "true" },
    h("span", {}, keyName),
    h("span", {}, valueName),
  );
  const list = h("div.pairs");
  const add = button(".link", `+ ${keyName}`, () => {
    const row = addRow();
    changed(node);
    focusWithin(row.node);
  });
  const node = h("div.mapping", {}, isShort && headings, list, add);
  const rows = new Set();

  function addRow(name, given) {
    const key = field(context.build(shape.keys, name, context), {
      label: keyName,
      unseen: isShort,
    });
    const inner = {
      ...context,
      codeColumns: ofColumns ? () => [key.read()] : undefined,
      words: isMeanings ? ["yes", "no", MISSING] : undefined,
    };
    const widget = context.build({ ...shape.values, isRequired: true }, given, inner);
    const own = field(widget, { label: valueName, unseen: isShort });
    const remove = removeButton(`this ${keyName.toLowerCase()}`, () => {
      drop(row);
      add.focus();
      changed(node);
    });
    const row = {
      key,
      own,
      node: h(isShort ? "div.pair" : "div.entry.fields", {}, key.node, own.node, remove),
    };
    if (isShort) {
      context.watch(row.node, () => {
        own.node.querySelector("label").textContent = `${valueName} of ${key.read() ?? "this"}`;
      });
    }
    rows.add(row);
    list.append(row.node);
    return row;
  }

  function drop(row) {
    rows.delete(row);
    row.node.remove();
  }

  let offered = [];
  function offerCodes() {
    const now = ofColumns ? [] : codes(context).map(({ text }) => text);
    if (same(now, offered) || now.length > MOST_OFFERED) return;
    offered = now;
    for (const row of rows) if (row.own.read() === undefined) drop(row);
    const present = [...rows].map((row) => row.key.read());
    for (const code of now) {
      if (present.includes(code)) continue;
      const row = addRow(code);
      if (isShort) row.own.node.querySelector("label").textContent = `${valueName} of ${code}`;
    }
  }

  for (const [name, given] of Object.entries(value ?? {})) addRow(name, given);
  const least = shape.isRequired ? (shape.minProperties ?? 1) : 0;
  while (rows.size < least) addRow();
  context.watch(node, () => {
    offerCodes();
    headings.hidden = rows.size === 0;
  });

  return {
    node,
    read(pointer) {
      const seen = new Set();
      const entries = [...rows].flatMap(({ key, own }) => {
        const name = key.read() ?? "";
        // JSON would silently keep only the last of two. The server refuses a key that is empty.
        const once = seen.has(name) ? "" : name;
        if (!once) key.read(below(pointer, once));
        key.node.dataset.says = name ? "This is listed twice." : "This is needed.";
        const given = own.read(below(pointer, once));
        if (given === undefined) return [];
        seen.add(name);
        return [[once, given]];
      });
      return entries.length ? Object.fromEntries(entries) : undefined;
    },
  };
}
