// The server's faults, each beside its field.

import { button, fill, h } from "../dom.js";
import { causeAndRemedy, prose } from "../words.js";
import { reveal, unfold } from "./field.js";

// What these say is about JSON. In a form they mean that a field is empty.
const ABSENT = ["missing", "union_tag_not_found", "data_source"];

// Without `all`, an empty field is only named in the summary. Gives {summary, focus}.
export function showFaults(form, faults, { request, all, mention }) {
  const fields = [...form.querySelectorAll("[data-pointer]")];
  const found = Map.groupBy(faults, ({ pointer }) => fieldAt(fields, pointer));
  const unplaced = found.get(undefined) ?? [];
  const faulty = fields.filter((node) => found.has(node));
  const isBlank = (node) => node.hasAttribute("data-blank");

  for (const node of form.querySelectorAll(".field")) {
    const own = all || !isBlank(node) ? (found.get(node) ?? []) : [];
    const texts = new Set(own.map((fault) => wording(fault, node, request)));
    mark(node, [...texts].join(" "), mention);
  }

  const links = (heading, nodes) =>
    nodes.length > 0 &&
    h(
      "span",
      {},
      heading,
      nodes.map((node, place) => [place > 0 && ", ", link(node)]),
      " ",
    );
  const summary = [
    faults.length === 0 && "Ready to run.",
    unplaced.map((fault) => h("span.fault", {}, prose(causeAndRemedy(fault), mention), " ")),
    links(
      "Look again at: ",
      faulty.filter((node) => !isBlank(node)),
    ),
    links("Still needed: ", faulty.filter(isBlank)),
  ];
  return { summary, focus: () => faulty.length && reveal(faulty[0]) };
}

const link = (node) => button(".link", node.dataset.label, () => reveal(node));

// The innermost field that holds what the pointer leads to.
function fieldAt(fields, pointer) {
  const alternative = fields.find((node) => node.dataset.alsoFor === pointer);
  const around = fields.filter((node) => `${pointer}/`.startsWith(`${node.dataset.pointer}/`));
  const shallowFirst = (a, b) => a.dataset.pointer.length - b.dataset.pointer.length;
  // A lone entry has its list's pointer and no label on show, so of equals the first is taken.
  return alternative ?? around.reverse().sort(shallowFirst).at(-1);
}

function wording(fault, node, request) {
  if (node.dataset.says) return node.dataset.says;
  if (ABSENT.includes(fault.code) && node.hasAttribute("data-blank")) return "This is needed.";
  const isOfPart = "hasParts" in node.dataset && fault.pointer !== node.dataset.pointer;
  return (isOfPart ? partName(request, fault.pointer) : "") + causeAndRemedy(fault);
}

// Which of a field's several values is meant.
function partName(request, pointer) {
  const steps = pointer.split("/").slice(1);
  const keys = steps.map((step) => step.replaceAll("~1", "/").replaceAll("~0", "~"));
  const last = keys.pop();
  const holder = keys.reduce((part, key) => part?.[key], request);
  const name = Array.isArray(holder) ? holder[last] : last;
  return typeof name === "object" || name === undefined ? "" : `“${name}”: `;
}

function mark(node, text, mention) {
  const fault = node.querySelector(":scope > .fault");
  // Writing it again would take the focus from a link in it, and reopen its fold.
  if ((fault.dataset.text ?? "") === text) return;
  fault.dataset.text = text;
  fill(fault, prose(text, mention));
  const control = node.querySelector(":scope > label, :scope > .tick > label")?.control;
  if (control) control.ariaInvalid = text ? "true" : null;
  if (text) unfold(node);
}
