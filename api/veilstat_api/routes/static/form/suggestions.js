// What a text field can offer: the data's columns, or the values of one of them.

import { columnType } from "../words.js";
import { isColumn, membersOf } from "./shapes.js";

export const takesColumns = (shape) => membersOf(shape).some(isColumn);

// The descriptions of the columns whose values the field takes.
export function codedColumns(context) {
  const names = context.codeColumns?.() ?? [];
  return names.length ? (context.columns() ?? []).filter(({ name }) => names.includes(name)) : [];
}

export function codes(context) {
  const found = codedColumns(context).flatMap(({ levels, labels = [] }) =>
    (levels ?? []).map((text) => {
      const detail = labels.find(({ value }) => value === text)?.label;
      return [text, { text, detail }];
    }),
  );
  return [...new Map(found).values()];
}

// A function that gives them, or undefined for a field that never has any.
export function suggestionsFor(shape, context) {
  if (takesColumns(shape)) {
    return () =>
      (context.columns() ?? []).map(({ name, label, type }) => ({
        text: name,
        detail: label,
        tag: type && columnType(type),
      }));
  }
  if (context.words) return () => context.words.map((text) => ({ text }));
  return context.codeColumns && (() => codes(context));
}

// Lets the meanings of the answers' codes know which columns are chosen.
export function noteAnswers(shape, widget, context) {
  if (!membersOf(shape).some(({ marks }) => marks.holds === "answers")) return;
  context.answers?.add(() => (context.contains(widget.node) ? [widget.read()].flat() : []));
}
