// One state of a run, in tabs that suit its kind.

/** @import { Session } from "../session.js" */
/** @import { ChartState, Part } from "../types.js" */
import { coalesced } from "../base/api.js";
import { h, render } from "../base/dom.js";
import { itemOf } from "../base/route.js";
import { blank, sentence, tabs } from "../base/widgets.js";
import { visitList } from "../history/timeline.js";
import { definition, stateHeading } from "./definition.js";
import { item, items, mailboxes } from "./members.js";
import { visitView } from "./visit.js";

/**
 * A state's latest visit, whichever that is by now.
 * @param {Session} session
 * @param {ChartState} state
 * @param {string} path
 * @returns {Part}
 */
function latestVisit(session, state, path) {
  const element = h("div");
  /** @type {Part | undefined} */
  let view;
  let shown = 0;
  const find = async () => {
    const query = { state: state.path, item: itemOf(path), at: session.at };
    const { total } = await session.get("visits", { ...query, limit: 0 });
    const latest = total && (await session.get("visits", { ...query, offset: total - 1, limit: 1 })).rows[0]?.visit;
    // A message that is being written stays with the visit that it was meant for.
    if (!element.querySelector("textarea")?.value) shown = latest;
    render(element, shown, () => {
      view = shown ? visitView(session, shown) : undefined;
      return (
        view?.element ?? h("div", "sections", h("p", "caution quiet", "The run has not been here."), definition(state))
      );
    });
    view?.update();
  };
  return {
    element,
    update: coalesced(find, (problem) => render(element, problem, () => h("p", "problem", sentence(problem)))),
  };
}

/**
 * @param {Session} session
 * @param {string} path
 * @param {number | undefined} visit
 * @returns {Record<string, () => Part>}
 */
function pages(session, path, visit) {
  const state = session.state(path);
  const still = (/** @type {HTMLElement} */ element) => ({ element, update() {} });
  if (!state)
    return {
      Visit: () => (visit ? visitView(session, visit) : still(blank("cancelled", "The chart has no such state"))),
    };
  const Definition = () => still(definition(state));
  const Visits = () => visitList(session, { state: state.path, item: itemOf(path) });
  if (["agent", "script", "user", "fn"].includes(state.kind)) {
    const Visit = () => (visit ? visitView(session, visit) : latestVisit(session, state, path));
    const isOneOfMany = !visit && path.includes("$worker.");
    const isInWholeMap =
      !visit && session.chart.states.some((map) => map.kind === "map" && path.startsWith(`${map.path}.`));
    return isOneOfMany || isInWholeMap ? { Visits, Definition } : { Visit, "All visits": Visits, Definition };
  }
  if (state.kind === "map") {
    return itemOf(path) === path
      ? { Item: () => item(session, state, path) }
      : { Items: () => items(session, state, path), Visits, Definition };
  }
  if (state.kind === "actor") return { Mailbox: () => mailboxes(session, state), Visits, Definition };
  return state.header ? { Visits, Definition } : { Definition };
}

/**
 * @param {Session} session
 * @param {string} path
 * @param {number | undefined} visit
 * @returns {Part}
 */
export function stateView(session, path, visit) {
  const [makers, body] = [pages(session, path, visit), h("div", { class: "tab-body", role: "tabpanel" })];
  /** @type {Record<string, Part>} */
  const made = {};
  /** @type {Part} */
  let shown;
  const bar = tabs(Object.keys(makers), (name) => {
    shown = made[name] ??= makers[name]();
    body.replaceChildren(shown.element);
    if (body.isConnected) shown.update();
  });
  bar.hidden = Object.keys(makers).length === 1;
  return {
    element: h("div", "view", stateHeading(session.state(path), path), bar, body),
    update: () => shown.update(),
  };
}
