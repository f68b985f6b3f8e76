// How a branch has ended, or why it is not going on.

/** @import { RunFailure, VisitDetail } from "../api.js" */
import { useFetch } from "../base/api.js";
import { date, duration, sentence } from "../base/format.js";
import { Icon } from "../base/icons.js";
import { link, selection } from "../base/route.js";
import { html } from "../base/ui.js";
import { Button, Callout } from "../base/widgets.js";
import { Markdown } from "../content/markdown.js";
import { Text, Value } from "../content/value.js";
import { Artifact } from "../review/artifact.js";
import { GoOnButton } from "./controls.js";
import { StateLink } from "./links.js";
import { Outputs } from "./output.js";
import { RewindDialog } from "./rewind-dialog.js";
import { useSession } from "./session.js";

function Notice() {
  const { notice } = useSession().run;
  return html`${notice?.text && html`<${Markdown} kind="question" text=${notice.text} />`}
  ${notice?.artifacts.map((file) => html`<${Artifact} key="${file.path} ${file.hash}" file=${file} />`)}`;
}

/** @param {{ failure: RunFailure }} props */
function Failure({ failure: { state, label, message, visit } }) {
  const session = useSession();
  const { canRetry } = session.run;
  /** @type {VisitDetail | undefined} */
  const failed = useFetch(visit ? session.url("visit", { visit, at: session.at }) : undefined, session.revision).data;
  const rewind = () => session.page.showDialog(html`<${RewindDialog} to=${{ at: visit }} />`);
  const remedies = canRetry
    ? html`<${GoOnButton} how="retry" kind="primary" />${visit && html`<${Button} label="Rewind to before it" symbol="rewind" onClick=${rewind} />`}`
    : html`<span class="doc">The chart itself gave up. To try again, pick a visit in the timeline and rewind or fork there.</span>`;
  const title = html`The run ${canRetry ? "failed" : "ended"} in <${StateLink} path=${state} visit=${visit} />
    ${label && html`<span class="doc item-label">${label}</span>`}`;
  return html`<${Callout} status="failed" title=${title}>
    ${message && html`<${Text} text=${message} kind="code report" />`}
    <${Notice} />
    ${!session.isPast && html`<div class="buttons">${remedies}</div>`}
    ${failed && html`<${Outputs} visit=${failed} onlyLast />`}
  <//>`;
}

function Stopped() {
  const { run, page } = useSession();
  const undo = () => page.showDialog(html`<${RewindDialog} isUndo to=${{ at: run.rewoundFrom, after: true }} />`);
  const why = () => {
    if (run.rewoundFrom) return `It was rewound from fact ${run.rewoundFrom}.`;
    if (run.stopCause === "requested") return "It was stopped. Nothing is lost: it goes on from its last fact.";
    return `${sentence(run.whyStopped ?? "it has no runner")}.`;
  };
  return html`<${Callout} status="stopped" title="This branch is stopped">
    <p>${why()}</p>
    <div class="buttons">
      <${GoOnButton} how="resume" kind="primary" />
      ${run.rewoundFrom && html`<${Button} label="Undo the rewind" symbol="retry" onClick=${undo} />`}
    </div>
  <//>`;
}

export function Ending() {
  const { run, isPast } = useSession();
  if (run.failure) return html`<${Failure} failure=${run.failure} />`;
  if (run.outcome) {
    return html`<${Callout} status="done" title="The run is complete, after ${duration(run.workedMs)} of work">
      <${Notice} />
      ${run.output !== undefined && run.output !== null && html`<${Value} value=${run.output} />`}
      ${run.hasSource &&
      html`<div class="buttons"><a class="button" href=${link({ ...selection(), view: "changes" })}><${Icon} name="diff" />See its changes</a></div>`}
    <//>`;
  }
  if (isPast) return null;
  if (run.waiting && (run.gateCount === 0 || run.waiting.problem)) {
    const { for: awaited, until, problem } = run.waiting;
    return html`<${Callout} status="waiting" title="Waiting for a ${awaited}${until ? `, until ${date(until)}` : ""}">
      ${problem && html`<p>${sentence(problem)}</p>`}
    <//>`;
  }
  if (run.state !== "stopped" || run.needsAnswer) return null;
  if (run.stopCause !== "leftToWait" || run.gateCount > 0) return html`<${Stopped} />`;
  return html`<${Callout} status="waiting" title="This branch waits with no runner">
    <p>${run.wakeAt ? `Its next timer is due at ${date(run.wakeAt)}, and needs the run resumed or hyperchart serve.` : "A signal sets it going again."}</p>
  <//>`;
}
