// Reads JSON Schemas, and shows them as types.

/** @import { Json, Schema } from "../types.js" */
import { h } from "../base/dom.js";
import { stringify } from "../base/json.js";

/** A type may refer to itself. */
export const MAX_DEPTH = 5;

/**
 * A schema with its reference followed and `null` taken out of it.
 * @param {Schema} schema
 * @param {Schema} root
 * @returns {Omit<Schema, "type"> & { type?: string, nullable?: boolean, union?: Schema[] }}
 */
export function resolve(schema, root, hops = 0) {
  const { $ref, oneOf, anyOf, type, ...rest } = schema ?? {};
  if ($ref?.startsWith("#") && hops < MAX_DEPTH) {
    const target = $ref
      .split("/")
      .slice(1)
      .reduce((/** @type {any} */ at, key) => at?.[key], root);
    return { ...resolve(target, root, hops + 1), ...rest };
  }
  const all = oneOf ?? anyOf;
  if (all && hops < MAX_DEPTH) {
    const union = all.filter((one) => one.type !== "null");
    return {
      ...(union.length === 1 ? resolve(union[0], root, hops + 1) : { union }),
      ...rest,
      nullable: union.length < all.length,
    };
  }
  const types = [type ?? []].flat();
  const real = types.filter((one) => one !== "null");
  return {
    ...rest,
    type: real.length === 1 ? real[0] : types.length === 1 ? "null" : undefined,
    nullable: real.length < types.length,
  };
}

/**
 * The values of a schema that lists them all.
 * @param {ReturnType<typeof resolve>} schema
 * @returns {Json[] | undefined}
 */
export function choices({ union, ...schema }) {
  const listed = (union ?? [schema]).map((one) => one.enum ?? (one.const === undefined ? undefined : [one.const]));
  return listed.length > 0 && listed.every((some) => some !== undefined)
    ? listed.flat().filter((choice) => choice !== null)
    : undefined;
}

/**
 * @typedef {object} Variant
 * @property {string} name
 * @property {string} [doc]
 * @property {Schema} [part] what goes with it
 * @property {(part: any) => unknown} whole
 */

/**
 * The alternatives of a union, under the names that each of serde's ways of tagging gives them.
 * @param {Schema[]} union
 * @param {Schema} root
 * @returns {Variant[]}
 */
export function variants(union, root) {
  return union.flatMap(
    /** @returns {Variant | Variant[]} */ (given) => {
      const one = resolve(given, root);
      const [listed, doc, fields] = [choices(one), one.description, Object.entries(one.properties ?? {})];
      if (listed) return listed.map((choice) => ({ name: word(choice), doc, whole: () => choice }));
      const [tag, { const: name }] = fields.find(([, field]) => typeof field.const === "string") ?? ["", {}];
      if (typeof name === "string") {
        const rest = fields.filter(([key]) => key !== tag);
        const part =
          rest.length > 0 ? { ...one, description: undefined, properties: Object.fromEntries(rest) } : undefined;
        return { name, doc, part, whole: (others) => ({ [tag]: name, ...others }) };
      }
      if (fields.length === 1 && one.additionalProperties === false) {
        const [[key, part]] = fields;
        return { name: key, doc, part, whole: (inner) => ({ [key]: inner ?? null }) };
      }
      return { name: summary(given, root, MAX_DEPTH).words, doc, part: given, whole: (value) => value };
    },
  );
}

/** @param {Json} choice */
export function word(choice) {
  return typeof choice === "string" ? choice : stringify(choice);
}

/**
 * A type in a few words, and the object whose fields go with them.
 * @param {Schema} given
 * @param {Schema} root
 * @returns {{ words: string, inner?: ReturnType<typeof resolve> }}
 */
function summary(given, root, depth = 0) {
  const schema = resolve(given, root);
  const [listed, optional] = [choices(schema), schema.nullable && schema.type !== "null" ? ", optional" : ""];
  const element =
    schema.items ?? (typeof schema.additionalProperties === "object" ? schema.additionalProperties : undefined);
  if (listed) return { words: listed.map((choice) => stringify(choice)).join(" | ") + optional };
  if (schema.properties || schema.union)
    return { words: (schema.union ? "one of" : "object") + optional, inner: schema };
  if (schema.prefixItems && depth <= MAX_DEPTH)
    return {
      words: `(${schema.prefixItems.map((part) => summary(part, root, depth + 1).words).join(", ")})${optional}`,
    };
  if (!element || depth > MAX_DEPTH)
    return { words: (schema.type === "string" ? "text" : (schema.type ?? "any JSON")) + optional };
  const { words, inner } = summary(element, root, depth + 1);
  return { words: `${schema.items ? "list" : "map"} of ${words}${optional}`, inner };
}

/**
 * @param {Schema} schema
 * @param {Schema} root
 * @returns {HTMLElement}
 */
export function type(schema, root = schema, depth = 0) {
  const { words, inner } = summary(schema, root);
  // An event's reply is its `output`.
  const unwrapped = (/** @type {Variant} */ { part, ...variant }) => ({
    ...variant,
    part: Object.keys(part?.properties ?? {}).join() === "output" ? part?.properties?.output : part,
  });
  const parts = inner?.union
    ? variants(inner.union, root).map(unwrapped)
    : Object.entries(inner?.properties ?? {}).map(([name, part]) => ({ name, part, doc: part.description }));
  const rows = parts
    .filter(() => depth < MAX_DEPTH)
    .map(({ name, part, doc }) => [
      h("dt", {}, name),
      h(
        "dd",
        {},
        doc && h("span", "doc", doc),
        part !== undefined ? type(part, root, depth + 1) : h("code", "type", "no value"),
      ),
    ]);
  const isObvious = rows.length > 0 && words === "object";
  return h("div", "typed", !isObvious && h("code", "type", words), rows.length > 0 && h("dl", "pairs", rows));
}
