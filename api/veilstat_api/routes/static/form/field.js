// A widget with its label, its hint and the place for its fault.

import { focusWithin, h, newId } from "../dom.js";
import { inWords, prose, withoutJson } from "../words.js";
import { fieldsWithin } from "./shapes.js";

export const labelOf = (name, shape) => shape.marks.label ?? inWords(name);
export const hintOf = (shape) => shape.marks.hint ?? withoutJson(shape.description ?? "");
export const changed = (node) => node.dispatchEvent(new Event("input", { bubbles: true }));

// Gives the label of a field of `shape` by its name, for a message that mentions it.
export function labeller(shape) {
  const fields = fieldsWithin(shape);
  return (name) => (fields.has(name) ? `“${labelOf(name, fields.get(name))}”` : null);
}

// The pointer of a part, where the whole has one.
export function below(pointer, step) {
  if (pointer === undefined) return undefined;
  return `${pointer}/${String(step).replaceAll("~", "~0").replaceAll("/", "~1")}`;
}

// With `unseen`, the label is for screen readers alone.
export function field(widget, { label, hint, name, unseen }, context) {
  const { control } = widget;
  const words = hint && h("p.hint", { id: newId() }, prose(hint, context?.label));
  const fault = h("p.fault", { id: newId() });
  const look = unseen ? ".unseen" : ".field-label";
  const title = h(`${control ? "label" : "p"}${look}`, { id: newId() }, label);
  const node = h("div.field", { "data-name": name, "data-label": label });
  if (control) {
    control.id = newId();
    title.htmlFor = control.id;
  } else {
    node.role = "group";
    node.setAttribute("aria-labelledby", title.id);
  }
  (control ?? node).setAttribute("aria-describedby", `${words?.id ?? ""} ${fault.id}`.trim());
  if (widget.hasParts) node.dataset.hasParts = "";

  let parts = control ? [title, words, widget.node, fault] : [title, words, fault, widget.node];
  if (control?.type === "checkbox") parts = [h("div.tick", {}, control, title), words, fault];
  node.append(...[...parts, widget.extra].filter(Boolean));

  return {
    node,
    widget,
    read(pointer) {
      const value = widget.read(pointer);
      if (pointer !== undefined) {
        node.dataset.pointer = pointer;
        node.toggleAttribute("data-blank", value === undefined);
      }
      return value;
    },
  };
}

export function unfold(node) {
  for (let at = node.closest("details"); at; at = at.parentElement.closest("details")) {
    at.open = true;
  }
}

export function reveal(node) {
  unfold(node);
  focusWithin(node);
  node.scrollIntoView({ block: "center" });
}
