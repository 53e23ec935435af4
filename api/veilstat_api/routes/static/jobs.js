// The list of jobs, which keeps itself up to date.

import { byId, call, complain, hasKey, onClick, read, show } from "./api.js";

const PAGE_SIZE = 25;
const BUSY_MS = 500;
const IDLE_MS = 2000;

// The cursors of the pages that lead to the one on show.
let cursors = [];
let nextCursor, timer;
let latest = 0;
let failing = false;

export function followJobs() {
  show("jobs");
  byId("kind").onchange = () => turnTo([]);
  byId("older").onclick = () => turnTo([...cursors, nextCursor]);
  byId("newer").onclick = () => turnTo(cursors.slice(0, -1));
  document.onvisibilitychange = refresh;
  return turnTo([]);
}

function turnTo(path) {
  cursors = path;
  return refresh();
}

async function refresh() {
  clearTimeout(timer);
  if (document.hidden || !hasKey()) return;
  const query = new URLSearchParams({ limit: PAGE_SIZE });
  if (byId("kind").value) query.set("kind", byId("kind").value);
  if (cursors.length) query.set("cursor", cursors.at(-1));
  const turn = ++latest;
  const page = await read(`v1/jobs?${query}`).catch((error) => error);
  // A slow answer must not overwrite a newer one.
  if (turn !== latest) return;
  if (failing || page instanceof Error) complain(page instanceof Error ? page : null);
  failing = page instanceof Error;
  if (!failing) list(page);
  timer = setTimeout(refresh, page.items?.some((job) => !job.finished_at) ? BUSY_MS : IDLE_MS);
}

// Rows are kept and changed in place, so that a click or the focus survives a refresh.
function list(page) {
  const items = byId("job-list");
  const rows = page.items.map((job) => update(byId(job.id) ?? newRow(job), job));
  for (const row of [...items.children]) if (!rows.includes(row)) row.remove();
  rows.forEach((row, n) => row === items.children[n] || items.insertBefore(row, items.children[n]));
  nextCursor = page.next_cursor;
  byId("older").hidden = !nextCursor;
  byId("newer").hidden = !cursors.length;
  byId("no-jobs").hidden = rows.length > 0;
}

function newRow(job) {
  const row = byId("job").content.firstElementChild.cloneNode(true);
  const kind = [...byId("kind").options].find((option) => option.value === job.kind);
  row.id = job.id;
  row.querySelector(".title").textContent = kind?.text ?? job.kind;
  row.querySelector(".id").textContent = job.id;
  row.querySelector("time").textContent = new Date(job.created_at).toLocaleString([], {
    dateStyle: "medium",
    timeStyle: "short",
  });
  row.querySelector("a").href = `?job=${job.id}`;
  onClick(row.querySelector("button"), async () => {
    await call(`v1/jobs/${job.id}/cancel`, { method: "POST" });
    await refresh();
  });
  return row;
}

function update(row, job) {
  const running = job.status === "running";
  const error = job.error ? `${job.error.detail} ${job.error.remedy}` : "";
  row.className = job.status;
  row.querySelector(".status").textContent = running ? `${Math.floor(100 * job.progress)}%` : job.status;
  Object.assign(row.querySelector("progress"), { hidden: !running, value: job.progress });
  row.querySelector("a").hidden = job.status !== "succeeded";
  row.querySelector("button").hidden = Boolean(job.finished_at);
  if (row.querySelector(".error").textContent !== error) row.querySelector(".error").textContent = error;
  return row;
}
