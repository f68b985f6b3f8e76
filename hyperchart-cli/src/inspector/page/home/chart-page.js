// A chart with no run: its graph, its arguments, agents and contracts, and the form that starts a run.

/** @import { ChartOnItsOwn, DrawnState, Resumed } from "../api.js" */
import { post, url, useFetch } from "../base/api.js";
import { Form, Labelled, Submit, useAction } from "../base/forms.js";
import { Icon } from "../base/icons.js";
import { address, linkTo, route, template } from "../base/route.js";
import { useDraft } from "../base/storage.js";
import { showNotes } from "../base/toasts.js";
import { html, useState } from "../base/ui.js";
import { Blank, Checkbox, Disclosure, Pairs, Problem, Section, typed, useFill } from "../base/widgets.js";
import { Fields, shapeOf } from "../content/form.js";
import { Doc } from "../content/markdown.js";
import { Type } from "../content/type.js";
import { Graph } from "../graph/graph.js";
import { Definition, StateHeading } from "../run/definition.js";
import { useEscapeToOverview } from "../run/run-page.js";
import { Masthead, useTitle } from "./masthead.js";

/** @param {{ path: string, chart: ChartOnItsOwn }} props */
function StartForm({ path, chart: { form, states } }) {
  const action = useAction();
  const [draft, setDraft] = useDraft(`start ${path} ${shapeOf(form)}`, form.initial);
  const [ownCheckout, setOwnCheckout] = useState(false);
  const [budget, setBudget] = useState("");
  const [agent, setAgent] = useState("");
  const [model, setModel] = useState("");
  const submit = async () => {
    const options = { budgetUsd: budget ? Number(budget) : undefined, agent: agent.trim() || undefined, model: model.trim() || undefined };
    /** @type {Resumed} */
    const started = await post(`${path}/run`, { draft, ownCheckout, ...options });
    showNotes(started);
    location.hash = address({ page: "runs", key: started.runId, branch: "main" });
  };
  return html`<${Form} kind="card start-form" action=${action} submit=${submit}>
    <${Fields} input=${form} label="Arguments" draft=${draft} set=${setDraft} wrong=${action.error?.refusal.path} />
    <${Disclosure} kind="more-options" summary="Options">
      <${Checkbox} label="Work in a checkout of its own, and leave my files alone" checked=${ownCheckout} set=${setOwnCheckout} />
      ${states.some(({ kind }) => kind === "agent") &&
      html`<${Labelled} name="Agent client" optional>
          <input class="number" placeholder="claude, codex, pi…" spellcheck=${false} value=${agent} onInput=${typed(setAgent)} />
        <//>
        <${Labelled} name="Model" optional><input class="number" spellcheck=${false} value=${model} onInput=${typed(setModel)} /><//>
        <${Labelled} name="Budget for agents, in dollars" optional>
          <input type="number" class="number" step="any" min="0.0001" value=${budget} onInput=${typed(setBudget)} />
        <//>`}
    <//>
    <div class="buttons"><${Submit}><${Icon} name="play" />Start a run<//></div>
    <${Problem} error=${action.error} />
  <//>`;
}

/** @param {{ path: string, chart: ChartOnItsOwn }} props */
function Overview({ path, chart }) {
  const name = (/** @type {DrawnState} */ state) => html`<a href=${linkTo(state.path)}>${state.path}</a>`;
  const setup = (/** @type {DrawnState} */ { settings: { profile, client, model, thinking, tools } }) =>
    [profile ?? "default agent", client, model, thinking && `${thinking} thinking`, tools].filter(Boolean).join(" · ");
  const contract = (/** @type {DrawnState} */ { replyForm, artifacts }) => [
    replyForm && html`<${Type} input=${replyForm} />`,
    artifacts.map((file) => html`<span class="doc">leaves <code>${file.path}</code></span>`),
  ];
  const agents = chart.states.filter(({ kind }) => kind === "agent");
  const bound = chart.states.filter((state) => state.path && (state.replyForm ?? state.artifacts.length > 0));
  const signals = chart.signals.map((signal) => [signal.name, [signal.doc, signal.form && html`<${Type} input=${signal.form} />`]]);
  return html`<div class="view sections">
    <div><h2 class="view-title">${chart.id}</h2>${chart.doc && html`<${Doc} text=${chart.doc} />`}</div>
    ${chart.canStart && html`<${StartForm} path=${path} chart=${chart} />`}
    <${Definition} state=${{ ...chart.states[0], doc: undefined }} />
    ${agents.length > 0 && html`<${Section} title="Agents"><${Pairs} rows=${agents.map((state) => [name(state), setup(state)])} /><//>`}
    ${signals.length > 0 && html`<${Section} title="Signals"><${Pairs} kind="spaced" rows=${signals} /><//>`}
    ${bound.length > 0 && html`<${Section} title="Contracts"><${Pairs} kind="spaced" rows=${bound.map((state) => [name(state), contract(state)])} /><//>`}
  </div>`;
}

/** @param {{ name: string }} props */
export function ChartPage({ name }) {
  useTitle(name);
  useEscapeToOverview();
  const [fills, fillButton] = useFill("the panel");
  const path = `charts/${encodeURIComponent(name)}`;
  /** @type {{ data?: ChartOnItsOwn, error?: Error }} */
  const { data: chart, error } = useFetch(url(path, { folded: route().folded }), undefined, { keeps: true });

  const content = () => {
    if (error) return html`<${Blank} symbol="failed" title="This chart cannot be shown" error=${error} />`;
    if (!chart) return html`<${Blank} symbol="running" title="Loading the chart">One that has changed is built first.<//>`;
    const state = chart.states.find((one) => one.path && one.path === template(route().state ?? ""));
    return html`<${Graph} chart=${chart} />
      <div class="side">
        <div class="panel-frame ${fills}">
          <div class="panel" tabindex="-1">
            ${state
              ? html`<div class="view"><${StateHeading} state=${state} path=${state.path} /><${Definition} state=${state} /></div>`
              : html`<${Overview} path=${path} chart=${chart} />`}
          </div>
          <div class="panel-foot"><div class="reminder" />${fillButton}</div>
        </div>
      </div>`;
  };
  return html`<div class="screen">
    <${Masthead}><div class="title"><h1><a href=${linkTo()}>${name}</a></h1><span class="chip">Chart</span></div><//>
    <main class="workspace">${content()}</main>
  </div>`;
}
