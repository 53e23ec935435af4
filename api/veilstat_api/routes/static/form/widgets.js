// Which widget a shape gets.

import { choiceWidget } from "./choice.js";
import { countsWidget, profileCountsWidget } from "./counts.js";
import { datasetWidget, dataWidget } from "./data.js";
import { designWidget } from "./design.js";
import { listWidget } from "./list.js";
import { mappingWidget } from "./mapping.js";
import { numberRowsWidget, numbersWidget } from "./numbers.js";
import { objectWidget } from "./object.js";
import { scalarWidget, ticksWidget } from "./scalars.js";
import { isNumber, isScalar, listOfOneOrSeveral } from "./shapes.js";

const BY_HOLDING = {
  data: dataWidget,
  dataset: datasetWidget,
  counts: countsWidget,
  profile_counts: profileCountsWidget,
};

export function widgetFor(shape, value, context) {
  if (shape.marks.holds in BY_HOLDING) return BY_HOLDING[shape.marks.holds](shape, value, context);
  const several = listOfOneOrSeveral(shape);
  if (several) return oneOrSeveral({ ...shape, ...several, variants: undefined }, value, context);
  if (isScalar(shape)) return scalarWidget(shape, value, context);
  if (shape.discriminator) return designWidget(shape, value, context);
  if (shape.variants) return choiceWidget(shape, value, context);
  if (shape.fields) return objectWidget(shape, value ?? shape.default, context);
  if (shape.values) return mappingWidget(shape, value, context);
  return listFor(shape, value, context);
}

function listFor(shape, value, context) {
  const { item } = shape;
  if (item.enum) return ticksWidget(shape, value);
  if (isNumber(item)) return numbersWidget(shape, value);
  const row = listOfOneOrSeveral(item) ?? item;
  if (row.item && isNumber(row.item)) return numberRowsWidget(shape, value);
  return listWidget(shape, value, context);
}

// A list that is sent as its item where it has only one.
function oneOrSeveral(shape, value, context) {
  const given = value === undefined ? undefined : [value].flat();
  const list = listFor({ ...shape, minItems: 1, lone: true }, given, context);
  return {
    ...list,
    read(pointer) {
      const items = list.read(pointer);
      return items?.length === 1 ? items[0] : items;
    },
  };
}
