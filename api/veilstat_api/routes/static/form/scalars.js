// Widgets for one value, and for some of a few.

import { h } from "../dom.js";
import { inWords } from "../words.js";
import { combobox, matching } from "./combobox.js";
import { changed } from "./field.js";
import { isNumber, same } from "./shapes.js";
import { noteAnswers, suggestionsFor, takesColumns } from "./suggestions.js";
import { textOf, toValue } from "./typed.js";

export function scalarWidget(shape, value, context) {
  if (shape.type === "boolean" && !shape.nullable) return tickWidget(shape, value);
  if (shape.type === "boolean") return selectWidget(shape, value, [true, false]);
  if (shape.enum) return selectWidget(shape, value, shape.enum);
  return textWidget(shape, value, context);
}

function optionLabel(shape, option) {
  if (typeof option === "boolean") return option ? "Yes" : "No";
  return shape.marks.options?.[option] ?? inWords(option);
}

function tickWidget(shape, value) {
  const control = h("input", { type: "checkbox", checked: value ?? shape.default ?? false });
  const read = () => (control.checked === shape.default ? undefined : control.checked);
  return { node: control, control, read };
}

function selectWidget(shape, value, options) {
  const preset = shape.default ?? undefined;
  const all = preset === undefined ? [undefined, ...options] : options;
  const blank = shape.isRequired ? "Choose…" : "Default";
  const label = (option) => (option === undefined ? blank : optionLabel(shape, option));
  const control = h(
    "select",
    {},
    all.map((option) => new Option(label(option))),
  );
  control.selectedIndex = Math.max(all.indexOf(value ?? preset), 0);
  const read = () =>
    all[control.selectedIndex] === preset ? undefined : all[control.selectedIndex];
  return { node: control, control, read };
}

function invitation(shape) {
  if (takesColumns(shape)) return "Pick a column";
  return shape.isRequired && shape.minimum === 0 && shape.maximum === 1 ? "0.25, 25% or 1/4" : "";
}

function textWidget(shape, value, context) {
  const offered = !isNumber(shape) && suggestionsFor(shape, context);
  const preset = shape.default ?? undefined;
  const hasPreset = preset !== undefined && preset !== false;
  const placeholder = hasPreset ? String(preset) : invitation(shape);
  let node;
  let control;
  if (offered) {
    ({ node, input: control } = combobox({
      suggest: (text) => matching(offered(), text),
      onPick({ text }) {
        control.value = text;
        changed(node);
      },
      eager: takesColumns(shape),
      placeholder,
    }));
  } else {
    const classes = isNumber(shape) ? ".number" : "";
    control = h(`input${classes}`, { type: "text", autocomplete: "off", placeholder });
    node = control;
  }
  control.value = textOf(value);
  const unchanged = control.value;
  const read = () => (control.value === unchanged ? value : toValue(control.value.trim(), shape));
  noteAnswers(shape, { node, read }, context);
  return { node, control, read };
}

// A list whose items are some of a few.
export function ticksWidget(shape, value) {
  const options = shape.item.enum;
  const first = value ?? shape.default ?? [];
  const ticks = options.map((each) =>
    h("input", { type: "checkbox", checked: first.includes(each) }),
  );
  const labels = options.map((each, n) =>
    h("label.tick", {}, ticks[n], optionLabel(shape.marks.options ? shape : shape.item, each)),
  );
  return {
    node: h("div", {}, labels),
    read() {
      const chosen = options.filter((_, place) => ticks[place].checked);
      return same(chosen, shape.default ?? []) ? undefined : chosen;
    },
  };
}
