// The kinds of analysis and their requests, as the OpenAPI document has them.

import { read } from "./api.js";
import { byStep, shapeReader } from "./form/shapes.js";

let loading;

// {kinds, uploadOptions}
export function catalogue() {
  loading ??= read("openapi.json").then(fromDocument, (error) => {
    loading = undefined;
    throw error;
  });
  return loading;
}

export const kindNamed = async (name) => (await catalogue()).kinds.find((k) => k.name === name);

export const pathOf = (kind, parentId) => kind.path.replace("{id}", encodeURIComponent(parentId));

function fromDocument({ paths, components }) {
  const shapeOf = shapeReader(components.schemas);
  const json = (body) => shapeOf(body.content["application/json"].schema);
  const kinds = Object.entries(paths).flatMap(([path, { post }]) => {
    const name = post?.responses[202] && json(post.responses[202]).fields?.kind?.const;
    if (!name) return [];
    const request = json(post.requestBody);
    const { marks } = request;
    const label = marks.label ?? post.summary;
    const hint = marks.hint ?? post.description;
    return [{ name, path: path.slice(1), request, marks, label, hint }];
  });
  for (const kind of kinds) {
    kind.parent = kinds.find((other) => kind.path.startsWith(`${other.path}/{id}/`));
  }
  const options = paths["/v1/datasets"].post.parameters.map((each) => [each.name, each.schema]);
  return {
    kinds: kinds.sort(byStep),
    uploadOptions: shapeOf({ type: "object", properties: Object.fromEntries(options) }),
  };
}
