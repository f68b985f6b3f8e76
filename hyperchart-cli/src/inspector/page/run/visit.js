// One visit: what came of it, what was said on the way, and what it was given.

/** @import { Json, VisitDetail, VisitEvent, VisitEventKind } from "../api.js" */
/** @import { Status } from "../base/types.js" */
import { useFetch } from "../base/api.js";
import { Elapsed, clock, count, date, spending } from "../base/format.js";
import { Icon } from "../base/icons.js";
import { linkTo } from "../base/route.js";
import { html, useRef } from "../base/ui.js";
import { Blank, Button, Chip, Section, StatusIcon } from "../base/widgets.js";
import { Text, Value } from "../content/value.js";
import { Artifact } from "../review/artifact.js";
import { NamedReview, Review } from "../review/review.js";
import { ForkDialog } from "./fork-dialog.js";
import { OUTPUT_PAUSE, Outputs } from "./output.js";
import { QuestionOf } from "./question.js";
import { RewindDialog } from "./rewind-dialog.js";
import { useSession } from "./session.js";
import { Transcript } from "./transcript.js";

/** @type {Record<VisitEventKind, [Status, string]>} */
const EVENTS = {
  reply: ["done", "Replied"],
  accepted: ["done", "The guard accepted it"],
  rejected: ["failed", "The guard rejected it"],
  signal: ["done", "Took the signal"],
  chose: ["done", "Went on to"],
  timeout: ["timeout", "The deadline passed"],
  failed: ["failed", "Failed"],
  caught: ["failed", "Failed, and the chart caught it"],
  retry: ["timeout", "Failed"],
  parked: ["waiting", "Had to wait for its provider"],
  fellBack: ["timeout", "Fell back to another model"],
};

/** @param {{ event: VisitEvent }} props */
function Happening({ event: { type, event, output, message, retryAt, artifacts, time, seq } }) {
  const [status, words] = EVENTS[type];
  return html`<li class="happening">
    <${StatusIcon} status=${status} />
    <div class="stack">
      <div class="happening-title">
        <strong>${words}</strong>${event && html`<code class="event">${event}</code>`}${retryAt && `next attempt at ${clock(retryAt)}`}
        <span class="doc when">${clock(time)} · fact ${seq}</span>
      </div>
      ${output !== undefined && output !== null && html`<${Value} value=${output} />`}
      ${message && html`<${Text} text=${message} kind="code report" />`}
      ${artifacts.map((file) => html`<${Artifact} key=${file.path} file=${file} />`)}
    </div>
  </li>`;
}

/** @param {{ visit: VisitDetail }} props */
function Given({ visit }) {
  /** @type {(title: string, text: string | undefined, kind?: string) => unknown} */
  const text = (title, content, kind = "") => content && html`<${Section} title=${title}><${Text} text=${content} kind="bounded ${kind}" /><//>`;
  /** @type {(title: string, value: Json) => unknown} */
  const value = (title, content) => html`<${Section} title=${title}><${Value} value=${content} /><//>`;
  /** @type {(title: string, values: Json | undefined) => unknown} */
  const values = (title, content) => content && Object.keys(content).length > 0 && value(title, content);
  return [
    !visit.gate && text("Prompt", visit.prompt),
    !visit.gate && visit.diffs.length > 0 && html`<${Section} title="The changes that it was given"><${NamedReview} patches=${visit.diffs} kind="inline" /><//>`,
    text("On coming back", visit.resume),
    text("Command", visit.command, "code"),
    values("Inputs", visit.inputs),
    visit.item !== undefined && value("Item", visit.item),
    values("Arguments", visit.arguments),
    values("Files to read", visit.reads),
    values("Environment", visit.env),
    text("Standard input", visit.stdin, "code"),
  ];
}

