// The sign-in's token, which all tabs and the docs page share. The key itself is never kept.

const TOKEN = "veilstat.token";

export const token = () => localStorage.getItem(TOKEN);

let shownFor = token();

export function keepToken(value) {
  localStorage.setItem(TOKEN, value);
  shownFor = value;
}

// Loading the page afresh leaves nothing of the workspace in it.
function startAfresh() {
  sessionStorage.clear();
  document.body.replaceChildren();
  location.reload();
}

export function forgetToken() {
  localStorage.removeItem(TOKEN);
  startAfresh();
}

// For other tabs, and for a page that comes back from the back/forward cache.
export function followSignIns() {
  if (!token()) sessionStorage.clear();
  const follow = () => token() !== shownFor && startAfresh();
  addEventListener("storage", follow);
  addEventListener("pageshow", follow);
}
