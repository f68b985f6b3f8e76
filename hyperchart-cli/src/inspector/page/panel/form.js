// Builds inputs from a JSON Schema. Numbers are sent as they were typed, and the server has the last word.

/** @import { Schema } from "../types.js" */
import { h } from "../base/dom.js";
import { verbatim } from "../base/json.js";
import { button, sentence } from "../base/widgets.js";
import { MAX_DEPTH, choices, resolve, variants, word } from "./schema.js";

/** @typedef {{ element: HTMLElement, read(): unknown }} Input `read` gives `undefined` for one that was left empty */

const NUMBERS = { integer: "-?(0|[1-9]\\d*)", number: "-?(0|[1-9]\\d*)(\\.\\d+)?([eE][+\\-]?\\d+)?" };

/**
 * A menu whose first entry is none of `names`.
 * @param {string[]} names
 * @param {boolean} required
 */
function menu(names, required, preset = -1) {
  const options = names.map((name, at) => h("option", { value: at + 1, selected: at === preset }, name));
  return h("select", { required }, new Option(required ? "Choose…" : "None", ""), options);
}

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
    const element = menu(listed.map(word), required, listed.indexOf(preset ?? null));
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
  const composed = depth < MAX_DEPTH && composite(schema, root, required, depth);
  if (composed) return composed;
  const element = h("textarea", { class: "code", rows: 2, required, placeholder: "JSON", spellcheck: "false" });
  return { element, read: () => (element.value.trim() ? verbatim(element.value) : undefined) };
}

/**
 * The input of a value that has parts.
 * @param {ReturnType<typeof resolve>} schema
 * @param {Schema} root
 * @param {boolean} required
 * @param {number} depth
 * @returns {Input | undefined}
 */
function composite(schema, root, required, depth) {
  const { union, properties, prefixItems, items, additionalProperties: values } = schema;
  const part = (/** @type {Schema} */ of) => input(of, root, true, depth + 1);
  const one = (/** @type {() => Input} */ build) => (required ? build() : several(build, 1, ([only]) => only));
  const many = (/** @type {() => Input} */ build, /** @type {(all: any[]) => unknown} */ gather) =>
    several(build, Infinity, (all) => (required || all.length > 0 ? gather(all) : undefined));
  if (union) return alternative(variants(union, root), required, part);
  if (properties) return one(() => fields(schema, root, depth));
  if (prefixItems) return one(() => together(prefixItems.map((of, at) => [`Part ${at + 1}`, part(of)])));
  if (items)
    return many(
      () => part(items),
      (all) => all.map((value) => value ?? null),
    );
  if (typeof values !== "object") return undefined;
  const entry = () =>
    together([
      ["Key", part({ type: "string" })],
      ["Value", part(values)],
    ]);
  return many(entry, (entries) => {
    const keys = entries.map(([key]) => key);
    const repeated = keys.find((key, at) => keys.indexOf(key) < at);
    if (repeated !== undefined) throw new Error(`the key "${repeated}" is given twice`);
    return Object.fromEntries(entries);
  });
}

/**
 * A choice among variants, and the input of the one that is chosen.
 * @param {ReturnType<typeof variants>} all
 * @param {boolean} required
 * @param {(schema: Schema) => Input} build
 * @returns {Input}
 */
function alternative(all, required, build) {
  const [select, chosen] = [
    menu(
      all.map(({ name }) => name),
      required,
    ),
    h("div", "stack"),
  ];
  /** @type {(Input | undefined)[]} */
  const inputs = [];
  select.ariaLabel = "Kind";
  select.addEventListener("change", () => {
    const at = select.selectedIndex - 1;
    const { name, doc, part } = all[at] ?? {};
    const control = (inputs[at] ??= part && build(part));
    if (control) control.element.ariaLabel = name;
    chosen.replaceChildren(...[doc && h("span", "doc", doc), control?.element].flatMap((child) => child || []));
  });
  const read = () => all[select.selectedIndex - 1]?.whole(inputs[select.selectedIndex - 1]?.read());
  return { element: h("div", { class: "stack alternative", role: "group" }, select, chosen), read };
}

/**
 * Inputs side by side, which give a list.
 * @param {[name: string, control: Input][]} parts
 * @returns {Input}
 */
function together(parts) {
  for (const [name, { element }] of parts) {
    element.ariaLabel = name;
    if (element instanceof HTMLTextAreaElement) element.placeholder ||= name;
  }
  return {
    element: h(
      "div",
      { class: "together", role: "group" },
      parts.map(([, { element }]) => element),
    ),
    read: () => parts.map(([, { read }]) => read() ?? null),
  };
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
