// A design, chosen by what the respondent did, with its probabilities as the server takes them.

import { button, fill, focusWithin, h, table } from "../dom.js";
import { prose } from "../words.js";
import { selectOfVariants, variantLabel } from "./choice.js";
import { changed, hintOf } from "./field.js";
import { byStep, fits } from "./shapes.js";

export function designWidget(shape, value, outer) {
  const context = { ...outer, fold: "More about the design" };
  const variants = shape.variants.toSorted(byStep);
  const blank = shape.isRequired ? "Choose…" : "None";
  const widget =
    context.depth === 1 && shape.isRequired
      ? cards(variants, value, context)
      : selectOfVariants(variants, value, context, blank);
  if (shape.marks.holds !== "design") return widget;
  return { ...widget, extra: h("div", {}, widget.extra, chances(widget, context)) };
}

function cards(variants, value, context) {
  const node = h("div");
  // Kept, so that looking at another design loses nothing that was typed.
  const made = new Map();
  let chosen;

  const words = (variant) => [
    h("b", {}, variantLabel(variant)),
    h("span.muted", {}, prose(hintOf(variant))),
  ];

  function choose(variant, given) {
    if (!made.has(variant)) made.set(variant, context.build(variant, given, context));
    chosen = made.get(variant);
    const change = button(".link", "Change", () => act(() => offer(true)), {
      "aria-label": "Change the design",
    });
    fill(node, h("div.design.chosen", {}, h("p", {}, words(variant)), change), chosen.node);
  }

  function offer(all) {
    chosen = undefined;
    const usual = variants.filter(({ marks }) => marks.step !== undefined);
    const shown = all ? variants : usual;
    const card = (variant) => button(".design", words(variant), () => act(() => choose(variant)));
    const rest = variants.length - shown.length;
    const more = button(".link", `${rest} more designs`, () => {
      offer(true);
      node.querySelectorAll(".design")[usual.length].focus();
    });
    fill(node, h("div.designs", {}, shown.map(card)), rest > 0 && more);
  }

  // The button that was pressed is gone, so the focus needs a new place.
  function act(change) {
    change();
    changed(node);
    focusWithin(chosen?.node ?? node);
    if (!node.contains(document.activeElement)) focusWithin(node);
  }

  const first = value && variants.find((variant) => fits(variant, value));
  if (first) choose(first, value);
  else offer(false);
  return { node, read: (pointer) => chosen?.read(pointer) };
}

function chances(widget, context) {
  const node = h("div.chances", { hidden: true });
  const percent = (p) => `${(100 * p).toLocaleString("en", { maximumFractionDigits: 2 })}%`;
  let shown;
  context.watch(node, () => {
    const design = widget.read();
    const described = design ? context.description(design) : null;
    if (described === undefined || described === shown) return;
    shown = described;
    node.hidden = !described?.chances.length && !described?.note;
    if (node.hidden) return;
    const headings = ["Chance of each answer", ...described.answers.map(({ label }) => label)];
    const rows = described.chances.map(({ who, of_answers }) => [who, ...of_answers.map(percent)]);
    fill(
      node,
      rows.length > 0 && table("", "The design's probabilities", headings, rows),
      described.note && h("p.hint", {}, described.note),
    );
  });
  return node;
}
