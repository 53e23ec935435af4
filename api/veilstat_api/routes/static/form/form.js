// A form from a shape.
//
// A widget is {node, read(pointer)}, with `control` if it is one input. `read` gives undefined
// where nothing is filled in. Given its pointer, it notes it on its fields, for faults to find.
// Each widget gets a context: what it can know of the rest of the form.

import { datasetPath, read } from "../api.js";
import { complain } from "../banner.js";
import { button, h } from "../dom.js";
import { labeller, reveal } from "./field.js";
import { objectWidget } from "./object.js";
import { widgetFor } from "./widgets.js";

// `dataset` is the id to start with, and `columns` gives those of a request that names no data.
export function makeForm(shape, value, { dataset, columns, fold } = {}) {
  const node = h("div");
  const watchers = new WeakMap();
  const answers = new Map();
  const waiting = new Set();
  const unused = [value ? undefined : dataset];

  // What the server says to a question, or undefined until it has. Null if it refuses.
  function asked(path, json) {
    const key = JSON.stringify([path, json]);
    if (answers.has(key)) return answers.get(key);
    answers.set(key, undefined);
    const asking = read(path, { json })
      .catch((error) => (error.willPass ? Promise.reject(error) : null))
      .then((answer) => {
        answers.set(key, answer);
        refresh();
      })
      .catch((error) => {
        answers.delete(key);
        complain(error);
      })
      .finally(() => waiting.delete(asking));
    waiting.add(asking);
    return undefined;
  }

  function refresh() {
    // A form within this one, such as an upload's, has watchers of its own.
    for (const watched of node.querySelectorAll("[data-watched]")) watchers.get(watched)?.();
  }

  // A field that a message names, as a button that leads to it.
  function mention(name) {
    const all = [...node.querySelectorAll("[data-name]")];
    const field = all.find((each) => each.dataset.name === name);
    if (!field) return context.label(name);
    if (field.dataset.wanted) field.closest("details").open = true;
    return button(".link", `“${field.dataset.label}”`, () => reveal(field));
  }

  const context = {
    build: widgetFor,
    depth: 0,
    fold,
    columns: columns ?? (() => null),
    valueNamed: () => undefined,
    label: labeller(shape),
    dataset: (id) => asked(datasetPath(id)),
    description: (design) => asked("v1/designs/description", { design }),
    firstDataset: () => unused.pop(),
    contains: (part) => node.contains(part),
    // `update` runs after every change, for as long as `watched` is in the form.
    watch(watched, update) {
      watched.dataset.watched = "";
      watchers.set(watched, update);
    },
  };
  const root = objectWidget(shape, value, context);
  node.append(root.node);
  refresh();

  return {
    node,
    mention,
    refresh,
    async loaded() {
      while (waiting.size) await Promise.all(waiting);
    },
    read() {
      for (const field of node.querySelectorAll("[data-pointer]")) delete field.dataset.pointer;
      return root.read("") ?? {};
    },
  };
}
