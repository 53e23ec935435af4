// The earlier job that an analysis reads, such as the imputation of a pooled analysis.

import { jobPath, readIfThere } from "../api.js";
import { complain } from "../banner.js";
import { when } from "../words.js";
import { changed, field } from "./field.js";
import { storedPicker } from "./stored.js";

// It is in the path and not in the body, so no pointer of the server's is this one.
const POINTER = "{id}";

export async function parentField(kind, id) {
  const picker = storedPicker({
    path: "v1/jobs",
    filter: { kind: kind.name, status: "succeeded" },
    describe: (job) => ({ text: job.title, detail: when(job.created_at) }),
    placeholder: "Pick a finished job",
  });
  const own = field(picker, { label: kind.label });
  let job = id ? await readIfThere(jobPath(id)) : null;
  if (job) picker.choose({ id, text: job.title });

  async function load() {
    const chosen = picker.read();
    if (!chosen || chosen === job?.id) return;
    job = await readIfThere(jobPath(chosen));
    if (job) changed(own.node);
  }
  own.node.addEventListener("input", () => load().catch(complain));

  return {
    node: own.node,
    read: () => own.read(POINTER),
    columns: () => (job?.result?.columns ?? []).filter(({ role }) => role !== "index"),
    missing: { pointer: POINTER, code: "missing" },
  };
}
