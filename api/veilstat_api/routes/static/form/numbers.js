// Lists and tables of numbers, typed or pasted.

import { h } from "../dom.js";
import { listOfOneOrSeveral } from "./shapes.js";
import { toRows, toValue } from "./typed.js";

const inLine = (numbers) => [numbers ?? []].flat().join(", ");

export function numbersWidget(shape, value) {
  const control = h("input", {
    type: "text",
    autocomplete: "off",
    value: inLine(value),
    placeholder: inLine(shape.default) || "Numbers, with spaces between",
  });
  function read() {
    const cells = toRows(control.value).flat();
    // An empty list that stands for "none" is not the default.
    if (!cells.length) return value?.length === 0 ? value : undefined;
    return cells.map((cell) => toValue(cell, shape.item));
  }
  return { node: control, control, read, hasParts: true };
}

export function numberRowsWidget(shape, value) {
  const several = listOfOneOrSeveral(shape.item);
  const cell = (several ?? shape.item).item;
  const control = h("textarea", { rows: 5, value: (value ?? []).map(inLine).join("\n") });
  function read() {
    const rows = toRows(control.value).map((row) => row.map((text) => toValue(text, cell)));
    if (!rows.length) return undefined;
    return several && rows.every((row) => row.length === 1) ? rows.flat() : rows;
  }
  return { node: control, control, read, hasParts: true };
}