/** @param {{ visit: VisitDetail }} props */
function Summary({ visit }) {
  const session = useSession();
  const { status, earlier, later, state, parent } = visit;
  const isGoing = session.isGoing(visit);
  /** @type {(to: number | undefined, symbol: string, label: string) => unknown} */
  const step = (to, symbol, label) =>
    html`<a class="button bare" aria-label=${label} title=${label} aria-disabled=${to ? undefined : "true"} href=${linkTo(state, to ?? visit.visit)}>
      <${Icon} name=${symbol} />
    </a>`;
  const amounts = [
    status !== "notBegun" && html`<${Elapsed} millis=${visit.durationMs} grows=${isGoing} />`,
    visit.session?.client,
    visit.session?.model,
    visit.session?.denialCount && count(visit.session.denialCount, "refused tool call"),
    ...spending(isGoing ? (visit.session?.usage ?? visit.usage) : visit.usage),
  ];
  // The branch begins before the visit, which so gets a new deadline and the files as it found them.
  const fork = () => session.page.showDialog(html`<${ForkDialog} at=${parent} title="Do this visit again on a new branch" />`);
  const rewind = () => session.page.showDialog(html`<${RewindDialog} to=${{ at: visit.visit }} />`);
  return html`<div class="visit-summary">
    ${(earlier ?? later) &&
    html`<span class="pager">${step(earlier, "left", "Earlier visit")}Visit ${visit.number}${step(later, "right", "Later visit")}</span>`}
    <${Chip} status=${status} />
    <div class="amounts" title="Started ${date(visit.startedAt)}">${amounts.filter(Boolean).map((amount) => html`<span>${amount}</span>`)}</div>
    <div class="buttons">
      ${parent && html`<${Button} label="Fork" title="Do this visit again on a new branch" symbol="branch" kind="small" onClick=${fork} />`}
      <${Button} label="Rewind" title="Go back to before this visit" symbol="rewind" kind="small" onClick=${rewind} />
    </div>
  </div>`;
}

/** @param {{ visit: VisitDetail }} props */
function Content({ visit }) {
  const session = useSession();
  const isEditing = session.run.hasSource && visit.kind === "agent" && session.isGoing(visit);
  const changes = html`<${Section} title="Changes">
    <${Review} kind="inline" of=${{ visit: visit.visit, at: session.at }} revision=${visit.events.length} isLive=${isEditing} />
  <//>`;
  return html`
    ${!session.isPast && html`<${QuestionOf} visit=${visit} />`}
    ${visit.events.length > 0 &&
    html`<${Section} title="Result"><ol>${visit.events.map((event) => html`<${Happening} key=${event.seq} event=${event} />`)}</ol><//>`}
    ${visit.kind === "agent" && visit.status !== "notBegun" && html`<${Transcript} visit=${visit} />`}
    ${(visit.hasChanges || isEditing) && changes}
    ${visit.files.length > 0 && html`<${Section} title="Output"><${Outputs} visit=${visit} /><//>`}
    <${Given} visit=${visit} />
  `;
}

/**
 * One visit, kept up to date.
 * @param {number} number the record that began it
 * @returns {{ data?: VisitDetail, error?: import("../base/api.js").RequestError }}
 */
export function useVisit(number) {
  const session = useSession();
  const last = useRef(/** @type {VisitDetail | undefined} */ (undefined));
  const known = last.current;
  // A visit that has ended changes only with a rewind or a later visit, and its reply may be large.
  const isSettled = known?.endedAt !== undefined && known.session?.status !== "running" && session.run.head >= (known.events.at(-1)?.seq ?? Infinity);
  const entries = known && session.progress(session.state(known.state)?.id ?? -1)?.entries;
  const every = known?.status === "running" && !session.isPast ? OUTPUT_PAUSE : undefined;
  const found = useFetch(session.url("visit", { visit: number, at: session.at }), isSettled ? `${entries}` : session.run.version, { every, keeps: true });
  last.current = found.data;
  return found;
}

/** @param {{ number: number }} props */
export function VisitView({ number }) {
  const { data: visit, error } = useVisit(number);
  if (error && (!visit || error.status === 404)) return html`<${Blank} symbol="cancelled" title="This visit cannot be shown" error=${error} />`;
  return visit && html`<div class="sections"><${Summary} visit=${visit} /><${Content} key=${visit.visit} visit=${visit} /></div>`;
}
