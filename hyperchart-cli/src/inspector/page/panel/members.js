// What a container holds in a run: a map's items, and an actor's messages.

/** @import { Session } from "../session.js" */
/** @import { ChartState, Item, Message, Part, Status } from "../types.js" */
import { h, render } from "../base/dom.js";
import { count, number, readable } from "../base/format.js";
import { pagedList } from "../base/list.js";
import { itemOf, selects } from "../base/route.js";
import { STATUS_WORDS, blank, chip, section, sentence, statusIcon } from "../base/widgets.js";
import { ITEM_STATUSES } from "../graph/graph.js";
import { visitList } from "../history/timeline.js";
import { value } from "./value.js";

/**
 * @param {Session} session
 * @param {ChartState} map
 * @param {string} path
 * @returns {Part}
 */
export function items(session, map, path) {
  /** @type {Status | undefined} */
  let status;
  const [filters, search] = [
    h("div", "filters"),
    h("input", { type: "search", placeholder: "Find an item", "aria-label": "Find an item" }),
  ];
  const row = (/** @type {Item} */ item) =>
    h(
      "a",
      { class: "row item-row", ...selects(item.path) },
      statusIcon(item.status),
      item.key !== item.label && h("code", "doc item-key", item.key),
      h("span", "grow", item.label),
      h("code", "doc", item.state?.slice(map.path.length + 1)),
    );
  const list = pagedList({
    label: "Items",
    empty: "No items.",
    load: (range) =>
      session.get("items", {
        ...range,
        state: map.path,
        item: itemOf(path),
        at: session.at,
        status,
        search: search.value || undefined,
      }),
    row,
  });
  const update = () => {
    const counts = session.live(map.id)?.items ?? {};
    const present = ITEM_STATUSES.filter((one) => counts[one] || one === status);
    const filter = (/** @type {Status} */ one) => {
      const click = () => ((status = status === one ? undefined : one), update());
      return h(
        "button",
        { type: "button", class: "filter", click },
        statusIcon(one),
        h("strong"),
        STATUS_WORDS[one].toLowerCase(),
      );
    };
    render(filters, present, () => present.map(filter));
    filters.querySelectorAll("button").forEach((element, at) => {
      element.ariaPressed = `${present[at] === status}`;
      element.querySelector("strong")?.replaceChildren(number(counts[present[at]] ?? 0));
    });
    list.refresh();
  };
  search.addEventListener("input", update);
  return { element: h("div", "filling", h("div", "toolbar", filters, search), list.element), update };
}

/**
 * One item: its content, and the visits in it.
 * @param {Session} session
 * @param {ChartState} map
 * @param {string} path
 * @returns {Part}
 */
export function item(session, map, path) {
  const [content, visits] = [h("div"), visitList(session, { state: map.path, item: path })];
  const update = () => {
    visits.update();
    session.get("items", { state: map.path, item: path, at: session.at }).then(
      ({ rows: [found] }) =>
        render(content, found, () =>
          found
            ? h("div", "sections", h("div", {}, chip(found.status)), section("Content", value(found.value)))
            : blank("cancelled", "The map has no such item"),
        ),
      (error) => render(content, error.message, () => h("p", "problem", sentence(error.message))),
    );
  };
  return { element: h("div", "filling", content, visits.element), update };
}

/** @type {Record<string, Status>} */
const ACTOR_STATUSES = { idle: "waiting", busy: "running", draining: "running", closing: "running", stopped: "done" };

/**
 * @param {Session} session
 * @param {ChartState} actor
 * @returns {Part}
 */
export function mailboxes(session, actor) {
  const element = h("div", "sections");
  const letter = (/** @type {Status} */ status) => (/** @type {Message} */ message) =>
    h(
      "div",
      "row",
      statusIcon(status),
      h("code", "event", message.name),
      h("code", { class: "grow", title: message.content }, message.content),
      message.state && h("a", selects(message.state), h("code", {}, message.state.split(".").at(-1))),
    );
  const update = () => {
    const actors = session.live(actor.id)?.actors ?? [];
    const one = (/** @type {(typeof actors)[0]} */ { path, status, queued, mailbox, inHand }) =>
      h(
        "section",
        "stack",
        h(
          "div",
          "toolbar",
          h("code", {}, readable(path)),
          chip(ACTOR_STATUSES[status], sentence(status)),
          h("span", "doc", `${count(queued, "message")} in the mailbox`),
        ),
        inHand.length + mailbox.length > 0 &&
          h("div", "card", inHand.map(letter("running")), mailbox.map(letter("waiting"))),
        queued > mailbox.length && h("p", "doc", `and ${number(queued - mailbox.length)} more`),
      );
    render(element, actors, () =>
      actors.length > 0 ? actors.map(one) : blank("actor", "This actor has not been created"),
    );
  };
  return { element, update };
}
