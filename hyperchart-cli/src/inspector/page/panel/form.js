// Builds inputs from a JSON Schema. Numbers are sent as they were typed, and the server has the last word.

/** @import { Schema } from "../types.js" */
import { h } from "../base/dom.js";
import { stringify, verbatim } from "../base/json.js";
import { button, sentence } from "../base/widgets.js";
import { MAX_DEPTH, choices, resolve } from "./schema.js";

/** @typedef {{ element: HTMLElement, read(): unknown }} Input `read` gives `undefined` for one that was left empty */

const NUMBERS = { integer: "-?(0|[1-9]\\d*)", number: "-?(0|[1-9]\\d*)(\\.\\d+)?([eE][+\\-]?\\d+)?" };

/**
 * @param {Schema} given
 * @param {Schema} root
 * @param {boolean} isNeeded
 * @returns {Input}
 */
function input(given, root, isNeeded, depth = 0) {
  const schema = resolve(given, root);
  const required = isNeeded && !schema.nullable;
  const listed = choices(schema) ?? (schema.type === "boolean" && !required ? [true, false] : undefined);
  const preset = schema.default ?? undefined;
  if (listed) {
    const words = listed.map((choice) => (typeof choice === "string" ? choice : stringify(choice)));
    const options = words.map((word, at) => h("option", { value: at + 1, selected: listed[at] === preset }, word));
    const element = h("select", { required }, new Option(required ? "Choose…" : "None", ""), options);
    return { element, read: () => listed[element.selectedIndex - 1] };
  }
  if (schema.type === "boolean") {
    const element = h("input", { type: "checkbox", checked: preset === true });
    return { element, read: () => element.checked };
  }
  if (schema.type === "string") {
    const element = h("textarea", { rows: 2 }, typeof preset === "string" && preset);
    return { element, read: () => (required || preset ? element.value : element.value || undefined) };
  }
  if (schema.type === "integer" || schema.type === "number") {
    const title = schema.type === "integer" ? "A whole number, such as 42" : "A number, such as 4.2";
    const pattern = `\\s*${NUMBERS[schema.type]}\\s*`;
    const element = h("input", {
      class: "number",
      required,
      pattern,
      title,
      placeholder: schema.type,
      value: preset !== undefined && `${preset}`,
    });
    return { element, read: () => (element.value.trim() ? verbatim(element.value) : undefined) };
  }
  if (schema.type === "null") return { element: h("span"), read: () => null };
  if (schema.properties && depth < MAX_DEPTH) {
    const build = () => fields(schema, root, depth);
    return required ? build() : several(build, 1, ([only]) => only);
  }
  if (schema.items && depth < MAX_DEPTH) {
    const item = schema.items;
    return several(
      () => input(item, root, true, depth + 1),
      Infinity,
      (all) => (required || all.length > 0 ? all.map((one) => one ?? null) : undefined),
    );
  }
  const element = h("textarea", { class: "code", rows: 2, required, placeholder: "JSON", spellcheck: "false" });
  return { element, read: () => (element.value.trim() ? verbatim(element.value) : undefined) };
}

/**
 * Up to `most` inputs, which the person adds and removes.
 * @param {() => Input} build
 * @param {number} most
 * @param {(values: unknown[]) => unknown} gather
 * @returns {Input}
 */
function several(build, most, gather) {
  /** @type {Set<Input>} */
  const inputs = new Set();
  const add = () => {
    const one = build();
    const remove = () => (inputs.delete(one), row.remove(), (adder.hidden = false), adder.focus());
    /** @type {HTMLElement} */
    const row = h("div", "repeated", one.element, button("Remove", remove, { symbol: "close", kind: "bare" }));
    one.element.ariaLabel = `Item ${inputs.add(one).size}`;
    adder.before(row);
    adder.hidden = inputs.size >= most;
    /** @type {HTMLElement | null} */ (row.querySelector("input, textarea, select"))?.focus();
  };
  const adder = button("Add", add, { symbol: "plus", kind: "small" });
  return {
    element: h("div", { class: "several", role: "group" }, adder),
    read: () => gather([...inputs].map((one) => one.read())),
  };
}

/**
 * @param {string} name
 * @param {Schema} schema
 * @param {Input} control
 * @param {boolean} isOptional
 */
function labelled(name, schema, control, isOptional) {
  const title = sentence(
    name.replace(/([a-z])([A-Z])/g, (_, last, first) => `${last} ${first.toLowerCase()}`).replaceAll("_", " "),
  );
  const words = [
    h("span", "field-name", title, isOptional && h("small", {}, "optional")),
    schema.description && h("span", "doc", schema.description),
  ];
  control.element.ariaLabel = title;
  return h(control.element.matches("input, textarea, select") ? "label" : "div", "field", words, control.element);
}

/**
 * @param {ReturnType<typeof resolve>} schema
 * @param {Schema} root
 * @param {number} depth
 * @returns {Input}
 */
function fields({ properties = {}, required = [] }, root, depth) {
  const all = Object.entries(properties).map(([name, part]) => {
    const [isNeeded, resolved] = [required.includes(name), resolve(part, root)];
    const control = input(part, root, isNeeded, depth + 1);
    const read = () => control.read() ?? (isNeeded ? null : undefined);
    return { name, read, element: labelled(name, resolved, control, !isNeeded || resolved.nullable === true) };
  });
  return {
    element: h(
      "div",
      { class: "fields", role: "group" },
      all.map(({ element }) => element),
    ),
    read: () => Object.fromEntries(all.map(({ name, read }) => [name, read()])),
  };
}

/**
 * @param {Schema} schema
 * @returns {Input}
 */
export function schemaForm(schema) {
  const [control, resolved] = [input(schema, schema, true), resolve(schema, schema)];
  const element = control.element.matches(".fields") ? control.element : labelled("answer", resolved, control, false);
  return { element, read: () => control.read() ?? null };
}
