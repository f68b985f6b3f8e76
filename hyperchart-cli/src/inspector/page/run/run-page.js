// One branch of a run: its graph, what needs the person, its changes and its history.

/** @import { Drawing, RunSnapshot } from "../api.js" */
/** @import { Children } from "../base/ui.js" */
import { get, url, useReading } from "../base/api.js";
import { Elapsed, spending } from "../base/format.js";
import { Icon } from "../base/icons.js";
import { go, itemOf, link, linkTo, route, selection } from "../base/route.js";
import { html, useEffect, useMemo, useRef, useState } from "../base/ui.js";
import { Blank, Chip, Select, runStatus } from "../base/widgets.js";
import { Graph } from "../graph/graph.js";
import { Dock } from "../history/dock.js";
import { Masthead, Trouble, useTitle } from "../home/masthead.js";
import { ChangesView, GateReview } from "./changes-view.js";
import { Controls } from "./controls.js";
import { CostsView } from "./costs-view.js";
import { Panel } from "./panel.js";
import { Session, SessionContext, useSession } from "./session.js";

/** How often a run is asked for its news, in milliseconds. */
const PAUSE = 250;
const HIDDEN_PAUSE = 2000;

/**
 * The snapshot that the URL names, kept up to date. The last one stays until another has come.
 * @param {string} path
 */
function useRun(path) {
  const { at, state, visit, folded } = route();
  // A link with a record in it and no branch was made when the run had only `main`.
  const branch = route().branch ?? ((at ?? visit) === undefined ? undefined : "main");
  const query = { branch, at, item: itemOf(state) };
  const subject = url(path, { ...query, folded });
  const [shown, setShown] = useState(/** @type {{ run: RunSnapshot, chart: Drawing } | undefined} */ (undefined));
  const [refreshes, setRefreshes] = useState(0);
  const known = useRef({ subject: "", version: 0, drawing: "", chart: /** @type {Drawing | undefined} */ (undefined) });

  const read = async (/** @type {AbortSignal} */ signal) => {
    const began = performance.now();
    const last = known.current;
    /** @type {RunSnapshot | undefined} */
    const run = await get(url(path, { ...query, unless: last.subject === subject ? last.version : undefined }), signal);
    if (run) {
      const drawing = `${run.chartVersion} ${folded}`;
      const chart = last.drawing === drawing ? last.chart : await get(url(`${path}/chart`, { branch: run.branch, folded }), signal);
      if (signal.aborted) return undefined;
      known.current = { subject, version: run.version, drawing, chart };
      setShown({ run, chart });
      // The URL names its branch, so that it means the same when another has been run.
      if (!route().branch) go({ branch: run.branch }, { replace: true });
    }
    // A run that is costly to show is shown less often, and so leaves its runner the processor.
    return document.hidden ? HIDDEN_PAUSE : Math.min(HIDDEN_PAUSE, Math.max(PAUSE, 3 * (performance.now() - began)));
  };
  const error = useReading(subject, refreshes, read, true);
  return { shown, error, refresh: () => setRefreshes((count) => count + 1) };
}

function Heading() {
  const { run, isPast } = useSession();
  const { status, word } = runStatus(run);
  useTitle(`${word} · ${run.chartId}`);
  const picker = html`<label class="branch-picker">
    <${Icon} name="branch" />
    <${Select}
      label="Branch"
      options=${run.branches.map((name) => [name, name])}
      value=${route().branch}
      choose=${(/** @type {string} */ branch) => go({ branch, at: undefined, visit: undefined, against: undefined })}
    />
  </label>`;
  return html`<div class="title">
    <h1><a href=${linkTo()}>${run.chartId}</a></h1>
    ${isPast ? html`<span class="chip earlier"><${Icon} name="rewind" />At fact ${run.at}</span>` : html`<${Chip} status=${status} word=${word} />`}
    ${run.branches.length > 1 && picker}
    <code class="run-id">${run.runId}</code>
  </div>`;
}

function Toolbar() {
  const { run } = useSession();
  const current = route().view === "review" ? "changes" : route().view;
  const tab = (/** @type {string} */ name, /** @type {string | undefined} */ view) =>
    html`<a href=${link({ ...selection(), view })} aria-current=${view === current ? "page" : undefined}>${name}</a>`;
  return html`<div class="run-toolbar">
    <nav class="tabs" aria-label="Views">
      ${tab("Overview", undefined)}${run.hasSource && tab("Changes", "changes")}${tab("Time and cost", "costs")}
    </nav>
    <div class="amounts">
      <span title="The time that it has worked, without waits and pauses"><${Elapsed} millis=${run.workedMs} grows=${run.isWorking} /></span>
      ${spending(run.usage).map((amount) => html`<span>${amount}</span>`)}
    </div>
    <${Controls} />
  </div>`;
}

function Workspace() {
  const { run, chart } = useSession();
  const { view, visit } = route();
  if (view === "changes") return html`<${ChangesView} key=${run.branch} />`;
  if (view === "review" && visit) return html`<${GateReview} key="${run.branch} ${visit}" visit=${visit} />`;
  if (view === "costs") return html`<${CostsView} key=${run.branch} />`;
  return html`<main class="workspace">
    <${Graph} chart=${chart} run=${run} />
    <div class="side"><${Panel} /><${Dock} /></div>
  </main>`;
}

/** Esc goes back to the overview, unless it means something else where the focus is. */
export function useEscapeToOverview() {
  useEffect(() => {
    const escape = (/** @type {KeyboardEvent} */ event) => {
      const isTyping = event.target instanceof Element && event.target.closest("dialog, textarea, select, input:not([type=range])");
      if (event.key === "Escape" && !event.defaultPrevented && !isTyping && route().state) go(selection());
    };
    addEventListener("keydown", escape);
    return () => removeEventListener("keydown", escape);
  }, []);
}

/** @param {{ name: string }} props */
export function RunPage({ name }) {
  const path = `runs/${encodeURIComponent(name)}`;
  const { shown, error, refresh } = useRun(path);
  const [dialog, showDialog] = useState(/** @type {Children} */ (null));
  const session = useMemo(() => shown && new Session(path, shown.run, shown.chart, { refresh, showDialog }), [shown]);
  useEscapeToOverview();

  // What is gone must not keep its buttons.
  if (!session || error?.status === 404) {
    const way =
      route().at === undefined
        ? html`<a href="#/">All runs</a>`
        : html`<a href=${link({ at: undefined, visit: undefined })}>Go to the latest fact</a>`;
    return html`<div class="screen">
      <${Masthead}><div class="title"><h1>${name}</h1></div><//>
      ${error
        ? html`<${Blank} symbol="failed" title="This run cannot be shown" error=${error}>${way}<//>`
        : html`<${Blank} symbol="running" title="Reading the run" />`}
    </div>`;
  }
  return html`<${SessionContext.Provider} value=${session}>
    <div class="screen">
      <${Masthead}><${Heading} /><//>
      <${Toolbar} />
      <${Workspace} />
      <${Trouble} error=${error} />
    </div>
    ${dialog}
  <//>`;
}
