// Where the person is, as the URL's fragment: `#/runs/ID?branch=…&state=…&visit=…&at=…`.
// Tabs, filters and folds are in it too, so that Back, a reload and a link all bring them back.

import { queryText } from "./api.js";
import { useLayoutEffect, useState } from "./ui.js";

const NUMBERS = /** @type {const} */ (["at", "visit"]);
const TEXTS = /** @type {const} */ ([
  "branch",
  "view",
  "state",
  "tab",
  // Of the list of runs, or of a map's items.
  "find",
  "all",
  "status",
  "ended",
  "caught",
  "sort",
  // Of the history.
  "history",
  "steps",
  "order",
  "folded",
  "against",
]);

/**
 * @typedef {{ page: string, key: string }
 *   & Partial<Record<(typeof NUMBERS)[number], number> & Record<(typeof TEXTS)[number], string>>} Route
 */

/** @type {{ hash: string, route: Route } | undefined} */
let parsed;
let onNavigation = () => {};

/** @returns {Route} */
export function route() {
  if (parsed?.hash === location.hash) return parsed.route;
  const [, page = "", key = "", query = ""] = /^#\/(\w*)\/?([^?]*)\??(.*)$/.exec(location.hash) ?? [];
  // The key is decoded like a parameter, which never throws.
  const fields = new URLSearchParams(`key=${key.replaceAll("+", "%2B")}&${query}`);
  const text = (/** @type {string} */ name) => fields.get(name) || undefined;
  const number = (/** @type {string} */ name) => (/^\d{1,15}$/.test(text(name) ?? "") ? Number(text(name)) : undefined);
  const parameters = [...TEXTS.map((name) => [name, text(name)]), ...NUMBERS.map((name) => [name, number(name)])];
  parsed = { hash: location.hash, route: { page, key: text("key") ?? "", ...Object.fromEntries(parameters) } };
  return parsed.route;
}

/** Draws its component again whenever the place changes. */
export function useNavigation() {
  const [, setHash] = useState(location.hash);
  useLayoutEffect(() => {
    onNavigation = () => setHash(location.hash);
    addEventListener("hashchange", onNavigation);
    return () => removeEventListener("hashchange", onNavigation);
  }, []);
}

/** @param {Route} to */
export function address({ page, key, ...query }) {
  return `#/${page}${key && `/${encodeURIComponent(key)}`}${queryText(query)}`;
}

/**
 * The present place with some changes.
 * @param {Partial<Route>} changes
 */
export function link(changes) {
  return address({ ...route(), ...changes });
}

/**
 * Goes to the present place with some changes. With `replace`, Back skips the place that is left.
 * @param {Partial<Route>} changes
 */
export function go(changes, { replace = false } = {}) {
  if (replace) history.replaceState(null, "", link(changes));
  else history.pushState(null, "", link(changes));
  onNavigation();
}

/**
 * The changes that select a state, or the overview.
 * @param {string} [state]
 * @param {number} [visit]
 * @returns {Partial<Route>}
 */
export function selection(state, visit) {
  const dropped = ["view", "against", "tab", "find", "status", "ended", "caught", "sort"];
  return { ...Object.fromEntries(dropped.map((name) => [name, undefined])), state, visit };
}

/**
 * @param {string} [state]
 * @param {number} [visit]
 */
export function linkTo(state, visit) {
  return link(selection(state, visit));
}

/**
 * An instance's path without item keys, generations and worker numbers.
 * @param {string} path
 */
export function template(path) {
  return path.replace(/[#~][^.]*/g, "").replace(/\$worker-\d+/g, "$worker");
}

/**
 * The innermost map item that a path lies in.
 * @param {string | undefined} path
 */
export function itemOf(path) {
  return /^.*#[^.]*/.exec(path ?? "")?.[0];
}

/**
 * The path of a chart's state as seen from the selected one: inside the same items, where it can be.
 * @param {string} path
 */
export function instanceOf(path) {
  for (let item = itemOf(route().state); item; item = itemOf(item.replace(/#[^.]*$/, ""))) {
    if (path.startsWith(`${template(item)}.`)) return item + path.slice(template(item).length);
  }
  return path;
}
