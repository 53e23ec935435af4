// The workspace's jobs.

import { query } from "../api.js";
import { actionButton } from "../banner.js";
import { catalogue } from "../catalogue.js";
import { h } from "../dom.js";
import { focusHeading } from "../router.js";
import { when } from "../words.js";
import { cancelJob, deleteJob, stateOf } from "./job-parts.js";
import { listing, searchBox } from "./listing.js";

const BUSY_MS = 600;
const IDLE_MS = 2500;

export async function jobsView(parameters, signal) {
  const { kinds } = await catalogue();
  const kindFilter = h(
    "select",
    { name: "kind", "aria-label": "Kind of analysis" },
    new Option("All analyses", ""),
    kinds.map(({ label, name }) => new Option(label, name, false, name === parameters.kind)),
  );

  function row(job) {
    const state = h("span");
    const about = (verb) => ({ "aria-label": `${verb} ${job.title}` });
    const cancel = () => cancelJob(job).then(jobs.refresh);
    const stop = actionButton(".link", "Cancel", cancel, about("Cancel"));
    const remove = actionButton(".link", "Delete", () => erase(job), about("Delete"));
    const link = h("a", { href: query({ job: job.id }) }, job.title);
    const facts = h("span.muted", {}, when(job.created_at));
    return {
      node: h("li", { id: job.id }, h("div.about", {}, link, facts), state, stop, remove),
      update(now) {
        Object.assign(state, { className: `state ${now.status}`, textContent: stateOf(now) });
        stop.hidden = Boolean(now.finished_at);
        remove.hidden = !now.finished_at;
      },
    };
  }

  async function erase(job) {
    if (!(await deleteJob(job))) return;
    await jobs.refresh();
    focusHeading(node);
  }

  const description = {
    view: "jobs",
    path: "v1/jobs",
    filters: [searchBox("Search by title", parameters.search), kindFilter],
    row,
    nothing: "There are no jobs yet. Each analysis that you run is kept here, with its report.",
    interval: (items) => (items.some((job) => !job.finished_at) ? BUSY_MS : IDLE_MS),
  };
  const jobs = await listing(description, signal);
  const start = h("a.button.primary", { href: "./" }, "New analysis");
  const node = h("div.page", {}, h("div.heading", {}, h("h1", {}, "Jobs"), start), jobs.node);
  return { title: "Jobs", place: "jobs", node };
}
