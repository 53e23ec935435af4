// The analyses, under the questions that they answer.

import { query } from "../api.js";
import { h } from "../dom.js";
import { prose } from "../words.js";

// With a `dataset`, each starts from it. Without, each has its example.
export function questions(kinds, level, dataset) {
  const asked = Map.groupBy(kinds, (kind) => kind.marks.question ?? "Other analyses");
  const sections = [...asked].map(([question, own]) =>
    h(
      "section.question",
      {},
      h(level, {}, question),
      h(
        "ul",
        {},
        own.map((kind) => entry(kind, dataset)),
      ),
    ),
  );
  return h("div.card.questions", {}, sections);
}

function entry(kind, dataset) {
  const example = {
    href: query({ new: kind.name, example: 1 }),
    "aria-label": `Example: ${kind.label}`,
  };
  return h(
    "li",
    {},
    h("a.kind", { href: query({ new: kind.name, dataset }) }, kind.label),
    h("span.muted", {}, prose(kind.hint)),
    !dataset && h("a.example", example, "Example"),
  );
}
