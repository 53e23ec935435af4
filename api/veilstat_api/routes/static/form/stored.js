// Picking a dataset or a job, which the server searches by name.

import { query, read } from "../api.js";
import { combobox } from "./combobox.js";
import { changed } from "./field.js";

// `describe(item)` gives its suggestion. `choose({id, text})` picks one from outside.
export function storedPicker({ path, filter, describe, placeholder }, first) {
  let chosen = first ? { id: first, text: "" } : undefined;

  function choose(suggestion) {
    chosen = suggestion;
    input.value = chosen?.text ?? "";
  }

  const { node, input } = combobox({
    async suggest(search) {
      const { items } = await read(path + query({ ...filter, search, limit: 30 }));
      return items.map((item) => ({ id: item.id, ...describe(item) }));
    },
    onPick(suggestion) {
      choose(suggestion);
      changed(node);
    },
    // Emptying the box takes the choice back. Other text was only a search.
    onText(text) {
      if (text === (chosen?.text ?? "")) return;
      choose(text ? chosen : undefined);
      changed(node);
    },
    eager: true,
    placeholder,
  });
  return { node, control: input, choose, read: () => chosen?.id };
}
