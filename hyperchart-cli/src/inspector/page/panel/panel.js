// The panel beside the graph: the run's overview, or the state that is selected.

/** @import { Session } from "../session.js" */
/** @import { Part, VisitRow } from "../types.js" */
import { coalesced } from "../base/api.js";
import { h, render, renderEach } from "../base/dom.js";
import { count, date, duration, live, number, prose, spending } from "../base/format.js";
import { icon } from "../base/icons.js";
import { route, selects } from "../base/route.js";
import { section, statusIcon } from "../base/widgets.js";
import { visitName } from "../history/timeline.js";
import { attention } from "./attention.js";
import { stateView } from "./state.js";
import { value } from "./value.js";

/**
 * @param {Session} session
 * @returns {Part}
 */
function overview(session) {
  const [urgent, rows, more, details] = [attention(session), h("div", "card"), h("p", "doc"), h("div", "sections")];
  const args = h("div");
  const fetchArgs = async () => {
    const given = await session.get("args");
    render(args, true, () => Object.keys(given).length > 0 && section("Arguments", value(given)));
  };
  const showArgs = coalesced(fetchArgs, (problem) => render(args, problem, () => h("p", "problem", problem)));
  let first = "";
  const underWay = section("Under way", rows, more);
  const row = (/** @type {VisitRow} */ visit) =>
    h(
      "a",
      { class: "row tall", ...selects(visit.state, visit.visit) },
      statusIcon(visit.status),
      h("div", "grow", visitName(visit), h("div", "doc activity")),
      h(
        "span",
        "amount",
        session.isLive && visit.status !== "stopped"
          ? live("since", visit.startedAt)
          : duration(session.run.time - visit.startedAt),
      ),
    );
  const update = () => {
    const { run } = session;
    urgent.update();
    const pending = run.pending.filter((visit) => session.isPast || visit.status !== "asking");
    underWay.hidden = pending.length === 0;
    renderEach(rows, pending, row, (visit) => [visit, session.isLive || run.time]);
    rows.querySelectorAll(".activity").forEach((element, at) => {
      element.textContent = run.agents.find((agent) => agent.visit === pending[at].visit)?.activity ?? "";
    });
    more.textContent =
      run.pendingCount > run.pending.length ? `and ${number(run.pendingCount - run.pending.length)} more` : "";
    // The arguments are the first fact, and may be large.
    if (first !== `${run.history[0]?.[0]}`) showArgs();
    first = `${run.history[0]?.[0]}`;
    render(details, [run.startedAt, run.workDir, run.usage, run.chartVersion], () => {
      const facts = [
        ["started", date(run.startedAt)],
        ["works in", run.workDir],
        ["spent", spending(run.usage).join(" · ")],
      ];
      const pairs = facts.filter(([, fact]) => fact).map(([name, fact]) => [h("dt", {}, name), h("dd", {}, fact)]);
      return section("About this run", session.chart.doc && prose(session.chart.doc), h("dl", "pairs", pairs));
    });
  };
  return { element: h("div", "view sections", urgent.element, underWay, args, details), update };
}

/**
 * Keeps a question or a failure in sight while the person looks at something else.
 * @param {Session} session
 */
function reminder({ run, isPast }) {
  const status = run.gateCount > 0 ? "asking" : run.failure && !isPast ? "failed" : undefined;
  if (!status) return undefined;
  const asks =
    run.gateCount > 1 ? `${count(run.gateCount, "question")} are waiting for you` : "A question is waiting for you";
  const [words, verb] = status === "asking" ? [asks, "Answer"] : ["The run has failed", "See why"];
  return h(
    "a",
    { class: "reminder", "data-status": status, ...selects(undefined) },
    icon(status),
    h("span", "grow", words),
    verb,
    icon("right"),
  );
}

/**
 * @param {Session} session
 * @returns {Part}
 */
export function panel(session) {
  // The overview is only ever hidden, so that a half-written answer survives a look around.
  const [home, banner, chosen] = [overview(session), h("div", "banner"), h("div", "chosen")];
  const element = h("div", "panel", banner, home.element, chosen);
  /** @type {Part | undefined} */
  let view;
  const update = () => {
    const { state, visit } = route();
    home.element.hidden = Boolean(state);
    home.update();
    render(
      banner,
      state && [session.run.gateCount, session.run.failure, session.isPast],
      () => state && reminder(session),
    );
    render(chosen, [state, visit, session.run.chartVersion], () => {
      element.scrollTop = 0;
      view = state ? stateView(session, state, visit) : undefined;
      if (view && matchMedia("(max-width: 860px)").matches) element.scrollIntoView();
      return view?.element;
    });
    view?.update();
  };
  return { element, update };
}
