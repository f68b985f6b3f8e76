// A run's values and texts, laid out for reading.

/** @import { Json } from "../types.js" */
import { h } from "../base/dom.js";
import { count, number } from "../base/format.js";
import { stringify } from "../base/json.js";
import { button, disclosure } from "../base/widgets.js";

/** More than these are shown on request. */
const ENTRIES = 30;
const CHARS = 20_000;
const OPEN_DEPTH = 3;

/**
 * @param {string} content
 * @param {string} kind
 */
export function text(content, kind = "") {
  const element = h("pre", `text ${kind}`, content.slice(0, CHARS));
  const showAll = () => void (element.textContent = content);
  if (content.length > CHARS)
    element.append("…\n", button(`Show all ${number(content.length)} characters`, showAll, { kind: "small" }));
  return element;
}

/**
 * @param {Json} json
 * @returns {HTMLElement}
 */
export function value(json, depth = 0) {
  if (typeof json === "string" && json !== "") return text(json, "plain");
  const entries = json !== null && typeof json === "object" ? Object.entries(json) : [];
  if (entries.length === 0) return h("code", "literal", stringify(json));
  const build = () => {
    const list = h("dl", Array.isArray(json) ? "pairs indexed" : "pairs");
    const showMore = (/** @type {number} */ from) => {
      const end = from + (from ? 10 * ENTRIES : ENTRIES);
      list.append(
        ...entries.slice(from, end).flatMap(([key, part]) => [h("dt", {}, key), h("dd", {}, value(part, depth + 1))]),
      );
      if (end >= entries.length) return;
      /** @type {HTMLElement} */
      const more = h(
        "dd",
        "more",
        button(`Show more of ${number(entries.length)}`, () => (more.remove(), showMore(end)), { kind: "small" }),
      );
      list.append(more);
    };
    showMore(0);
    return list;
  };
  return depth < OPEN_DEPTH
    ? build()
    : disclosure("nested", count(entries.length, Array.isArray(json) ? "item" : "field"), build);
}
