// Where a branch's time and money went: by state, by item and by step.

/** @import { DrawnState, StateCost } from "../api.js" */
import { useFetch } from "../base/api.js";
import { Name, duration, money, number, tokens } from "../base/format.js";
import { go, linkTo, route } from "../base/route.js";
import { html } from "../base/ui.js";
import { Problem, Section, Select } from "../base/widgets.js";
import { ORDERS, VisitList } from "../history/timeline.js";
import { ItemList } from "./items.js";
import { useSession } from "./session.js";

/** @param {{ states: StateCost[], byCost: boolean }} props */
function States({ states, byCost }) {
  const amount = (/** @type {StateCost} */ state) => (byCost ? state.usage.costUsd : state.durationMs);
  const total = states.reduce((sum, state) => sum + amount(state), 0);
  const row = (/** @type {StateCost} */ state) => {
    const share = total && amount(state) / total;
    return html`<tr key=${state.state}>
      <th scope="row"><a class="state-link" href=${linkTo(state.state)}><${Name} text=${state.state} /></a></th>
      <td class="share-cell"><div><span class="meter"><span style=${{ width: `${share * 100}%` }} /></span>${Math.round(share * 100)}%</div></td>
      <td class="optional">${number(state.visits)}</td>
      <td>${state.waitedMs > 0 ? html`<span class="doc">waited ${duration(state.waitedMs)}</span>` : duration(state.durationMs)}</td>
      <td title=${tokens(state.usage)}>${state.usage.costUsd > 0 && money(state.usage.costUsd)}</td>
    </tr>`;
  };
  return html`<div class="card">
    <table class="costs" aria-label="By state">
      <thead><tr><th>State</th><th>Share</th><th class="optional">Visits</th><th>Time</th><th>Cost</th></tr></thead>
      <tbody>${states.toSorted((a, b) => amount(b) - amount(a)).map(row)}</tbody>
    </table>
  </div>`;
}

export function CostsView() {
  const session = useSession();
  const { run, chart } = session;
  const sort = route().sort === "cost" ? "cost" : "time";
  /** @type {{ data?: StateCost[], error?: Error }} */
  const { data: states = [], error } = useFetch(session.url("costs", { at: session.at }), session.revision, { every: run.isWorking ? 2000 : undefined });
  const figures = [
    ["Worked", duration(run.workedMs), "without waits and pauses"],
    ["Steps", number(run.visitCount), `${duration(states.reduce((sum, state) => sum + state.durationMs, 0))} together`],
    ["Cost", money(run.usage.costUsd), tokens(run.usage)],
    ["Cost of the whole run", money(run.runUsage.costUsd), "with other branches and rewound work"],
  ];
  const items = (/** @type {DrawnState} */ map) =>
    html`<${Section} key=${map.id} title="By item of ${map.path}"><div class="card ranking"><${ItemList} map=${map} query=${{ sort }} /></div><//>`;
  const order = html`<${Select} label="Order" options=${ORDERS.slice(1)} value=${sort} choose=${(/** @type {string} */ by) => go({ sort: by }, { replace: true })} />`;
  return html`<main class="scroller" tabindex="-1">
    <div class="home-page sections">
      <dl class="figures">${figures.map(([name, figure, note]) => html`<div class="card"><dt>${name}</dt><dd>${figure}</dd><dd class="doc">${note}</dd></div>`)}</dl>
      <${Section} title="By state" tools=${order}><${Problem} error=${error} /><${States} states=${states} byCost=${sort === "cost"} /><//>
      ${chart.states.filter((state) => state.hasItems && session.progress(state.id)).map(items)}
      <${Section} title="By step"><div class="card ranking"><${VisitList} label="Steps" query=${{ sort }} /></div><//>
    </div>
  </main>`;
}
