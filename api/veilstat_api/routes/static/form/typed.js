// From what a person types to a JSON value, and back.

import { isNumber, membersOf } from "./shapes.js";

export const MISSING = "(missing)";

const DECIMAL = /^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/i;

export const textOf = (value) => (value === null ? MISSING : String(value ?? ""));

// 0.25, 0,25, 25% or 1/4, and a whole number such as 1,604. Anything else stays a text, which
// the server refuses by name: 1,604 could be a decimal too.
export function toNumber(text, isWhole) {
  if (isWhole && /^[1-9]\d{0,2}(,\d{3})+$/.test(text)) return Number(text.replaceAll(",", ""));
  const plain = text.replace("−", "-").replace(/^(-?0),/, "$1.");
  const [above, under = "1", ...more] = plain.replace(/\s*%$/, "e-2").split(/\s*\/\s*/);
  const value = above / under;
  const isRead = DECIMAL.test(above) && DECIMAL.test(under) && !more.length;
  return isRead && Number.isFinite(value) ? value : text;
}

export function toValue(text, shape) {
  if (text === "") return undefined;
  const types = membersOf(shape).map(({ type }) => type);
  if (isNumber(shape)) return toNumber(text, !types.includes("number"));
  if (text === MISSING && shape.nullable) return null;
  if (types.includes("boolean") && ["true", "false"].includes(text)) return text === "true";
  // A code such as 01 stays as it is written.
  const isPlainNumber = DECIMAL.test(text) && String(Number(text)) === text;
  const takesIt = types.includes("number") || (types.includes("integer") && !text.includes("."));
  return isPlainNumber && takesIt ? Number(text) : text;
}

// The cells of each line that has any, as a spreadsheet or a person separates them.
export function toRows(text) {
  const cells = (line) => line.split(line.includes("\t") ? "\t" : /\s*;\s*|,\s+|\s+/);
  const rows = text.split("\n").map((line) =>
    cells(line)
      .map((cell) => cell.trim())
      .filter(Boolean),
  );
  return rows.filter((row) => row.length);
}
