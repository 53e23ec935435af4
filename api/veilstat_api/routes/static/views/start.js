// Where an analysis starts: from a file, or from a question.

import { query } from "../api.js";
import { catalogue } from "../catalogue.js";
import { h } from "../dom.js";
import { go } from "../router.js";
import { dropZone } from "../upload.js";
import { questions } from "./questions.js";

export async function startView() {
  const { kinds } = await catalogue();
  const node = h(
    "div.page",
    {},
    h("h1", {}, "What do you want to find out?"),
    h("p.lead", {}, "Start from your data, or pick a question. Counts can be typed in."),
    dropZone((dataset) => go(query({ dataset: dataset.id }))),
    questions(kinds, "h2"),
  );
  return { title: "New analysis", place: "analysis", node };
}
