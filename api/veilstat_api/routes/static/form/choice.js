// One of several forms that a value can take.

import { fill, h } from "../dom.js";
import { prose } from "../words.js";
import { hintOf } from "./field.js";
import { fits, isColumn, isScalar } from "./shapes.js";

export function choiceWidget(shape, value, context) {
  const plain = shape.variants.filter(isScalar);
  const merged = plain.length > 1 ? [{ marks: {}, variants: plain }] : plain;
  const variants = [...merged, ...shape.variants.filter((each) => !isScalar(each))];
  return selectOfVariants(variants, value, context, plain.length ? undefined : "Choose…");
}

export const variantLabel = (variant) => {
  if (variant.marks.label ?? variant.fields) return variant.marks.label ?? variant.title;
  if (variant.values) return isColumn(variant.keys) ? "A column and its value" : "By name";
  return variant.item ? "A list" : "A value";
};

// Without the words for a `blank` choice, the first variant is chosen at the start.
export function selectOfVariants(variants, value, context, blank) {
  const all = blank ? [undefined, ...variants] : variants;
  const control = h(
    "select",
    {},
    all.map((each) => new Option(each ? variantLabel(each) : blank)),
  );
  const extra = h("div.variant");
  let inner;

  function show(given) {
    const variant = all[control.selectedIndex];
    inner =
      variant && context.build({ ...variant, isRequired: Boolean(variant.fields) }, given, context);
    if (inner?.control) inner.control.ariaLabel = variantLabel(variant);
    const hint = variant?.fields && hintOf(variant);
    fill(extra, hint && h("p.hint", {}, prose(hint)), inner?.node, inner?.extra);
  }

  const first = value === undefined ? -1 : all.findIndex((each) => each && fits(each, value));
  control.selectedIndex = Math.max(first, 0);
  control.oninput = () => show();
  show(first < 0 ? undefined : value);
  return { node: control, control, extra, read: (pointer) => inner?.read(pointer) };
}
