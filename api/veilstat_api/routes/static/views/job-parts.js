// What the list of jobs and a job's own page share.

import { call, jobPath } from "../api.js";
import { confirmed } from "../confirm.js";

const STATES = {
  queued: "Waiting",
  succeeded: "Done",
  failed: "Failed",
  cancelled: "Cancelled",
};

export const stateOf = (job) => STATES[job.status] ?? `Running, ${Math.floor(100 * job.progress)}%`;

export const cancelJob = (job) => call(`${jobPath(job.id)}/cancel`, { method: "POST" });

// Whether it was deleted.
export async function deleteJob(job) {
  const consequence = "Its report and files are erased for good. Its dataset stays.";
  if (!(await confirmed(`Delete “${job.title}”?`, consequence, "Delete for good"))) return false;
  await call(jobPath(job.id), { method: "DELETE" });
  return true;
}
