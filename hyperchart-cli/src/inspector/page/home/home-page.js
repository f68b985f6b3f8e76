// The project's runs, those that wait for a person first, its schedules and its charts.

/** @import { ChartRow, RunRow } from "../api.js" */
import { url, useFetch } from "../base/api.js";
import { Ago, Name, count, money, number, readable } from "../base/format.js";
import { Icon } from "../base/icons.js";
import { address, go, route } from "../base/route.js";
import { html, useState } from "../base/ui.js";
import { Blank, Button, Checkbox, Chip, Search, runStatus } from "../base/widgets.js";
import { Masthead, Trouble, useTitle } from "./masthead.js";
import { Schedules } from "./schedules.js";

const PAGE = 30;
const PAUSE = 1000;

/** @type {[title: string, holds: (run: RunRow) => boolean][]} */
const GROUPS = [
  ["Waiting for you", (run) => run.needsAnswer],
  ["Running", (run) => ["running", "waiting"].includes(runStatus(run).status)],
  ["Earlier", () => true],
];

/**
 * What a run's row says.
 * @param {RunRow} run
 */
function wordsOf(run) {
  const more = run.needsAnswer && run.gates.length > 1 ? `and ${count(run.gates.length - 1, "more question")}` : "";
  return {
    status: runStatus(run).word,
    chart: run.chartId ?? "unknown chart",
    id: [run.runId, run.branch !== "main" && run.branch, run.key].filter(Boolean).join(" · "),
    place: run.place && run.state !== "complete" ? readable(run.place) : "",
    note: run.error ?? (run.stopCause === "died" ? "its runner died" : more),
  };
}

/** @param {RunRow} run */
function row(run) {
  const { chart, id, place, note } = wordsOf(run);
  return html`<a key=${run.runId} class="run-row" href=${address({ page: "runs", key: run.runId, branch: run.branch })}>
    <${Chip} ...${runStatus(run)} />
    <span class="run-name"><strong>${chart}</strong><code>${id}</code></span>
    <span class="run-place">${place && html`<code><${Name} text=${place} /></code>`}${note}</span>
    <span class="amount">${run.costUsd > 0 && money(run.costUsd)}</span>
    <span class="amount">${run.updatedAt > 0 && html`<${Ago} time=${run.updatedAt} />`}</span>
  </a>`;
}

/** @param {{ title: string, runs: RunRow[] }} props */
function Group({ title, runs }) {
  const [most, setMost] = useState(PAGE);
  if (runs.length === 0) return null;
  return html`<section class="group">
    <h2>${title}<span class="tally">${number(runs.length)}</span></h2>
    <div class="card">${runs.slice(0, most).map(row)}</div>
    ${runs.length > most && html`<${Button} label="Show more" onClick=${() => setMost(most + 3 * PAGE)} />`}
  </section>`;
}

function Charts() {
  /** @type {ChartRow[]} */
  const charts = useFetch(url("charts")).data ?? [];
  const card = (/** @type {ChartRow} */ { key, doc }) =>
    html`<a key=${key} class="card chart-card" href=${address({ page: "charts", key })}><strong><${Icon} name="chart" />${key}</strong>${doc}</a>`;
  const groups = Map.groupBy(charts, (chart) => (chart.isReadyMade ? "Ready-made charts" : "Charts"));
  return [...groups].map(([title, own]) => html`<section class="group"><h2>${title}</h2><div class="chart-cards">${own.map(card)}</div></section>`);
}

/** @param {{ runs: RunRow[] }} props */
function Runs({ runs }) {
  const { find = "", all } = route();
  const elsewhere = runs.filter((run) => !run.inProject).length;
  // With no run in this project, the others are all there is to show.
  const hasScopes = elsewhere > 0 && elsewhere < runs.length;
  const wanted = find.toLowerCase().split(/\s+/).filter(Boolean);
  const matches = (/** @type {RunRow} */ run) => wanted.every((word) => Object.values(wordsOf(run)).join(" ").toLowerCase().includes(word));
  const shown = runs.filter((run) => (run.inProject || all || !hasScopes) && matches(run));
  const groups = Map.groupBy(shown, (run) => GROUPS.find(([, holds]) => holds(run))?.[0]);
  const setAll = (/** @type {boolean} */ is) => go({ all: is ? "true" : undefined }, { replace: true });
  return html`
    <div class="home-title">
      <h1>Runs</h1>
      ${hasScopes && html`<${Checkbox} label="Other projects (${number(elsewhere)})" checked=${Boolean(all)} set=${setAll} />`}
      <${Search} label="Filter runs" value=${find} search=${(/** @type {string} */ text) => go({ find: text }, { replace: true })} />
    </div>
    ${runs.length === 0 && html`<${Blank} symbol="chart" title="No runs yet">Start one from a chart's page, or with <code>hyperchart run CHART</code>.<//>`}
    ${runs.length > 0 && shown.length === 0 && html`<${Blank} symbol="cancelled" title="No run matches" />`}
    ${GROUPS.map(([title]) => html`<${Group} key=${title} title=${title} runs=${groups.get(title) ?? []} />`)}
  `;
}

export function HomePage() {
  useTitle("");
  const { data: runs, error } = useFetch(url("runs"), undefined, { every: PAUSE });
  const waiting = error
    ? html`<${Blank} symbol="failed" title="The runs cannot be listed" error=${error} />`
    : html`<${Blank} symbol="running" title="Reading the runs" />`;
  return html`<div class="screen">
    <${Masthead} />
    <div class="scroller">
      <main class="home-page" tabindex="-1">${runs ? html`<${Runs} runs=${runs} />` : waiting}<${Schedules} /><${Charts} /></main>
    </div>
    ${runs && html`<${Trouble} error=${error} />`}
  </div>`;
}
