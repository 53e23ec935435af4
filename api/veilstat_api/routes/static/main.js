// Signing in, and which view each address has.

import { call, read } from "./api.js";
import { complain, persistently } from "./banner.js";
import { byId } from "./dom.js";
import { startRouter } from "./router.js";
import { followSignIns, forgetToken, token } from "./session.js";
import { analysisView } from "./views/analysis.js";
import { datasetView } from "./views/dataset.js";
import { datasetsView } from "./views/datasets.js";
import { jobView } from "./views/job.js";
import { jobsView } from "./views/jobs.js";
import { askForKey, hasCode, redeemCode } from "./views/sign-in.js";
import { startView } from "./views/start.js";

function chooseView(parameters) {
  if (parameters.new) return analysisView;
  if (parameters.job) return jobView;
  if (parameters.dataset) return datasetView;
  if (parameters.view === "data") return datasetsView;
  if (parameters.view === "jobs") return jobsView;
  return startView;
}

async function signOut() {
  // The token leaves this browser even if the server cannot be told.
  const options = { method: "DELETE", signal: AbortSignal.timeout(5000) };
  await call("v1/sign-ins/current", options).catch(() => {});
  history.replaceState(null, "", "./");
  forgetToken();
}

async function start() {
  const refusal = hasCode() ? await redeemCode() : null;
  if (!token()) await askForKey(refusal);
  byId("workspace").textContent = (await persistently(() => read("v1/workspace"))).name;
  byId("places").hidden = false;
  Object.assign(byId("sign-out"), { hidden: false, onclick: signOut });
  await startRouter(chooseView);
}

followSignIns();
// A link that differs only in its fragment does not load the page again.
addEventListener("hashchange", () => hasCode() && location.reload());
// A file that misses its zone would replace the page.
for (const name of ["dragover", "drop"]) {
  addEventListener(name, (event) => {
    if (event.dataTransfer.types.includes("Files")) event.preventDefault();
  });
}
start().catch(complain);
