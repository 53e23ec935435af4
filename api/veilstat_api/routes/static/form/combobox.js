// A text input with a list of suggestions, after the ARIA combobox pattern.

import { complain } from "../banner.js";
import { fill, h, newId } from "../dom.js";
import { number } from "../words.js";

const MOST_SHOWN = 50;

// `suggest(text)` gives [{text, detail, tag}]. With `eager`, Enter takes the first one that matches.
// `onText` gets what was typed and not picked, at Enter or on leaving.
export function combobox({ suggest, onPick, onText, eager, placeholder }) {
  const list = h("div", {
    id: newId(),
    role: "listbox",
    "aria-label": "Suggestions",
    tabIndex: -1,
  });
  const rest = h("p.muted");
  const popup = h("div.suggestions", { hidden: true }, list, rest);
  const input = h("input", {
    type: "text",
    role: "combobox",
    autocomplete: "off",
    spellcheck: false,
    placeholder,
    "aria-autocomplete": "list",
    "aria-expanded": "false",
    "aria-controls": list.id,
  });
  let shown = [];
  let active = -1;
  let latest = 0;

  async function open(text) {
    const turn = ++latest;
    const all = await suggest(text);
    if (turn !== latest || document.activeElement !== input) return;
    shown = all.slice(0, MOST_SHOWN);
    fill(list, shown.map(option));
    const more = all.length - shown.length;
    fill(rest, more > 0 && `${number(more)} more. Type to narrow them down.`);
    popup.hidden = shown.length === 0;
    input.ariaExpanded = String(!popup.hidden);
    popup.scrollIntoView({ block: "nearest" });
    activate(eager && text && shown.length ? 0 : -1);
  }

  function option(suggestion) {
    const { text, tag, detail } = suggestion;
    const own = { id: newId(), role: "option", onclick: () => pick(suggestion) };
    return h("div", own, h("b", {}, text), h("span.tag", {}, tag), h("span.muted", {}, detail));
  }

  function close() {
    latest++;
    popup.hidden = true;
    input.ariaExpanded = "false";
    activate(-1);
  }

  function activate(place) {
    active = place;
    [...list.children].forEach((node, own) => {
      node.ariaSelected = String(own === place);
    });
    const node = list.children[place];
    if (node) input.setAttribute("aria-activedescendant", node.id);
    else input.removeAttribute("aria-activedescendant");
    node?.scrollIntoView({ block: "nearest" });
  }

  function pick(suggestion) {
    close();
    onPick(suggestion);
  }

  function leave() {
    close();
    onText?.(input.value.trim());
  }

  const keys = {
    ArrowDown: () => (popup.hidden ? offer("") : activate((active + 1) % shown.length)),
    ArrowUp: () => popup.hidden || activate((active > 0 ? active : shown.length) - 1),
    Enter: () => (active >= 0 ? pick(shown[active]) : leave()),
    Escape: close,
  };
  const offer = (text) => open(text).catch(complain);
  input.onkeydown = (event) => {
    if (!(event.key in keys) || event.isComposing) return;
    event.preventDefault();
    keys[event.key]();
  };
  input.oninput = () => offer(input.value.trim());
  input.onclick = () => offer("");
  input.onblur = leave;
  // The focus stays in the input while the mouse picks.
  popup.onmousedown = (event) => event.preventDefault();
  return { node: h("div.combobox", {}, input, popup), input };
}

// Those that hold the text: first the one that is it, then those that begin with it.
export function matching(suggestions, typed) {
  const words = typed.toLowerCase();
  const rank = ({ text }) => (text === typed ? 0 : text.toLowerCase().startsWith(words) ? 1 : 2);
  return suggestions
    .filter(({ text, detail }) => `${text} ${detail ?? ""}`.toLowerCase().includes(words))
    .sort((a, b) => rank(a) - rank(b));
}
