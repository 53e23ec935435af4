// One job's report, with its downloads.

import { byId, call, onClick, read, show } from "./api.js";

export async function openReport(id) {
  const job = `v1/jobs/${encodeURIComponent(id)}`;
  byId("sign-out").hidden = false;
  const html = await (await call(`${job}/report`)).text();
  // The report's own stylesheet is on this page already, and this page's policy would refuse it.
  const start = html.indexOf("<article");
  const report = new DOMParser().parseFromString(html.slice(start), "text/html").body;
  byId("report").replaceChildren(...report.children);
  document.title = `${byId("report").querySelector("h1").textContent} · veilstat`;
  show("reading");

  onClick(byId("print"), () => print());
  onClick(byId("save-report"), () => save(new Blob([html], { type: "text/html" }), `${id}.html`));
  onClick(byId("save-json"), () => download(job, `${id}.json`));
  listFiles(job, (await read(`${job}/files`)).items);
}

// A line for each file of the analysis, and one for each table with both its formats.
function listFiles(job, files) {
  const lines = new Map();
  for (const file of files) {
    const stem = file.table ? file.name.split(".")[0] : file.name;
    if (!lines.has(stem)) {
      const line = document.createElement("li");
      const label = file.table ?? (file.row_level ? "Row-level data" : "Documentation");
      line.append(Object.assign(document.createElement("span"), { textContent: label }));
      lines.set(stem, line);
    }
    const button = Object.assign(document.createElement("button"), { textContent: file.name });
    onClick(button, () => download(`${job}/files/${file.name}`, file.name));
    lines.get(stem).append(button);
  }
  byId("downloads").replaceChildren(...lines.values());
}

async function download(path, name) {
  save(await (await call(path)).blob(), name);
}

function save(blob, name) {
  const href = URL.createObjectURL(blob);
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
