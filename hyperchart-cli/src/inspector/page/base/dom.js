// Builds elements. Strings only ever become text nodes.

import { stringify } from "./json.js";

/** @typedef {Node | string | number | false | null | undefined} Leaf */
/** @typedef {Leaf | Leaf[] | Leaf[][]} Child */
/** @typedef {Record<string, string | number | boolean | undefined | ((event: any) => unknown)>} Attributes */

/**
 * @template {Element} E
 * @param {E} element
 * @param {Attributes | string} attributes a string is the class; a function listens to the event of its name
 * @param {Child[]} children
 */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(typeof attributes === "string" ? { class: attributes } : attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value !== undefined && value !== false && value !== "")
      element.setAttribute(name, value === true ? "" : `${value}`);
  }
  element.append(...nodes(children));
  return element;
}

/** @param {Child[]} children */
function nodes(children) {
  const present = children.flat(2).filter((child) => child !== undefined && child !== null && child !== false);
  return present.map((child) => (child instanceof Node ? child : `${child}`));
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes | string} attributes
 * @param {Child[]} children
 */
export function h(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

/**
 * @template {keyof SVGElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes | string} attributes
 * @param {Child[]} children
 */
export function svg(tag, attributes = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** @param {string} selector */
export function find(selector) {
  return /** @type {HTMLElement} */ (document.querySelector(selector));
}

/** @type {WeakMap<Element, string>} */
const builtFrom = new WeakMap();

/**
 * Rebuilds an element's content only when `facts` have changed, so that updates leave focus, selection and
 * scrolling alone.
 * @param {Element} element
 * @param {unknown} facts
 * @param {() => Child} build
 */
export function render(element, facts, build) {
  const key = stringify([facts]);
  if (builtFrom.get(element) === key) return;
  builtFrom.set(element, key);
  element.replaceChildren(...nodes([build()]));
}

/**
 * Gives a parent one child for each item, keeping in place those whose facts are the same.
 * @template T
 * @param {Element} parent
 * @param {T[]} items
 * @param {(item: T) => Element} build
 * @param {(item: T) => unknown} facts
 */
export function renderEach(parent, items, build, facts = (item) => item) {
  const old = new Map([...parent.children].map((child) => [builtFrom.get(child), child]));
  const wanted = items.map((item) => {
    const key = stringify([facts(item)]);
    const child = old.get(key) ?? build(item);
    old.delete(key);
    builtFrom.set(child, key);
    return child;
  });
  old.forEach((child) => child.remove());
  let next = parent.firstElementChild;
  for (const child of wanted) {
    if (child === next) next = next.nextElementSibling;
    else parent.insertBefore(child, next);
  }
}

/**
 * Makes a change, and keeps a box that was scrolled to its end there.
 * @param {Element} box
 * @param {() => void} change
 */
export function keepingEnd(box, change) {
  const wasAtEnd = box.scrollHeight - box.scrollTop - box.clientHeight < 8;
  change();
  if (wasAtEnd) box.scrollTop = box.scrollHeight;
}
