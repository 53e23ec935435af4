// The one banner for errors, which goes when its cause does.

import { call, Problem } from "./api.js";
import { button, byId, fill } from "./dom.js";
import { causeAndRemedy, prose } from "./words.js";

const RETRY_MS = 1500;

let shown = null;

export const pause = (milliseconds) => new Promise((done) => setTimeout(done, milliseconds));

export function clearBanner() {
  shown = null;
  byId("banner").hidden = true;
}

function show(error) {
  const text = error instanceof Problem ? causeAndRemedy(error) : error.message;
  // A screen reader would say it again at every retry.
  if (shown?.message !== error.message) fill(byId("banner"), prose(text)).hidden = false;
  shown = error;
}

export async function complain(error) {
  if (error.name === "AbortError") return;
  show(error);
  if (!(error instanceof Problem)) reportError(error);
  while (error.willPass && shown === error) {
    await pause(RETRY_MS);
    const isBack = await call("v1/workspace").catch(() => false);
    if (isBack && shown === error) clearBanner();
  }
}

// Tries until the server is back, and meanwhile says that it is not.
export async function persistently(attempt, signal) {
  for (let failed = false; ; failed = true) {
    signal?.throwIfAborted();
    try {
      const outcome = await attempt();
      if (failed) clearBanner();
      return outcome;
    } catch (error) {
      if (!error.willPass) throw error;
      show(error);
      await pause(RETRY_MS);
    }
  }
}

// Runs one action at a time. A disabled button would lose the keyboard's focus.
export async function busy(node, action) {
  if (node.ariaDisabled === "true") return;
  node.ariaDisabled = "true";
  clearBanner();
  try {
    await action();
  } catch (error) {
    complain(error);
  }
  node.ariaDisabled = null;
}

export const actionButton = (classes, text, action, properties) =>
  button(classes, text, (event) => busy(event.currentTarget, action), properties);
