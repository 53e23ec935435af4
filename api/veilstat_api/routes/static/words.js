// Names, numbers and the API's messages, as a person reads them.

import { h } from "./dom.js";

export const number = (value) => value.toLocaleString("en");
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
export const when = (time) =>
  new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
export const datasetName = (dataset) => dataset.name || dataset.id;
export const columnType = (type) => (type === "yes_no" ? "yes or no" : type);

export function inWords(name) {
  const words = String(name).replaceAll("_", " ");
  return words.charAt(0).toUpperCase() + words.slice(1);
}

// The API writes a field's name in backticks. `mention` may put something better in its place.
export function prose(text, mention = () => null) {
  const parts = text.split("`");
  return parts.map((part, place) => (place % 2 ? (mention(part) ?? h("code", {}, part)) : part));
}

// {"1": "yes", "2": "no"} becomes 1: yes, 2: no.
export const withoutJson = (text) =>
  text.replace(/`?(\[*\{".*?\}+|\[+".*?"\])[\]}]*`?/g, (json) => json.replace(/[`"{}[\]]/g, ""));

// A remedy that only tells how to write JSON is no help to someone who has a form.
export function causeAndRemedy({ detail, remedy }) {
  if (/quotes|brackets|an object|as the detail says/.test(remedy)) return detail;
  const plain = withoutJson(remedy).replace(/^Send /, "Give ");
  return `${detail} ${plain.replaceAll("the data's `", "`")}`;
}
