// One dataset: what was read, what was left out, and what can be asked of it.

import { call, datasetPath, readIfThere } from "../api.js";
import { actionButton } from "../banner.js";
import { catalogue } from "../catalogue.js";
import { confirmed } from "../confirm.js";
import { button, fill, h, table } from "../dom.js";
import { labeller } from "../form/field.js";
import { holdsWithin } from "../form/shapes.js";
import { go, notice } from "../router.js";
import { columnType, counted, datasetName, inWords, number, prose, when } from "../words.js";
import { searchBox } from "./listing.js";
import { questions } from "./questions.js";

const AT_A_TIME = 50;
const MOST_VALUES = 8;

export async function datasetView(parameters, signal) {
  const dataset = await readIfThere(datasetPath(parameters.dataset), { signal });
  if (!dataset) {
    const others = h("a.button", { href: "?view=data" }, "See all data");
    return notice("This dataset is gone", "It was erased, or is another workspace's.", others);
  }
  const { kinds: all, uploadOptions } = await catalogue();
  const kinds = all.filter((kind) => holdsWithin(kind.request, "data"));
  const facts = [
    `${counted(dataset.rows, "row")}, ${counted(dataset.columns.length, "column")}`,
    dataset.platform ? inWords(dataset.platform) : dataset.format.toUpperCase(),
    when(dataset.created_at),
  ];
  const node = h(
    "div.page",
    {},
    h(
      "div.heading",
      {},
      h("div", {}, h("h1", {}, datasetName(dataset)), h("p.lead", {}, facts.join(" · "))),
      actionButton(".button", "Erase", () => erase(dataset)),
    ),
    notes(dataset.notes, uploadOptions),
    h("h2", {}, "What do you want to find out?"),
    questions(kinds, "h3", dataset.id),
    columns(dataset.columns),
  );
  return { title: datasetName(dataset), place: "data", node };
}

async function erase(dataset) {
  const consequence =
    "Its rows are erased for good, with every release and row-level file made from them. " +
    "Reports stay.";
  if (!(await confirmed(`Erase ${datasetName(dataset)}?`, consequence, "Erase for good"))) return;
  await call(datasetPath(dataset.id), { method: "DELETE" });
  await go("?view=data", { replace: true });
}

function notes(all, options) {
  if (!all.length) return h("p.remarks.fine", {}, "The whole file was read. Nothing was left out.");
  const label = labeller(options);
  const mention = (setting) => label(setting.split("=")[0]);
  const items = all.map((note) => h("li", {}, prose(note.message, mention)));
  return h("section.remarks", {}, h("h2", {}, "Left out or changed"), h("ul", {}, items));
}

function columns(all) {
  const search = searchBox("Find a column");
  const shown = h("div.card.flush");
  const tally = h("span.muted", { role: "status" });
  const more = button(".button", "Show more", () => show(most + 4 * AT_A_TIME));
  let most;

  function show(count) {
    most = count;
    const words = search.value.trim().toLowerCase();
    const found = all.filter(({ name, label }) =>
      `${name} ${label ?? ""}`.toLowerCase().includes(words),
    );
    const headings = ["Column", "Type", "Values", "Missing"];
    fill(shown, table(".columns", "Columns", headings, found.slice(0, most).map(cells)));
    shown.hidden = found.length === 0;
    more.hidden = found.length <= most;
    const part = `The first ${number(most)} of ${counted(found.length, "column")}`;
    fill(tally, shown.hidden ? "No column matches." : !more.hidden && part);
  }

  search.oninput = () => show(AT_A_TIME);
  show(AT_A_TIME);
  const heading = h("div.heading", {}, h("h2", {}, "What was read"), all.length > 10 && search);
  return h("section", {}, heading, shown, h("p.actions", {}, more, tally));
}

function cells(column) {
  const levels = column.levels ?? [];
  const unlisted = Math.max(levels.length - MOST_VALUES, 0) + column.rare_levels;
  const values = levels.slice(0, MOST_VALUES).join(", ");
  return [
    [column.name, column.label && h("span.muted", {}, column.label)],
    columnType(column.type),
    values && (unlisted ? `${values} and ${number(unlisted)} more` : values),
    number(column.missing),
  ];
}
