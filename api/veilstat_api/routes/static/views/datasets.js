// The workspace's datasets.

import { query } from "../api.js";
import { h } from "../dom.js";
import { go } from "../router.js";
import { dropZone } from "../upload.js";
import { counted, datasetName, when } from "../words.js";
import { listing, searchBox } from "./listing.js";

export async function datasetsView({ search }, signal) {
  const description = {
    view: "data",
    path: "v1/datasets",
    filters: [searchBox("Search by name", search)],
    row,
    nothing: "There is no data here yet.",
    interval: () => 15_000,
  };
  const node = h(
    "div.page",
    {},
    h("h1", {}, "Data"),
    dropZone((dataset) => go(query({ dataset: dataset.id }))),
    (await listing(description, signal)).node,
  );
  return { title: "Data", place: "data", node };
}

function row(dataset) {
  const size = `${counted(dataset.rows, "row")}, ${counted(dataset.column_names.length, "column")}`;
  const facts = [dataset.is_feed && "Feed", size, when(dataset.created_at)].filter(Boolean);
  const link = h("a", { href: query({ dataset: dataset.id }) }, datasetName(dataset));
  return { node: h("li", {}, h("div.about", {}, link, h("span.muted", {}, facts.join(" · ")))) };
}
