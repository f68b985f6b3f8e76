// JSON with exact integers: those that a number cannot hold are BigInts.

const exact = /** @type {JSON & { rawJSON(text: string): unknown }} */ (JSON);

/** Whether this browser can do that. */
export const isExact = "rawJSON" in JSON;

/**
 * @param {string} text
 * @returns {any}
 */
export function parse(text) {
  return JSON.parse(text, (_, value, /** @type {{ source?: string }} */ { source = "" } = {}) =>
    typeof value === "number" && !Number.isSafeInteger(value) && /^-?\d+$/.test(source) ? BigInt(source) : value,
  );
}

/**
 * @param {unknown} value
 * @param {number} [indent]
 */
export function stringify(value, indent) {
  return JSON.stringify(value, (_, part) => (typeof part === "bigint" ? exact.rawJSON(`${part}`) : part), indent);
}
