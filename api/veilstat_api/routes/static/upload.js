// Dropping in a file. One that is refused can be read again with other options.

import { query, read } from "./api.js";
import { actionButton, busy, complain } from "./banner.js";
import { catalogue } from "./catalogue.js";
import { button, fill, h } from "./dom.js";
import { makeForm } from "./form/form.js";
import { causeAndRemedy, prose } from "./words.js";

// {choose, report}: a button, and where the upload says how it goes. `zone` takes dropped files.
export function uploader(zone, onUploaded, { classes, text, showsOptions }) {
  const input = h("input", { type: "file", hidden: true });
  const choose = button(classes, text, () => input.click());
  const state = h("p.upload-state", { role: "status" });
  const options = h("div.read-options", { hidden: !showsOptions });
  const again = actionButton(".button", "Read it again", () => send(refused), { hidden: true });
  let form;
  let refused;

  async function optionsForm() {
    const { uploadOptions } = await catalogue();
    form ??= makeForm(uploadOptions, undefined, { fold: "How to read the file" });
    options.prepend(form.node);
    return form;
  }

  async function send(file) {
    state.classList.remove("fault");
    fill(state, `Reading ${file.name}…`);
    try {
      const path = `v1/datasets${query({ name: file.name, ...form?.read() })}`;
      const dataset = await read(path, { method: "POST", body: file });
      fill(state);
      // They were this file's, and must not hold unseen for the next.
      form?.node.remove();
      form = undefined;
      options.hidden = true;
      again.hidden = true;
      await onUploaded(dataset);
    } catch (error) {
      fill(state);
      if (!error.isRefusal) throw error;
      const { mention } = await optionsForm();
      refused = file;
      state.classList.add("fault");
      fill(state, `${file.name} was not stored. `, prose(causeAndRemedy(error), mention));
      options.hidden = false;
      again.hidden = false;
    }
  }

  options.append(again);
  if (showsOptions) optionsForm().catch(complain);
  const take = (file) => file && busy(choose, () => send(file));
  input.onchange = () => {
    take(input.files[0]);
    input.value = "";
  };
  zone.ondragover = (event) => {
    event.preventDefault();
    zone.classList.add("dragging");
  };
  zone.ondragleave = () => zone.classList.remove("dragging");
  zone.ondrop = (event) => {
    event.preventDefault();
    zone.classList.remove("dragging");
    take(event.dataTransfer.files[0]);
  };
  return { choose, report: h("div", {}, input, state, options) };
}

export function dropZone(onUploaded) {
  const zone = h("div.drop-zone");
  const look = { classes: ".button.primary", text: "Choose a file", showsOptions: true };
  const { choose, report } = uploader(zone, onUploaded, look);
  const invitation = h(
    "p",
    {},
    h("b", {}, "Drop in your survey's export"),
    h("span.muted", {}, "CSV, Excel, SPSS, Stata or JSON, as your platform wrote it."),
  );
  return fill(zone, h("div.invitation", {}, invitation, choose), report);
}
