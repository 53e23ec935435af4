// The form of one analysis, which the server checks as it is filled in.

import { call, jobPath, query, readIfThere } from "../api.js";
import { busy, complain } from "../banner.js";
import { kindNamed, pathOf } from "../catalogue.js";
import { debounced, fill, h } from "../dom.js";
import { example } from "../examples.js";
import { showFaults } from "../form/faults.js";
import { makeForm } from "../form/form.js";
import { parentField } from "../form/parent.js";
import { go, notice, recall, remember } from "../router.js";
import { prose } from "../words.js";

const TYPING_MS = 350;

export async function analysisView(parameters, signal) {
  const kind = await kindNamed(parameters.new);
  const draft = kind && (recall("draft") ?? (await firstDraft(kind, parameters)));
  if (!draft) {
    const start = h("a.button", { href: "./" }, "New analysis");
    return notice("There is nothing to start from", "That job or analysis is gone.", start);
  }
  const parent = kind.parent && (await parentField(kind.parent, draft.parent));
  const form = makeForm(kind.request, draft.request, {
    dataset: parameters.dataset,
    columns: parent?.columns,
  });
  const verdict = h("p.verdict", { role: "status" });
  const run = h("button.button.primary", {}, "Run");
  const sheet = h(
    "form.card.request",
    { noValidate: true },
    parent?.node,
    form.node,
    h("div.run", {}, run, verdict),
  );
  // Until Run is pressed, an empty field is not yet a fault.
  let wasRun = false;
  let latest = 0;

  // The job, or null after showing what is wrong.
  async function send(options) {
    const turn = ++latest;
    const json = form.read();
    const parentId = parent?.read();
    remember("draft", { request: json, parent: parentId });
    let faults = [];
    let answer = null;
    try {
      if (parent && !parentId) faults = [parent.missing];
      else answer = await call(pathOf(kind, parentId) + query(options), { json, signal });
    } catch (error) {
      if (!error.isRefusal) throw error;
      faults = error.errors.length ? error.errors : [{ ...error, pointer: "" }];
    }
    if (turn !== latest) return { answer };
    const shown = showFaults(sheet, faults, { request: json, all: wasRun, mention: form.mention });
    fill(verdict, shown.summary).classList.toggle("ready", faults.length === 0);
    return { answer, focusFault: shown.focus };
  }

  const check = () => signal.aborted || send({ validate_only: true }).catch(complain);
  const checkSoon = debounced(check, TYPING_MS);
  sheet.addEventListener("input", () => {
    form.refresh();
    if (!signal.aborted) remember("draft", { request: form.read(), parent: parent?.read() });
    checkSoon();
  });
  sheet.onsubmit = (event) => {
    event.preventDefault();
    busy(run, async () => {
      wasRun = true;
      // Only this call looks into the dataset before a job is queued.
      const checked = await send({ validate_only: true });
      const { answer, focusFault } = checked.answer ? await send({}) : checked;
      if (answer) await go(query({ job: (await answer.json()).id }));
      else focusFault?.();
    });
  };
  await form.loaded();
  check();

  const node = h(
    "div.page.narrow",
    {},
    h("p.eyebrow", {}, kind.marks.question),
    h("h1", {}, kind.label),
    h(
      "p.lead",
      {},
      prose(kind.hint),
      " ",
      !parameters.example &&
        h("a", { href: query({ new: kind.name, example: 1 }) }, "Open an example"),
    ),
    sheet,
  );
  return { title: kind.label, place: "analysis", node };
}

// {request, parent}, or null if the job to start from is gone.
async function firstDraft(kind, parameters) {
  if (parameters.example) return example(kind);
  if (!parameters.from) return { parent: parameters.parent };
  const job = await readIfThere(jobPath(parameters.from));
  return job && { request: job.request, parent: job.parent_id };
}
