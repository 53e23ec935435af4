// Making elements. A string is always put in as text.

let lastId = 0;

export const byId = (id) => document.getElementById(id);
export const newId = () => `e${++lastId}`;

// h("a.button", {href}, "Run"). Children that are false, null or empty are left out.
export function h(tag, properties = {}, ...children) {
  const [name, ...classes] = tag.split(".");
  const node = document.createElement(name);
  if (classes.length) node.className = classes.join(" ");
  for (const [key, value] of Object.entries(properties)) {
    if (value === undefined) continue;
    if (key.includes("-")) node.setAttribute(key, value);
    else node[key] = value;
  }
  return fill(node, children);
}

export function fill(node, ...children) {
  node.replaceChildren(...children.flat(Infinity).filter(Boolean));
  return node;
}

export const button = (classes, text, onclick, properties = {}) =>
  h(`button${classes}`, { type: "button", onclick, ...properties }, text);

export function focusWithin(node) {
  const controls = [...node.querySelectorAll("input, select, textarea, button")];
  controls.find((control) => control.checkVisibility())?.focus();
}

export function debounced(action, milliseconds) {
  let timer;
  return () => {
    clearTimeout(timer);
    timer = setTimeout(action, milliseconds);
  };
}

// A table that scrolls sideways by itself, under a name for those who cannot see it.
export function table(classes, name, headings, rows) {
  const head = h(
    "tr",
    {},
    headings.map((heading) => h("th", { scope: "col" }, heading)),
  );
  const body = rows.map(([first, ...cells]) =>
    h(
      "tr",
      {},
      h("th", { scope: "row" }, first),
      cells.map((cell) => h("td", {}, cell)),
    ),
  );
  const whole = h(`table${classes}`, {}, h("thead", {}, head), h("tbody", {}, body));
  return h("div.sideways", { role: "group", "aria-label": name, tabIndex: 0 }, whole);
}
