// Calls to the API. The token is never a cookie, so no other site can use it.

import { forgetToken, token } from "./session.js";

// What the API refused, or with the status 0 that it did not answer.
export class Problem extends Error {
  constructor({ status, code, detail, remedy = "", errors = [] }) {
    super(detail);
    Object.assign(this, { status, code, detail, remedy, errors });
  }

  get isRefusal() {
    return this.status >= 400 && this.status < 500 && !this.willPass;
  }

  get willPass() {
    return [0, 429, 502, 503, 504].includes(this.status);
  }
}

const SILENCE = { status: 0, detail: "The server does not answer.", remedy: "Is it running?" };

// `json` is a body to send, and `as` a credential in place of the token.
export async function call(path, { json, as = token(), headers, ...options } = {}) {
  const request = { cache: "no-store", headers: { ...headers }, ...options };
  if (as) request.headers.Authorization = `Bearer ${as}`;
  if (json !== undefined) {
    Object.assign(request, { method: "POST", body: JSON.stringify(json) });
    request.headers["Content-Type"] = "application/json";
  }
  const answer = await fetch(path, request).catch((error) => {
    throw options.signal?.aborted ? error : new Problem(SILENCE);
  });
  if (answer.ok) return answer;
  if (answer.status === 401 && as && as === token()) forgetToken();
  const unexplained = { status: answer.status, detail: `The server answers ${answer.status}.` };
  throw new Problem({ ...unexplained, ...(await answer.json().catch(() => ({}))) });
}

export const read = async (path, options) => (await call(path, options)).json();

// The answer, or null where there is no such thing.
export const readIfThere = (path, options) =>
  read(path, options).catch((error) => (error.status === 404 ? null : Promise.reject(error)));

export const jobPath = (id) => `v1/jobs/${encodeURIComponent(id)}`;
export const datasetPath = (id) => `v1/datasets/${encodeURIComponent(id)}`;

// "?a=1", without the parameters that are empty.
export function query(parameters) {
  const given = Object.entries(parameters).flatMap(([name, values]) =>
    [values].flat().flatMap((value) => ((value ?? "") === "" ? [] : [[name, value]])),
  );
  return `?${new URLSearchParams(given)}`;
}
