// The run's visits against the clock, and its facts in order.

/** @import { FactRow, VisitRow } from "../api.js" */
/** @import { Query } from "../base/api.js" */
import { Elapsed, clock, money, useGrowing } from "../base/format.js";
import { PagedList } from "../base/list.js";
import { link, linkTo, route } from "../base/route.js";
import { html } from "../base/ui.js";
import { StatusIcon } from "../base/widgets.js";
import { VisitName } from "../run/links.js";
import { useSession } from "../run/session.js";
import { positionOf } from "./scrubber.js";

/** @type {[value: string, name: string][]} */
export const ORDERS = [
  ["", "In order"],
  ["time", "Longest first"],
  ["cost", "Dearest first"],
];

/**
 * Visits, each with a bar that says when it ran.
 * @param {{ label: string, query: Query, follows?: boolean }} props
 */
export function VisitList({ label, query, follows }) {
  const session = useSession();
  const { timeline, isWorking, usage } = session.run;
  const span = Math.max(1, useGrowing(timeline.head, isWorking));
  const row = (/** @type {VisitRow} */ visit) => {
    const to = visit.to ?? (session.isPast ? timeline.at : span);
    const place = { "--from": `${visit.from / span}`, "--length": `${(to - visit.from) / span}` };
    return html`<a class="row visit-row" aria-current=${route().visit === visit.visit ? "true" : undefined} href=${linkTo(visit.state, visit.visit)}>
      <${StatusIcon} status=${visit.status} />
      <${VisitName} visit=${visit} />
      <code class="doc visit-event">${visit.event}</code>
      <span class="track"><span class="bar" data-status=${visit.status} style=${place} /></span>
      ${usage.costUsd > 0 && html`<span class="amount cost">${visit.costUsd > 0 && money(visit.costUsd)}</span>`}
      <span class="amount length"><${Elapsed} millis=${visit.durationMs} grows=${session.isGoing(visit)} /></span>
    </a>`;
  };
  return html`<${PagedList}
    ...${{ label, row, follows }}
    empty=${query.search ? "No step matches." : "No action has started."}
    address=${session.url("visits", { ...query, at: session.at })}
    revision=${session.revision}
  />`;
}

export function FactList() {
  const session = useSession();
  const { run, at } = session;
  const row = (/** @type {FactRow} */ { seq, time, text }) =>
    html`<a class="row ${seq > run.at ? "later" : ""}" aria-current=${at === seq ? "true" : undefined} href=${link({ at: seq })}>
      <code class="doc seq">${seq}</code><span class="amount">${clock(time)}</span><code class="grow" title=${text}>${text}</code>
    </a>`;
  return html`<${PagedList}
    label="Facts"
    empty="The log has no facts."
    address=${session.url("facts")}
    revision=${run.logLines}
    row=${row}
    follows
    reveal=${at && positionOf(run, at)}
  />`;
}
