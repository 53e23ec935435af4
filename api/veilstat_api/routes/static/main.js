import { byId, complain, forgetKey, hasKey, keepKey, read, show } from "./api.js";
import { followJobs } from "./jobs.js";
import { openReport } from "./report.js";

async function enter() {
  complain();
  byId("workspace").textContent = (await read("v1/workspace")).name;
  const job = new URLSearchParams(location.search).get("job");
  await (job ? openReport(job) : followJobs());
}

byId("sign-in").onsubmit = (event) => {
  event.preventDefault();
  keepKey(byId("key").value.trim());
  byId("key").value = "";
  enter().catch(complain);
};

byId("sign-out").onclick = () => {
  forgetKey();
  location.replace("./");
};

// After signing out, the back button must not bring a report back from the browser's cache.
onpageshow = (event) => event.persisted && location.reload();

if (hasKey()) enter().catch(complain);
else show("welcome");
