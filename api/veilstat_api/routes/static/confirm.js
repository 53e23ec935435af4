// Asking before something is erased.

import { h, newId } from "./dom.js";

export function confirmed(question, consequence, verb) {
  const heading = h("h2", { id: newId() }, question);
  const answers = h(
    "form.actions",
    { method: "dialog" },
    h("button.button", { autofocus: true }, "Keep it"),
    h("button.button.danger", { value: "yes" }, verb),
  );
  const parts = [heading, h("p", {}, consequence), answers];
  const dialog = h("dialog.card", { "aria-labelledby": heading.id }, parts);
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((answer) => {
    dialog.onclose = () => {
      dialog.remove();
      answer(dialog.returnValue === "yes");
    };
  });
}
