// One branch of a run: its graph, what needs the person, and its history.

/** @import { Part, Route, Screen, Snapshot } from "./types.js" */
import { runButtons } from "./actions.js";
import { call, coalesced, listen, url } from "./base/api.js";
import { h, render } from "./base/dom.js";
import { duration, live, spending } from "./base/format.js";
import { icon } from "./base/icons.js";
import { go, itemOf, leadsTo, route, selects, template } from "./base/route.js";
import { blank, runChip, sentence } from "./base/widgets.js";
import { graph } from "./graph/graph.js";
import { dock } from "./history/dock.js";
import { masthead } from "./masthead.js";
import { panel } from "./panel/panel.js";
import { Session } from "./session.js";

/** @param {Snapshot} run */
function branchPicker(run) {
  const options = run.branches.map((name) => h("option", { value: name, selected: name === run.branch }, name));
  const select = h("select", { "aria-label": "Branch" }, options);
  select.addEventListener("change", () =>
    go({ branch: run.branches[select.selectedIndex], at: undefined, visit: undefined }),
  );
  return h("label", "branch-picker", icon("branch"), select);
}

/** @param {Session} session */
function heading(session) {
  const [title, amounts, buttons] = [h("div", "title"), h("div", "amounts"), h("div", "buttons")];
  const update = () => {
    const { run, isLive, isPast } = session;
    const asks = run.gateCount > 0;
    document.title = `${asks ? "Needs you" : sentence(run.state)} · ${run.chartId} · Hyperchart`;
    render(title, [run.state, asks, run.branches, session.at], () => [
      h("h1", {}, h("a", selects(undefined), run.chartId)),
      isPast ? h("span", "chip earlier", icon("rewind"), `At fact ${run.at}`) : runChip(run.state, asks),
      run.branches.length > 1 && branchPicker(run),
      h("code", "run-id", run.runId),
    ]);
    render(amounts, [isLive || run.time, run.usage], () =>
      [isLive ? live("since", run.startedAt) : duration(run.time - run.startedAt), ...spending(run.usage)].map(
        (amount) => h("span", {}, amount),
      ),
    );
    render(buttons, [run.state, run.locked, run.canRetry, isPast], () => runButtons(session));
  };
  return { title, tools: [amounts, buttons], update };
}

/**
 * The graph, which is drawn again only if the chart is edited.
 * @param {Session} session
 * @returns {Part}
 */
function picture(session) {
  const element = h("div", "picture");
  /** @type {ReturnType<typeof graph>} */
  let drawing;
  const update = () => {
    render(element, session.run.chartVersion, () => (drawing = graph(session.chart)).element);
    drawing.paint(session.run, itemOf(route().state));
    drawing.select(template(route().state ?? ""));
  };
  return { element, update };
}

/**
 * @param {Route} opened
 * @returns {Screen}
 */
export function runPage({ key, branch }) {
  const path = `runs/${encodeURIComponent(key)}`;
  const [trouble, main] = [
    h("div", { class: "trouble", role: "alert" }),
    h("main", "workspace", blank("running", "Reading the run")),
  ];
  const element = h("div", "screen", masthead(h("div", "title", h("h1", {}, key))), trouble, main);
  /** @type {{ session: Session, parts: { update(): void }[] } | undefined} */
  let shown;
  /** @type {Snapshot} */
  let latest;
  let [watching, hangUp, isClosed] = ["", () => {}, false];

  const onFault = (/** @type {string} */ problem) => {
    const way =
      route().at !== undefined && h("a", leadsTo({ at: undefined, visit: undefined }), "Go to the latest fact");
    if (shown) render(trouble, problem, () => [icon("failed"), sentence(problem), way]);
    else
      main.replaceChildren(
        blank(
          "failed",
          "This run cannot be shown",
          sentence(problem),
          h("br"),
          way || h("a", { href: "#/" }, "All runs"),
        ),
      );
  };

  const build = (/** @type {Session} */ session) => {
    const [top, ...parts] = /** @type {const} */ ([heading(session), picture(session), panel(session), dock(session)]);
    element.firstElementChild?.replaceWith(masthead(top.title, top.tools));
    main.replaceChildren(parts[0].element, h("div", "side", parts[1].element, parts[2].element));
    return { session, parts: [top, ...parts] };
  };

  const show = coalesced(async () => {
    const run = latest;
    const isKnown = shown?.session.run.chartVersion === run.chartVersion;
    const chart = isKnown ? shown?.session.chart : await call(url(`${path}/chart`, { branch: run.branch }));
    if (isClosed) return;
    shown ??= build(new Session(key, run, chart));
    Object.assign(shown.session, { run, chart });
    render(trouble, undefined, () => undefined);
    shown.parts.forEach((part) => part.update());
  }, onFault);

  const escape = (/** @type {KeyboardEvent} */ event) => {
    const isElsewhere =
      event.target instanceof Element && event.target.closest("dialog, textarea, select, input:not([type=range])");
    if (event.key === "Escape" && !isElsewhere && route().state) go({ state: undefined, visit: undefined });
  };
  addEventListener("keydown", escape);

  return {
    element,
    navigate({ at, state }) {
      shown?.parts.forEach((part) => part.update());
      const look = { at, item: itemOf(state) };
      if (JSON.stringify(look) === watching) return;
      watching = JSON.stringify(look);
      hangUp();
      const address = url(`${path}/events`, { branch: shown?.session.run.branch ?? branch, ...look });
      hangUp = listen(address, (run) => ((latest = run), show()), onFault);
    },
    close() {
      isClosed = true;
      hangUp();
      removeEventListener("keydown", escape);
    },
  };
}
