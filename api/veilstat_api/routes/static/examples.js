// An example as a request that can run, with its files uploaded once.

import { call, query, read } from "./api.js";
import { pathOf } from "./catalogue.js";

// {request, parent}, where `parent` is the id of the job that it analyses.
export async function example(kind) {
  const { items } = await read("v1/examples");
  const { request, files } = items.find((each) => each.kind === kind.name);
  const ids = new Map();
  for (const file of files) ids.set(file, await uploaded(file));
  const withIds = (key, value) => (key === "dataset_id" ? ids.get(value) : value);
  return {
    request: JSON.parse(JSON.stringify(request, withIds)),
    parent: kind.parent && (await run(kind.parent)),
  };
}

async function uploaded(file) {
  const name = `${file} (example)`;
  const { items } = await read(`v1/datasets${query({ search: name })}`);
  const found = items.find((dataset) => dataset.name === name);
  if (found) return found.id;
  const body = await (await call(`v1/examples/${encodeURIComponent(file)}`)).blob();
  return (await read(`v1/datasets${query({ name })}`, { method: "POST", body })).id;
}

async function run(kind) {
  const { request, parent } = await example(kind);
  return (await read(pathOf(kind, parent), { json: request, headers: { Prefer: "wait=60" } })).id;
}
