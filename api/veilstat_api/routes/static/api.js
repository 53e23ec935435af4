// Calls to the API. The key stays in this tab and is never a cookie, so no other site can use it.

const KEY = "veilstat key";

export const byId = (id) => document.getElementById(id);
export const hasKey = () => sessionStorage.getItem(KEY) !== null;
export const keepKey = (key) => sessionStorage.setItem(KEY, key);
export const forgetKey = () => sessionStorage.removeItem(KEY);

// The answer, or an error that holds the problem's words and its status.
export async function call(path, options = {}) {
  const headers = { Authorization: `Bearer ${sessionStorage.getItem(KEY)}`, ...options.headers };
  const answer = await fetch(path, { ...options, headers, cache: "no-store" }).catch(() => {
    throw new Error("The server does not answer.");
  });
  if (answer.ok) return answer;
  const problem = await answer.json().catch(() => null);
  const words = problem ? `${problem.detail} ${problem.remedy}` : `Error ${answer.status}.`;
  throw Object.assign(new Error(words), { status: answer.status });
}

export const read = async (path) => (await call(path)).json();

export function show(view) {
  for (const main of document.querySelectorAll("main")) main.hidden = main.id !== view;
  byId("sign-out").hidden = view === "welcome";
}

// Shows an error, or with none takes the last one away. A key that is refused is forgotten.
export function complain(error) {
  byId("problem").hidden = !error;
  byId("problem").textContent = error?.message ?? "";
  if (error?.status === 401) {
    forgetKey();
    byId("problem").textContent = "That key is unknown or revoked.";
    byId("workspace").textContent = "";
    show("welcome");
  }
}

// The button stays disabled while its action runs.
export function onClick(button, action) {
  button.onclick = async () => {
    button.disabled = true;
    try {
      await action();
    } catch (error) {
      complain(error);
    }
    button.disabled = false;
  };
}
