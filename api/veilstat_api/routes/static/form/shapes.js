// A JSON Schema as a form needs it: references followed, and null taken out of unions.
//
// A shape has the schema's own keywords, and `marks` (its x-form), `nullable`, and one of `fields`
// (an object), `values` and `keys` (a mapping), `item` (a list) or `variants` (a union).

const SCALARS = ["string", "number", "integer", "boolean"];

export function shapeReader(definitions) {
  const named = new Map();

  function definition(reference) {
    const name = reference.split("/").at(-1);
    if (!named.has(name)) {
      const shape = shapeOf(definitions[name]);
      // What `Data` says of itself is for programs. A field of data may say what it is for.
      named.set(name, shape.marks.holds === "data" ? { ...shape, description: "" } : shape);
    }
    return named.get(name);
  }

  function shapeOf({ $ref, anyOf, oneOf, "x-form": marks = {}, ...own }) {
    const inner = $ref ? definition($ref) : union(anyOf ?? oneOf ?? []);
    const shape = { ...inner, ...own, marks: { ...inner.marks, ...marks } };
    if (own.items) shape.item = shapeOf(own.items);
    if (own.properties) {
      const fields = Object.entries(own.properties).map(([name, each]) => [name, shapeOf(each)]);
      shape.fields = Object.fromEntries(fields);
    } else if (own.type === "object") {
      shape.values = shapeOf(own.additionalProperties ?? {});
      shape.keys = shapeOf({ type: "string", ...own.propertyNames });
    }
    return shape;
  }

  function union(members) {
    const given = members.filter((member) => member.type !== "null").map(shapeOf);
    const nullable = given.length < members.length;
    if (given.length <= 1) return { ...given[0], nullable };
    return {
      nullable,
      variants: given.flatMap((each) => (each.discriminator ? [each] : membersOf(each))),
    };
  }

  return shapeOf;
}

export const membersOf = (shape) => shape.variants ?? [shape];
export const isScalar = (shape) => membersOf(shape).every(({ type }) => SCALARS.includes(type));
export const isNumber = (shape) =>
  membersOf(shape).every((each) => ["number", "integer"].includes(each.type) && !each.enum);
export const isColumn = ({ marks }) => ["column", "answers"].includes(marks.holds);
export const byStep = (a, b) => (a.marks.step ?? 1000) - (b.marks.step ?? 1000);

// Of "one or a list of them", the list.
export function listOfOneOrSeveral({ variants }) {
  if (variants?.length !== 2) return undefined;
  const list = variants.find((each) => each.item);
  const one = variants.find((each) => each !== list);
  return list && !one.item && one.type === list.item.type ? list : undefined;
}

export function onlyColumns(shape) {
  if (shape.variants) return shape.variants.every(onlyColumns);
  return shape.item ? onlyColumns(shape.item) : isColumn(shape);
}

function partsOf({ variants = [], fields = {}, item, values }) {
  return [...variants, ...Object.values(fields), item, values].filter(Boolean);
}

export function holdsWithin(shape, holding) {
  return shape.marks.holds === holding || partsOf(shape).some((p) => holdsWithin(p, holding));
}

// Every field within, by name. Of several with one name, the outermost.
export function fieldsWithin(shape) {
  const found = new Map();
  const queue = new Set([shape]);
  for (const each of queue) {
    for (const [name, field] of Object.entries(each.fields ?? {})) {
      if (!found.has(name)) found.set(name, field);
    }
    for (const part of partsOf(each)) queue.add(part);
  }
  return found;
}

// Whether a value that a request already has is of this member of a union.
export function fits(shape, value) {
  if (shape.variants) return shape.variants.some((variant) => fits(variant, value));
  if (Array.isArray(value)) return Boolean(shape.item);
  if (typeof value !== "object") return isScalar(shape);
  if (!shape.fields) return Boolean(shape.values);
  const constants = Object.entries(shape.fields).filter(([, field]) => "const" in field);
  if (constants.length) return constants.every(([name, field]) => value[name] === field.const);
  return Object.keys(value).every((name) => name in shape.fields);
}

export const same = (a, b) => JSON.stringify(a) === JSON.stringify(b);
