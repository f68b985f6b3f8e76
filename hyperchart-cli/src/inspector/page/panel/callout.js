// The card in which the page tells or asks the person something, and its parts.

/** @import { Child } from "../base/dom.js" */
/** @import { Status } from "../types.js" */
import { h } from "../base/dom.js";
import { readable } from "../base/format.js";
import { icon } from "../base/icons.js";
import { selects } from "../base/route.js";

/**
 * @param {Status} status
 * @param {Child} title
 * @param {Child[]} content
 */
export function callout(status, title, ...content) {
  return h(
    "section",
    { class: "callout", "data-status": status },
    h("h2", {}, icon(status), h("span", {}, title)),
    h("div", "callout-body", ...content),
  );
}

/**
 * @param {string} path
 * @param {number} [visit]
 */
export function stateLink(path, visit) {
  return h("a", { class: "state-link", ...selects(path, visit) }, readable(path));
}

/** @param {string | undefined} label of the map item that a heading is about */
export function itemLabel(label) {
  return label && h("span", "doc item-label", label);
}

/** @param {string} words every character of which is kept, though what is in backticks is set as code */
export function asked(words) {
  return h(
    "p",
    "question",
    words.split(/(`[^`\n]+`)/).map((part, at) => (at % 2 ? h("code", {}, part) : part)),
  );
}
