// A finished job's files.

import { call, jobPath, read } from "../api.js";
import { actionButton } from "../banner.js";
import { fill, h, newId } from "../dom.js";

// {toggle, node}: the files are listed when the button is first pressed.
export function downloads(job, html) {
  const path = jobPath(job.id);
  const node = h("ul.card.listing.downloads", { id: newId(), hidden: true });
  const fetched = (address) => async () => (await call(address)).blob();

  async function lines() {
    const { items } = await read(`${path}/files`);
    // A table is one line, with both its formats.
    const stems = Map.groupBy(items, ({ name, table }) => (table ? name.split(".")[0] : name));
    const whole = [
      saver("report.html", () => new Blob([html], { type: "text/html" }), `${job.id}.html`),
      saver("result.json", fetched(path), `${job.id}.json`),
    ];
    const own = [...stems.values()].map((files) =>
      line(
        files[0].table ?? (files[0].row_level ? "Row-level data" : "Documentation"),
        files.map(({ name }) => saver(name, fetched(`${path}/files/${encodeURIComponent(name)}`))),
      ),
    );
    return [line("The whole report", whole), own];
  }

  async function turn() {
    if (!node.children.length) fill(node, await lines());
    node.hidden = !node.hidden;
    toggle.ariaExpanded = String(!node.hidden);
  }

  const relation = { "aria-expanded": "false", "aria-controls": node.id };
  const toggle = actionButton(".button", "Downloads", turn, relation);
  return { toggle, node };
}

const line = (label, buttons) => h("li", {}, h("span.about", {}, label), buttons);

function saver(text, content, name = text) {
  return actionButton(".link", text, async () => {
    const href = URL.createObjectURL(await content());
    h("a", { href, download: name }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  });
}
