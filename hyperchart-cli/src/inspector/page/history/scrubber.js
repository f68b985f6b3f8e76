// Shows the run as it stood at any fact.

/** @import { RunSnapshot } from "../api.js" */
import { clock } from "../base/format.js";
import { go, route } from "../base/route.js";
import { html, useEffect, useRef, useState } from "../base/ui.js";
import { Button, typed } from "../base/widgets.js";
import { ForkDialog } from "../run/fork-dialog.js";
import { RewindDialog } from "../run/rewind-dialog.js";
import { useSession } from "../run/session.js";

/** While the handle is dragged, the run is fetched at most this often, in milliseconds. */
const PAUSE = 120;

/**
 * Where a record is in the branch's history, from 0. Numbers skip those of other branches.
 * @param {RunSnapshot} run
 * @param {number} seq
 */
export function positionOf({ history }, seq) {
  return history.reduce((before, [first, last]) => before + Math.max(0, Math.min(seq, last) - first + 1), -1);
}

/**
 * @param {RunSnapshot} run
 * @param {number} position
 */
function seqAt({ history }, position) {
  for (const [first, last] of history) {
    if (first + position <= last) return first + position;
    position -= last - first + 1;
  }
  return undefined;
}

export function Scrubber() {
  const { run, isPast } = useSession();
  const last = Math.max(0, positionOf(run, run.head));
  const [dragged, setDragged] = useState(/** @type {number | undefined} */ (undefined));
  const position = dragged ?? positionOf(run, route().at ?? run.head);

  const move = (/** @type {number} */ to) =>
    go({ at: to >= last ? undefined : seqAt(run, Math.max(0, to)) }, { replace: route().at !== undefined });
  const settle = useRef(() => {});
  settle.current = () => {
    move(position);
    setDragged(undefined);
  };
  useEffect(() => {
    const timer = dragged === undefined ? undefined : setTimeout(() => settle.current(), PAUSE);
    return () => clearTimeout(timer);
  }, [dragged === undefined]);

  const place = isPast ? `Fact ${run.at} of ${run.head}` : `Fact ${run.head}, the latest`;
  return html`<div class="scrubber">
    <${Button} label="Earlier fact" symbol="left" kind="bare" onClick=${() => move(position - 1)} />
    <input
      type="range"
      aria-label="Fact"
      aria-valuetext=${place}
      min="0"
      max=${last}
      value=${position}
      style=${{ "--filled": `${position / last || 0}` }}
      onInput=${typed((value) => setDragged(Number(value)))}
    />
    <${Button} label="Later fact" symbol="right" kind="bare" onClick=${() => move(position + 1)} />
    <span class="amount place">${place}</span>
  </div>`;
}

/** What can be done at an earlier fact. */
export function PastNote() {
  const { run, isPast, page } = useSession();
  if (!isPast) return null;
  const fork = () => page.showDialog(html`<${ForkDialog} at=${run.at} title="Fork after fact ${run.at}" />`);
  const rewind = () => page.showDialog(html`<${RewindDialog} to=${{ at: run.at, after: true }} />`);
  return html`<div class="past">
    <span class="amount">${clock(run.time)}</span><code class="grow" title=${run.fact}>${run.fact}</code>
    <${Button} label="Fork here" symbol="branch" kind="small" onClick=${fork} />
    <${Button} label="Rewind here" symbol="rewind" kind="small" onClick=${rewind} />
    <${Button} label="Back to now" kind="small primary" onClick=${() => go({ at: undefined })} />
  </div>`;
}
