// Signing in, with the code in a link or with a key.

import { read } from "../api.js";
import { busy, persistently } from "../banner.js";
import { byId, fill, h } from "../dom.js";
import { keepToken } from "../session.js";

const code = () => new URLSearchParams(location.hash.slice(1)).get("code");

export const hasCode = () => code() !== null;

// Null, or why it was refused.
export async function redeemCode() {
  const json = { code: code() };
  history.replaceState(null, "", location.pathname + location.search);
  try {
    keepToken((await persistently(() => read("v1/sign-ins", { json, as: null }))).token);
    return null;
  } catch {
    return "That link was used already, or is over ten minutes old. Sign in with a key.";
  }
}

// Ends when the person is signed in.
export function askForKey(refusal) {
  const key = h("input", {
    id: "key",
    type: "password",
    autocomplete: "off",
    required: true,
    pattern: "\\s*[!-~]+\\s*",
    "aria-describedby": "key-fault",
  });
  const fault = h("p.fault", { id: "key-fault", role: "alert" }, refusal);
  const submit = h("button.button.primary", {}, "Sign in");
  const form = h(
    "form.card",
    {},
    h("label.field-label", { htmlFor: "key" }, "Your key"),
    h("div.beside", {}, key, submit),
    fault,
    h(
      "p.muted",
      {},
      "Whoever runs the server can give you one. If that is you, the link that ",
      h("code", {}, "veilstat serve"),
      " prints signs you in.",
    ),
  );
  const purpose =
    "Estimate what people would rather not say, plan the survey that asks it, and correct and " +
    "protect its answers for release.";
  const heading = h("h1", {}, "Honest numbers from sensitive survey questions");
  fill(byId("view"), h("div.page.welcome", {}, heading, h("p.lead", {}, purpose), form));
  key.focus();

  return new Promise((signedIn) => {
    async function signIn() {
      try {
        keepToken((await read("v1/sign-ins", { method: "POST", as: key.value.trim() })).token);
        signedIn();
      } catch (error) {
        if (error.status !== 401) throw error;
        fill(fault, "That key is unknown or revoked.");
      }
    }
    key.oninput = () => fill(fault);
    form.onsubmit = (event) => {
      event.preventDefault();
      busy(submit, signIn);
    };
  });
}
