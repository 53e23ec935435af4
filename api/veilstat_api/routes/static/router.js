// Which view the address names. Back returns to a view as it was left.

import { clearBanner, complain, persistently } from "./banner.js";
import { byId, fill, h } from "./dom.js";

let chooseView;
let leaving = new AbortController();
let entry;
let shownSearch;

// In sessionStorage and not in the history's own state, which signing out could not erase.
export const recall = (name) => JSON.parse(sessionStorage.getItem(`${entry} ${name}`));

export function remember(name, value) {
  try {
    sessionStorage.setItem(`${entry} ${name}`, JSON.stringify(value));
  } catch {
    // It is full, which must not stop a form from being sent.
    sessionStorage.clear();
  }
}

export function go(address, { replace = false } = {}) {
  remember("scroll", scrollY);
  history[replace ? "replaceState" : "pushState"](null, "", address);
  return render();
}

// Changes the address of the view on show.
export function rewrite(address) {
  history.replaceState(history.state, "", address);
  shownSearch = location.search;
}

// A view takes the address's parameters and a signal that fires when it is left. It gives
// {title, place, node}.
export function startRouter(choose) {
  chooseView = choose;
  history.scrollRestoration = "manual";
  addEventListener("pagehide", () => remember("scroll", scrollY));
  addEventListener("popstate", () => {
    const isJumpWithin = location.search === shownSearch && location.hash;
    if (isJumpWithin) return;
    remember("scroll", scrollY);
    render();
  });
  document.addEventListener("click", followLink);
  return render();
}

function followLink(event) {
  const link = event.target.closest("a[href]");
  const elsewhere = event.ctrlKey || event.metaKey || event.shiftKey || event.altKey;
  if (!link || elsewhere || link.hash) return;
  if (link.origin !== location.origin || link.pathname !== location.pathname) return;
  event.preventDefault();
  go(link.href);
}

async function render() {
  leaving.abort();
  leaving = new AbortController();
  const { signal } = leaving;
  entry = history.state?.entry ?? Math.random().toString(36).slice(2);
  history.replaceState({ entry }, "");
  shownSearch = location.search;
  clearBanner();
  byId("view").ariaBusy = "true";
  const parameters = Object.fromEntries(new URLSearchParams(location.search));
  const open = () => chooseView(parameters)(parameters, signal);
  const view = await persistently(open, signal).catch((error) => {
    if (!signal.aborted) complain(error);
    return notice("This page could not be opened", "Go back, or start from the menu above.");
  });
  if (!signal.aborted) show(view);
}

function show({ title, place, node }) {
  document.title = `${title} · veilstat`;
  for (const link of byId("places").children) {
    link.ariaCurrent = link.dataset.place === place ? "page" : null;
  }
  fill(byId("view"), node).ariaBusy = null;
  focusHeading(node);
  scrollTo(0, recall("scroll") ?? 0);
}

export function focusHeading(node) {
  Object.assign(node.querySelector("h1"), { tabIndex: -1 }).focus({ preventScroll: true });
}

// A view that only says something.
export function notice(title, text, ...actions) {
  const parts = [h("h1", {}, title), h("p", {}, text), h("p.actions", {}, actions)];
  return { title, node: h("div.page", {}, h("div.card.notice", {}, parts)) };
}
