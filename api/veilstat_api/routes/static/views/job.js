// One job: its progress while it runs, and then its report or why it has none.

import { call, jobPath, query, readIfThere } from "../api.js";
import { actionButton, complain, persistently } from "../banner.js";
import { catalogue, kindNamed } from "../catalogue.js";
import { button, h } from "../dom.js";
import { labeller } from "../form/field.js";
import { go, notice } from "../router.js";
import { causeAndRemedy, prose } from "../words.js";
import { downloads } from "./downloads.js";
import { cancelJob, deleteJob, stateOf } from "./job-parts.js";

export async function jobView(parameters, signal) {
  const look = () =>
    readIfThere(jobPath(parameters.job), { signal, headers: { Prefer: "wait=1" } });
  const job = await look();
  if (!job) {
    const others = h("a.button", { href: "?view=jobs" }, "See all jobs");
    return notice("This job is gone", "It was deleted, or is another workspace's.", others);
  }
  let node;
  if (job.status === "succeeded") node = await reported(job, signal);
  else if (job.finished_at) node = await stopped(job);
  else node = running(job, () => persistently(look, signal));
  return { title: job.title, place: "jobs", node };
}

function running(job, look) {
  const state = h("p", { role: "status" });
  const progress = h("progress", { "aria-label": "Progress" });
  async function follow() {
    for (let now = job; now && !now.finished_at; now = await look()) {
      state.textContent = `${stateOf(now)}. You can leave this page: the job goes on.`;
      if (now.progress) progress.value = now.progress;
    }
    await go(location.href, { replace: true });
  }
  follow().catch(complain);
  const cancel = actionButton(".button", "Cancel", () => cancelJob(job));
  return notice(job.title, [progress, state], cancel).node;
}

async function stopped(job) {
  const label = labeller((await kindNamed(job.kind)).request);
  const why = job.error
    ? h("span.fault", {}, "This job failed. ", prose(causeAndRemedy(job.error), label))
    : "This job was cancelled.";
  return notice(job.title, why, againLink(job), deleteButton(job)).node;
}

async function reported(job, signal) {
  const html = await (await call(`${jobPath(job.id)}/report`, { signal })).text();
  // The report's stylesheet is on this page already, and this page's policy would refuse its own.
  const article = html.slice(html.indexOf("<article"));
  const report = new DOMParser().parseFromString(article, "text/html").body;
  const sequels = (await catalogue()).kinds.filter((kind) => kind.parent?.name === job.kind);
  const files = downloads(job, html);
  const actions = h(
    "div.actions",
    {},
    againLink(job),
    sequels.map(({ name, label }) =>
      h("a.button", { href: query({ new: name, parent: job.id }) }, label),
    ),
    files.toggle,
    button(".button", "Print", () => print()),
    deleteButton(job),
  );
  const sheet = h("div.card.sheet", { id: "report" }, [...report.children]);
  return h("div.page.reading", {}, actions, files.node, sheet);
}

const againLink = (job) =>
  h("a.button.primary", { href: query({ new: job.kind, from: job.id }) }, "Change and run again");

const deleteButton = (job) =>
  actionButton(".button.apart", "Delete", async () => {
    if (await deleteJob(job)) await go("?view=jobs", { replace: true });
  });
