// An object's fields: the first ones up front, and the others folded away.

import { h, newId } from "../dom.js";
import { below, field, hintOf, labelOf } from "./field.js";
import { byStep, holdsWithin, onlyColumns, same } from "./shapes.js";

export function objectWidget(shape, value, outer) {
  const members = Object.entries(shape.fields).map(([name, own]) => ({
    name,
    shape: { ...own, isRequired: shape.required?.includes(name) ?? false },
    marks: own.marks,
    given: same(value?.[name], own.default) ? undefined : (value?.[name] ?? undefined),
  }));
  const constants = members.filter((each) => each.shape.isRequired && "const" in each.shape);
  const asked = members.filter((each) => !constants.includes(each) && isOffered(each));
  asked.sort((a, b) => byStep(a, b) || b.shape.isRequired - a.shape.isRequired);

  const named = (name) => asked.find((each) => each.name === name);
  const data = asked.find((each) => each.marks.holds === "data");
  const context = {
    ...outer,
    depth: outer.depth + 1,
    fold: undefined,
    answers: data ? new Set() : outer.answers,
    valueNamed: (name) => (named(name) ? readMember(named(name)) : outer.valueNamed(name)),
  };
  for (const member of asked) {
    const source = named(member.marks.columns_of) ?? data;
    const columns = () => (source.isPassedOver ? null : source.field.widget.columns());
    build(member, source ? { ...context, columns } : context);
  }

  const isUpFront = ({ shape, marks, given }) =>
    shape.isRequired || marks.step !== undefined || (marks.rare && given !== undefined);
  const folded = Map.groupBy(
    asked.filter((each) => !isUpFront(each)),
    ({ marks }) => marks.section ?? outer.fold ?? "More options",
  );
  const unnamedLast = ([, [a]], [, [b]]) => !a.marks.section - !b.marks.section;
  const node = h(
    "div.fields",
    {},
    asked.filter(isUpFront).map((each) => each.field.node),
    [...folded].sort(unnamedLast).map(([title, own]) => fold(title, own, context)),
  );
  for (const member of asked) {
    if (member.marks.instead_of) eitherOr(named(member.marks.instead_of), member);
  }
  const answers = asked.find((each) => holdsWithin(each.shape, "answers"));
  if (data && answers) answers.field.node.after(data.field.widget.meanings);

  return {
    node,
    fieldNamed: (name) => named(name)?.field,
    read(pointer) {
      const entries = [
        ...constants.map(({ name, shape }) => [name, shape.const]),
        ...asked.map((each) => [each.name, readMember(each, below(pointer, each.name))]),
      ].filter(([, own]) => own !== undefined);
      if (entries.length) return Object.fromEntries(entries);
      // So that the server says which of its fields it needs.
      return shape.isRequired ? {} : undefined;
    },
  };
}

const isOffered = ({ marks, given }) =>
  marks.holds !== "rows" && (!marks.rare || given !== undefined);

const isAsked = (member) => !member.isPassedOver && !member.lacksColumns();

function readMember(member, pointer) {
  if (!isAsked(member)) return undefined;
  if (member.rival && pointer !== undefined) {
    member.field.node.dataset.alsoFor = below(pointer.replace(/\/[^/]*$/, ""), member.rival.name);
  }
  return member.field.read(pointer);
}

function build(member, outer) {
  const { name, shape, marks, given } = member;
  const codeColumns = () =>
    marks.codes_of === "answers"
      ? [...outer.answers].flatMap((chosen) => chosen())
      : [outer.valueNamed(marks.codes_of)].flat();
  const context = marks.codes_of ? { ...outer, codeColumns } : { ...outer, codeColumns: undefined };
  const widget = context.build(shape, given, context);
  member.field = field(widget, { name, label: labelOf(name, shape), hint: hintOf(shape) }, context);
  const needsColumns = onlyColumns(shape) && !shape.isRequired && !marks.or_name;
  member.lacksColumns = () => needsColumns && context.columns() === null;
  context.watch(member.field.node, () => {
    member.field.node.hidden = !isAsked(member);
  });
}

function fold(title, members, context) {
  const tally = h("span.tally");
  const inside = h(
    "div.fields",
    {},
    members.map((each) => each.field.node),
  );
  const node = h("details.fold", {}, h("summary", {}, title, tally), inside);
  context.watch(node, () => {
    const isWithin = (each) => inside.contains(each.field.node);
    const set = members.filter((each) => isWithin(each) && readMember(each) !== undefined);
    tally.textContent = set.length ? `${set.length} set` : "";
    node.hidden = !members.some(isAsked);
  });
  return node;
}

// A switch between two fields, above the first.
function eitherOr(usual, other) {
  const name = newId();
  const choose = (chosen) => {
    usual.isPassedOver = chosen !== usual;
    other.isPassedOver = chosen !== other;
  };
  choose(other.given !== undefined && usual.given === undefined ? other : usual);
  usual.rival = other;
  other.rival = usual;
  const sides = [usual, other].map((member) => {
    const checked = !member.isPassedOver;
    const radio = h("input", { type: "radio", name, checked, oninput: () => choose(member) });
    return h("label", {}, radio, labelOf(member.name, member.shape));
  });
  const question = { role: "radiogroup", "aria-label": "What do you have?" };
  const isLater = byStep(usual, other) > 0;
  (isLater ? other : usual).field.node.before(h("div.switch", question, sides));
}
