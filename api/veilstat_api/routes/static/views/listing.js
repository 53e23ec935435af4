// A list from the API that can be searched and paged, and that keeps itself up to date.

import { query, read } from "../api.js";
import { complain, pause, persistently } from "../banner.js";
import { button, debounced, fill, h } from "../dom.js";
import { recall, remember, rewrite } from "../router.js";

const PAGE_SIZE = 25;

// `filters` are controls whose names are the API's parameters. `row(item)` gives {node, update}.
// `interval(items)` is how long to wait before looking again.
export async function listing({ view, path, filters, row, nothing, interval }, signal) {
  const list = h("ul.card.listing");
  const empty = h("p.card.nothing", { role: "status" });
  const newer = button(".button", "Newer", () => turnTo(cursors.slice(0, -1)));
  const older = button(".button", "Older", () => turnTo([...cursors, page.next_cursor]));
  const chosen = () => Object.fromEntries(filters.map(({ name, value }) => [name, value.trim()]));
  // Those of the pages that lead to the one on show.
  let cursors = recall("cursors") ?? [];
  let rows = new Map();
  let page;
  let latest = 0;

  async function refresh() {
    const turn = ++latest;
    const asked = query({ ...chosen(), cursor: cursors.at(-1), limit: PAGE_SIZE });
    const answer = await read(path + asked, { signal });
    // A slow answer must not overwrite a newer one.
    if (turn !== latest) return;
    page = answer;
    show();
  }

  // Rows are changed in place, so that a click or the focus survives.
  function show() {
    rows = new Map(page.items.map((item) => [item.id, rows.get(item.id) ?? row(item)]));
    const nodes = [...rows.values()].map(({ node }) => node);
    for (const node of [...list.children]) if (!nodes.includes(node)) node.remove();
    nodes.forEach((node, place) => {
      if (node !== list.children[place]) list.insertBefore(node, list.children[place]);
    });
    for (const item of page.items) rows.get(item.id).update?.(item);
    const isFiltered = Object.values(chosen()).some(Boolean);
    const words = isFiltered ? "Nothing matches." : nothing;
    filterRow.hidden = nodes.length === 0 && !isFiltered && !filterRow.matches(":focus-within");
    if (empty.textContent !== words) empty.textContent = words;
    empty.hidden = nodes.length > 0;
    list.hidden = nodes.length === 0;
    older.hidden = !page.next_cursor;
    newer.hidden = cursors.length === 0;
  }

  async function turnTo(path) {
    if (signal.aborted) return;
    cursors = path;
    remember("cursors", cursors);
    rewrite(query({ view, ...chosen() }));
    await refresh().catch(complain);
    scrollTo(0, 0);
  }

  async function follow() {
    while (!signal.aborted) {
      await pause(interval(page.items));
      if (!document.hidden) await persistently(refresh, signal);
    }
  }

  const filterRow = h("div.filters", { oninput: debounced(() => turnTo([]), 200) }, filters);
  await refresh();
  follow().catch(complain);
  const node = fill(h("div"), filterRow, list, empty, h("p.actions", {}, newer, older));
  return { node, refresh };
}

export const searchBox = (label, value = "") =>
  h("input", { type: "search", name: "search", value, placeholder: label, "aria-label": label });
