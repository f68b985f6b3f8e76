// The run's visits against the clock, and its facts in order.

/** @import { Session } from "../session.js" */
/** @import { Fact, Part, Query, VisitRow } from "../types.js" */
import { h } from "../base/dom.js";
import { clock, duration, live, readable } from "../base/format.js";
import { pagedList } from "../base/list.js";
import { leadsTo, route, selects } from "../base/route.js";
import { statusIcon } from "../base/widgets.js";
import { positionOf } from "./scrubber.js";

/**
 * A visit's state, and then what tells it from others: its number, and its item or its container.
 * @param {VisitRow} visit
 */
export function visitName({ state, number, label }) {
  const names = state.split(".");
  const name = names.pop();
  const about = [number > 1 && `visit ${number}`, label ?? readable(names.join(".")).replace(/.*\$worker-/, "worker ")]
    .filter(Boolean)
    .join(" · ");
  return h(
    "span",
    { class: "visit-name", title: [readable(state), label].filter(Boolean).join("\n") },
    h("code", {}, name),
    h("span", "doc", about),
  );
}

/**
 * Visits, each with a bar that says when it ran.
 * @param {Session} session
 * @param {Query} query which visits; without a state, the whole timeline
 * @returns {Part}
 */
export function visitList(session, query = {}) {
  const isOpen = (/** @type {VisitRow} */ visit) =>
    session.isLive && (visit.status === "running" || visit.status === "asking");
  const row = (/** @type {VisitRow} */ visit) => {
    const end = visit.endedAt ?? (isOpen(visit) ? undefined : session.run.time);
    // The bar's place is worked out by CSS from the list's span, so rows need no redrawing as time passes.
    const bar = h("span", { class: "bar", "data-status": visit.status });
    bar.style.setProperty("--from", `${visit.from}`);
    bar.style.setProperty("--to", end === undefined ? "var(--span)" : `${visit.to ?? session.run.timeline.at}`);
    return h(
      "a",
      {
        class: "row visit-row",
        "aria-current": route().visit === visit.visit && "true",
        ...selects(visit.state, visit.visit),
      },
      statusIcon(visit.status),
      visitName(visit),
      h("code", "doc visit-event", visit.event),
      h("span", "track", bar),
      h("span", "amount", end === undefined ? live("since", visit.startedAt) : duration(end - visit.startedAt)),
    );
  };
  const list = pagedList({
    label: query.state ? "Visits" : "Timeline",
    empty: "No action has started.",
    load: (range) => session.get("visits", { ...query, ...range, at: session.at }),
    row,
    facts: (visit) => [route().visit === visit.visit, visit.endedAt ?? (isOpen(visit) || session.run.time)],
    follows: !query.state,
  });
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  let timer;
  const stretch = () => {
    const { run, isLive } = session;
    const since = isLive ? Math.min(Math.max(0, Date.now() - run.updatedAt), run.timeline.longestPause ?? Infinity) : 0;
    list.element.style.setProperty("--span", `${Math.max(1, run.timeline.head + since)}`);
    clearTimeout(timer);
    if (isLive) timer = setTimeout(() => list.element.isConnected && stretch(), 1000);
  };
  let revision = "";
  const update = () => {
    stretch();
    list.draw();
    if (revision !== session.revision) list.refresh();
    revision = session.revision;
  };
  return { element: list.element, update };
}

/**
 * @param {Session} session
 * @returns {Part}
 */
export function factList(session) {
  const row = (/** @type {Fact} */ fact) =>
    h(
      "a",
      {
        class: fact.seq > session.run.at ? "row later" : "row",
        "aria-current": session.at === fact.seq && "true",
        ...leadsTo({ at: fact.seq }),
      },
      h("code", "doc seq", fact.seq),
      h("span", "amount", clock(fact.time)),
      h("code", { class: "grow", title: fact.text }, fact.text),
    );
  const list = pagedList({
    label: "Facts",
    empty: "The log has no facts.",
    load: (range) => session.get("facts", range),
    row,
    facts: (fact) => [fact.seq > session.run.at, session.at === fact.seq],
    follows: true,
  });
  let [lines, at] = [0, 0];
  const update = () => {
    list.draw();
    if (lines !== session.run.logLines) list.refresh();
    if (at !== (session.at ?? 0)) list.reveal(positionOf(session.run, session.run.at));
    [lines, at] = [session.run.logLines, session.at ?? 0];
  };
  return { element: list.element, update };
}
