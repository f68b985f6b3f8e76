// The panel beside the graph: the run's overview, or the state that is selected.

/** @import { JsonObject, VisitRow } from "../api.js" */
import { useFetch } from "../base/api.js";
import { Elapsed, count, date, money, number, readable, sentence, spending } from "../base/format.js";
import { Icon } from "../base/icons.js";
import { link, linkTo, route, selection } from "../base/route.js";
import { html, useLayoutEffect, useRef } from "../base/ui.js";
import { Pairs, Problem, Section, StatusIcon, useFill } from "../base/widgets.js";
import { Doc } from "../content/markdown.js";
import { Value } from "../content/value.js";
import { Ending } from "./ending.js";
import { StateLink, VisitName } from "./links.js";
import { Questions } from "./question.js";
import { useSession } from "./session.js";
import { Signals } from "./signals.js";
import { StateView } from "./state.js";

function UnderWay() {
  const session = useSession();
  const { run, isPast } = session;
  // Questions and waits have cards of their own.
  const pending = run.pending.filter(({ kind }) => isPast || (kind !== "user" && kind !== "wait"));
  if (pending.length === 0) return null;
  const activity = (/** @type {VisitRow} */ { visit, state, kind }) => {
    // An item's merge is done by the run's own worker.
    const checkout = kind === "merge" ? undefined : run.checkouts.findLast(({ owner }) => state.startsWith(`${owner}.`));
    if (checkout?.awaitsWorker) return checkout.whereabouts;
    return [checkout?.worker && `on ${checkout.worker}`, run.agents.find((agent) => agent.visit === visit)?.activity].filter(Boolean).join(" · ");
  };
  const row = (/** @type {VisitRow} */ visit) =>
    html`<a key=${visit.visit} class="row tall" href=${linkTo(visit.state, visit.visit)}>
      <${StatusIcon} status=${visit.status} />
      <div class="grow">
        <${VisitName} visit=${visit} />
        <div class="doc activity">${!isPast && activity(visit)}</div>
      </div>
      <span class="amount"><${Elapsed} millis=${visit.durationMs} grows=${session.isGoing(visit)} /></span>
    </a>`;
  return html`<${Section} title=${pending.every(({ status }) => status === "stopped") ? "Interrupted" : "Under way"}>
    <div class="card">${pending.map(row)}</div>
    ${run.pendingCount > run.pending.length && html`<p class="doc">and ${number(run.pendingCount - run.pending.length)} more</p>`}
  <//>`;
}

function Checkouts() {
  const { checkouts, merges } = useSession().run;
  const checkout = (/** @type {(typeof checkouts)[0]} */ { owner, whereabouts, hasChanges }) =>
    html`<div key=${owner} class="row tall">
      <${Icon} name="folder" />
      <div class="grow"><${StateLink} path=${owner} /><div class="doc activity" title=${whereabouts}>${whereabouts}</div></div>
      ${hasChanges && html`<a class="button small" href=${link({ ...selection(owner), view: "changes" })}>Changes</a>`}
    </div>`;
  const merge = (/** @type {(typeof merges)[0]} */ { state, invoke, into, ahead }) =>
    html`<div key=${invoke} class="row">
      <${Icon} name="merge" />
      <span class="grow"><${StateLink} path=${state} visit=${invoke} /> <span class="doc">into ${readable(into.owner) || "the run's directory"}</span></span>
      <span class="amount">${ahead === 0 ? "its turn" : `after ${count(ahead, "merge")}`}</span>
    </div>`;
  return html`
    ${merges.length > 0 && html`<${Section} title="Merge queue"><div class="card">${merges.map(merge)}</div><//>`}
    ${checkouts.length > 0 && html`<${Section} title="Checkouts"><div class="card">${checkouts.map(checkout)}</div><//>`}
  `;
}

function Arguments() {
  const session = useSession();
  // They may be large, and change only where a history is forked or rewound.
  const revision = session.run.history.map(([first]) => first).join();
  /** @type {{ data?: JsonObject, error?: Error }} */
  const { data: args = {}, error } = useFetch(session.url("args", { at: session.at }), revision, { keeps: true });
  if (!error && Object.keys(args).length === 0) return null;
  return html`<${Section} title="Arguments">${error ? html`<${Problem} error=${error} />` : html`<${Value} value=${args} />`}<//>`;
}

function Overview() {
  const { run, chart } = useSession();
  const facts = [
    ["key", run.key],
    ["started", date(run.startedAt)],
    ["works in", run.workDir],
    ["spent", spending(run.usage).join(" · ")],
    ["all branches", run.runUsage.costUsd !== run.usage.costUsd && money(run.runUsage.costUsd)],
  ];
  return html`<div class="view sections">
    <${Ending} />
    <${Questions} />
    ${run.warning &&
    html`<p class="caution"><strong>The chart has changed.</strong> ${sentence(run.warning)}. The timeline still has the whole history.</p>`}
    ${run.notifierProblem && html`<p class="caution">${sentence(run.notifierProblem)}</p>`}
    <${UnderWay} />
    <${Signals} />
    <${Checkouts} />
    <${Arguments} />
    <${Section} title="About this run">
      ${chart.doc && html`<${Doc} text=${chart.doc} />`}
      <${Pairs} rows=${facts.filter(([, fact]) => fact)} />
    <//>
  </div>`;
}

/** Keeps a question or a failure in sight while the person looks at something else. */
function Reminder() {
  const { run, isPast } = useSession();
  const others = run.gateCount - Number(run.gates.some(({ visit }) => visit === route().visit));
  const asks = run.needsAnswer && others > 0;
  if (!asks && (!run.failure || isPast)) return html`<div class="reminder" />`;
  const status = asks ? "asking" : "failed";
  const questions = others > 1 ? `${count(others, "question")} are waiting for you` : "A question is waiting for you";
  return html`<a class="reminder" data-status=${status} href=${linkTo()}>
    <${Icon} name=${status} /><span class="grow">${asks ? questions : "The run has failed"}</span>${asks ? "Answer" : "See why"}<${Icon} name="right" />
  </a>`;
}

export function Panel() {
  const { run } = useSession();
  const { state, visit, branch } = route();
  const [fills, fillButton] = useFill("the panel");
  const panel = useRef(/** @type {HTMLElement | null} */ (null));
  useLayoutEffect(() => {
    panel.current?.scrollTo(0, 0);
    if (state && matchMedia("(max-width: 860px)").matches) panel.current?.scrollIntoView();
  }, [state]);
  // Until the snapshot of another branch has come, the URL's visit is not one of those on the screen.
  const content = () => {
    if (branch !== undefined && branch !== run.branch) return null;
    return state ? html`<${StateView} key=${state} path=${state} visit=${visit} />` : html`<${Overview} key=${run.branch} />`;
  };
  return html`<div class="panel-frame ${fills}">
    <div class="panel" tabindex="-1" ref=${panel}>${content()}</div>
    <div class="panel-foot">${state ? html`<${Reminder} />` : html`<div class="reminder" />`}${fillButton}</div>
  </div>`;
}
