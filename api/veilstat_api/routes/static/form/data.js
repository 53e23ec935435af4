// Respondent data: which dataset, how it is coded, and so which columns there are.

import { fill, h } from "../dom.js";
import { uploader } from "../upload.js";
import { counted, datasetName, when } from "../words.js";
import { changed } from "./field.js";
import { objectWidget } from "./object.js";
import { same } from "./shapes.js";
import { storedPicker } from "./stored.js";
import { codedColumns } from "./suggestions.js";

export function datasetWidget(_shape, value, context) {
  const describe = (dataset) => ({
    text: datasetName(dataset),
    tag: counted(dataset.rows, "row"),
    detail: when(dataset.created_at),
  });
  const placeholder = "Pick a dataset, or drop a file here";
  const picker = storedPicker({ path: "v1/datasets", describe, placeholder }, value);
  const row = h("div.beside");
  const facts = h("p.hint");
  const onUploaded = (dataset) => {
    picker.choose({ id: dataset.id, text: datasetName(dataset) });
    changed(row);
  };
  const { choose, report } = uploader(row, onUploaded, { classes: ".button", text: "Upload" });
  const node = h("div", {}, fill(row, picker.node, choose), facts, report);

  let shown;
  context.watch(node, () => {
    const dataset = picker.read() ? context.dataset(picker.read()) : undefined;
    const wasErased = shown === null && dataset === undefined;
    if (dataset === shown || wasErased) return;
    shown = dataset;
    if (dataset) picker.choose({ id: dataset.id, text: datasetName(dataset) });
    if (dataset === null) picker.choose(undefined);
    fill(
      facts,
      dataset === null ? "The dataset that this used was erased." : dataset && about(dataset),
    );
  });
  return { ...picker, node };
}

function about(dataset) {
  const size = `${counted(dataset.rows, "row")}, ${counted(dataset.columns.length, "column")}. `;
  const words = dataset.notes.length ? "See what was left out" : "See what was read";
  return [size, h("a", { href: `?dataset=${encodeURIComponent(dataset.id)}` }, words)];
}

export function dataWidget(shape, value, outer) {
  const { dataset_id: idShape, stack, stack_column, ...usual } = shape.fields;
  const dataset = datasetWidget(idShape, value?.dataset_id ?? outer.firstDataset(), outer);
  const context = { ...outer, columns, fold: "Rows, missing values and new columns" };
  const coding = objectWidget(
    { marks: {}, fields: { ...usual, stack, stack_column } },
    value,
    context,
  );
  const own = (name) => coding.fieldNamed(name).read();

  function columns() {
    const stacked = own("stack") ?? [];
    const ids = [dataset.read(), ...stacked.map((each) => each.dataset_id)].filter(Boolean);
    const stored = ids.flatMap((id) => outer.dataset(id)?.columns ?? []);
    const added = Object.keys(own("derive") ?? {}).map((name) => ({ name, type: "new" }));
    if (!stacked.length) return [...added, ...stored];
    const source = own("stack_column") ?? stack_column.default;
    added.push({ name: source, type: "new", levels: stacked.map((each) => each.name ?? "") });
    return [...added, ...new Map(stored.map((column) => [column.name, column])).values()];
  }

  return {
    node: dataset.node,
    control: dataset.control,
    extra: coding.node,
    columns,
    meanings: meanings(coding.fieldNamed("mapping"), outer),
    read(pointer) {
      const rest = coding.read(pointer);
      return dataset.read() ? { dataset_id: dataset.read(), ...rest } : rest;
    },
  };
}

const isUnread = ({ type, levels }) =>
  type !== "yes_no" && levels?.length === 2 && !same(levels, ["0", "1"]);

// The meanings of the answers' codes, for beside the answers. It opens by itself where a column has
// two values that were not read as yes and no, and when a fault mentions it.
function meanings(mapping, context) {
  const title = mapping.node.querySelector(".field-label");
  const node = h("details.fold.meanings", {}, h("summary", {}, title.textContent));
  const codeColumns = () => [...context.answers].flatMap((chosen) => chosen());
  title.className = "unseen";
  mapping.node.dataset.wanted = "yes";
  node.open = mapping.read() !== undefined;
  let unread = [];
  context.watch(node, () => {
    if (!node.contains(mapping.node)) node.append(mapping.node);
    const chosen = codedColumns({ ...context, codeColumns });
    node.hidden = context.columns() === null || (!chosen.length && mapping.read() === undefined);
    const now = chosen.filter(isUnread);
    if (now.length && !same(now, unread)) node.open = true;
    unread = now;
  });
  return node;
}
