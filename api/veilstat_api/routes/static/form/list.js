// A list: plain items as chips, and others as entries of their own.

import { button, focusWithin, h } from "../dom.js";
import { combobox, matching } from "./combobox.js";
import { below, changed, field } from "./field.js";
import { fits, isScalar, listOfOneOrSeveral, membersOf } from "./shapes.js";
import { noteAnswers, suggestionsFor, takesColumns } from "./suggestions.js";
import { textOf, toValue } from "./typed.js";

export const removeButton = (name, onclick) =>
  button(".remove", "×", onclick, { "aria-label": `Remove ${name}` });

export function listWidget(shape, value, context) {
  const { item } = shape;
  const members = item.discriminator || listOfOneOrSeveral(item) ? [item] : membersOf(item);
  const plain = { marks: {}, variants: members.filter(isScalar) };
  const others = members.filter((member) => !isScalar(member));
  const chips = h("div.chips");
  const entries = h(shape.lone ? "div.entries.lone" : "div.entries");
  const box = plain.variants.length > 0 ? chipInput() : undefined;
  const adders = h("div.adders", {}, others.map(adder));
  const node = h("div.list", {}, box && h("div.chip-box", {}, chips, box.node), entries, adders);
  // Chips and entries together, in the request's order.
  const items = [];

  function remove(own) {
    items.splice(items.indexOf(own), 1);
    own.node.remove();
    numberEntries();
    focusWithin(box?.node ?? adders);
    changed(node);
  }

  function addChip(chosen) {
    const own = { chosen, read: () => chosen };
    const text = textOf(chosen);
    own.node = h(
      "span.chip",
      {},
      h("span", {}, text),
      removeButton(text, () => remove(own)),
    );
    items.push(own);
    chips.append(own.node);
  }

  function chipInput() {
    const offered = suggestionsFor(plain, context) ?? (() => []);
    const isChosen = (text) => items.some((own) => textOf(own.chosen) === text);
    function take(text, chosen) {
      made.input.value = "";
      if (!text || isChosen(text)) return;
      addChip(chosen);
      changed(node);
    }
    const made = combobox({
      suggest: (typed) => matching(offered(), typed).filter(({ text }) => !isChosen(text)),
      onPick: ({ text }) => take(text, text),
      onText: (text) => take(text, toValue(text, plain)),
      eager: takesColumns(plain),
    });
    context.watch(made.node, () => {
      const picks = takesColumns(plain) && context.columns() !== null;
      const more = items.length ? "Add another" : "Pick a column";
      const other = !picks && offered().length ? "Pick or type one" : "Type one, and press Enter";
      made.input.placeholder = picks ? more : other;
    });
    return made;
  }

  function addEntry(member, given) {
    const widget = context.build({ ...member, isRequired: true }, given, context);
    const own = field(widget, { label: nameOf(member) }, context);
    own.name = nameOf(member);
    own.blank = member.fields || member.discriminator ? {} : [];
    own.node.classList.add("entry");
    own.node.append(removeButton(own.name.toLowerCase(), () => remove(own)));
    items.push(own);
    entries.append(own.node);
    numberEntries();
    return own;
  }

  function numberEntries() {
    if (box) return;
    items.forEach((own, place) => {
      own.node.dataset.label = `${own.name} ${place + 1}`;
      own.node.querySelector(".field-label").textContent = own.node.dataset.label;
    });
  }

  function adder(member) {
    const name = nameOf(member);
    return button(".link", shape.lone ? `+ Another ${name.toLowerCase()}` : `+ ${name}`, () => {
      const { node: added } = addEntry(member);
      changed(node);
      focusWithin(added);
    });
  }

  function read(pointer) {
    // A lone item stands where the list would.
    if (shape.lone && items.length === 1) {
      const only = items[0].read(pointer);
      return only === undefined ? undefined : [only];
    }
    const all = items.map((own, place) => own.read(below(pointer, place)) ?? own.blank);
    // An empty list that stands for "none" is not the default.
    return all.length || value?.length === 0 ? all : undefined;
  }

  for (const given of value ?? []) {
    const member = others.find((each) => fits(each, given));
    if (member) addEntry(member, given);
    else addChip(given);
  }
  const least = shape.isRequired && !box ? (shape.minItems ?? 1) : 0;
  while (items.length < least) addEntry(others[0]);
  noteAnswers(plain, { node, read }, context);
  return { node, control: box?.input, read, hasParts: Boolean(box) };
}

const nameOf = (shape) => shape.marks.label ?? (shape.fields ? shape.title : "Entry");
