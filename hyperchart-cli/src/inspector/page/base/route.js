// Where the person is, as the URL's fragment: `#/runs/ID?branch=…&state=…&visit=…&at=…`.

/** @import { Route } from "../types.js" */
import { queryText } from "./api.js";

/** @returns {Route} */
export function route() {
  const [, page = "", key = "", query = ""] = /^#\/(runs|charts)\/([^?]+)\??(.*)$/.exec(location.hash) ?? [];
  // The key is decoded like a parameter, which never throws.
  const fields = new URLSearchParams(`key=${key.replaceAll("+", "%2B")}&${query}`);
  const text = (/** @type {string} */ name) => fields.get(name) || undefined;
  const number = (/** @type {string} */ name) => (/^\d{1,15}$/.test(text(name) ?? "") ? Number(text(name)) : undefined);
  return {
    page,
    key: text("key") ?? "",
    branch: text("branch"),
    at: number("at"),
    state: text("state"),
    visit: number("visit"),
  };
}

/** @param {Route} to */
export function address({ page, key, ...query }) {
  return `#/${page}/${encodeURIComponent(key)}${queryText(query)}`;
}

/**
 * The present place with some changes.
 * @param {Partial<Route>} changes
 */
export function link(changes) {
  return address({ ...route(), ...changes });
}

/**
 * @param {Partial<Route>} changes
 * @param {{ replace?: boolean }} how
 */
export function go(changes, { replace = false } = {}) {
  if (replace) location.replace(link(changes));
  else location.assign(link(changes));
}

/**
 * An anchor's attributes. A click changes only what is given, however the place has changed since it was built.
 * @param {Partial<Route>} changes
 */
export function leadsTo(changes) {
  const renew = (/** @type {Event & { currentTarget: Element }} */ event) =>
    event.currentTarget.setAttribute("href", link(changes));
  return { href: link(changes), click: renew, pointerenter: renew };
}

/**
 * @param {string | undefined} state
 * @param {number} [visit]
 */
export function selects(state, visit) {
  return leadsTo({ state, visit });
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
