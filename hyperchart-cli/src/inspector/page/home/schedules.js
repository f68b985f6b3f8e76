// The project's schedules.

/** @import { LastTick, Schedule } from "../api.js" */
import { post, url, useFetch } from "../base/api.js";
import { Ago, date, sentence } from "../base/format.js";
import { isMeant, useAction } from "../base/forms.js";
import { address } from "../base/route.js";
import { html, useState } from "../base/ui.js";
import { Button, Problem } from "../base/widgets.js";

const PAUSE = 5000;

/** @param {LastTick} last */
function lastTick({ tick, outcome, runId, state, error }) {
  const words = sentence(state ?? outcome);
  return html`${runId ? html`<a href=${address({ page: "runs", key: runId })}>${words}</a>` : words}, <${Ago} time=${tick} />${error && `: ${error}`}`;
}

export function Schedules() {
  const [changes, setChanges] = useState(0);
  /** @type {Schedule[]} */
  const schedules = useFetch(url("schedules"), changes, { every: PAUSE }).data ?? [];
  const action = useAction();
  if (schedules.length === 0) return null;

  const row = (/** @type {Schedule} */ { name, chart, cron, tz, paused, nextTick, last }) => {
    const button = (/** @type {string} */ label, /** @type {string} */ verb, disabled = false) => {
      const act = () => post(`schedules/${encodeURIComponent(name)}/${verb}`, {}).finally(() => setChanges(changes + 1));
      return html`<${Button} ...${{ label, disabled }} kind="small" onClick=${(/** @type {MouseEvent} */ event) => isMeant(event) && action.run(act)} />`;
    };
    const next = nextTick ? `Next: ${date(nextTick)}` : "No tick is to come";
    return html`<div key=${name} class="run-row schedule-row">
      <span class="run-name"><strong>${name}</strong><code title=${chart}>${chart.split("/").at(-1)} · ${cron} · ${tz}</code></span>
      <span class="run-place"><div>${paused ? "Paused" : next}</div>${last && lastTick(last)}</span>
      <span class="buttons">${button("Run now", "run")}${button("Pause", "pause", paused)}${button("Resume", "resume", !paused)}</span>
    </div>`;
  };
  return html`<section class="group"><h2>Schedules</h2><div class="card">${schedules.map(row)}</div><${Problem} error=${action.error} /></section>`;
}
