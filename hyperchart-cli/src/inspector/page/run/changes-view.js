// The screens for reading changes: a branch's, two branches side by side, and those that a question is about.

/** @import { Applied, CheckoutRow, JsonObject, RunSnapshot } from "../api.js" */
import { url, useFetch } from "../base/api.js";
import { count, duration, money, readable } from "../base/format.js";
import { Dialog, useAction } from "../base/forms.js";
import { Icon } from "../base/icons.js";
import { stringify } from "../base/json.js";
import { go, link, route, selection } from "../base/route.js";
import { showNotes, toast } from "../base/toasts.js";
import { html } from "../base/ui.js";
import { Blank, Button, Chip, Problem, Select, runStatus } from "../base/widgets.js";
import { Value } from "../content/value.js";
import { CommentsFor } from "../review/comments.js";
import { NamedReview, Review } from "../review/review.js";
import { QuestionOf } from "./question.js";
import { useSession } from "./session.js";
import { useVisit } from "./visit.js";

function ApplyDialog() {
  const session = useSession();
  const close = () => session.page.showDialog(null);
  const submit = async () => {
    /** @type {Applied} */
    const applied = await session.act("apply");
    close();
    showNotes(applied);
    toast(applied.files.length > 0 ? `Changed ${count(applied.files.length, "file")}.` : "Your directory has all of this already.");
  };
  return html`<${Dialog} title="Apply ${session.run.branch}" verb="Apply" action=${useAction()} submit=${submit} close=${close}>
    <p>This merges the branch's changes into the directory that the run was started in. If they conflict, nothing is changed.</p>
  <//>`;
}

/**
 * What a branch has come to, with those of its arguments that differ from the other's.
 * @param {{ run?: RunSnapshot, args?: JsonObject, others?: JsonObject }} props
 */
function BranchCard({ run, args = {}, others = {} }) {
  if (!run) return html`<div />`;
  const differing = Object.entries(args).filter(([name, value]) => stringify(value) !== stringify(others[name]));
  return html`<section class="card branch-card stack" aria-label="Branch ${run.branch}">
    <div class="toolbar">
      <${Icon} name="branch" /><strong>${run.branch}</strong><${Chip} ...${runStatus(run)} />
      <div class="amounts"><span>${duration(run.workedMs)}</span><span>${count(run.visitCount, "step")}</span><span>${money(run.usage.costUsd)}</span></div>
    </div>
    ${differing.length > 0 && html`<${Value} value=${Object.fromEntries(differing)} />`}
    ${run.output !== undefined && run.output !== null && html`<${Value} value=${{ output: run.output }} />`}
  </section>`;
}

/** @param {{ against: string }} props */
function Comparison({ against }) {
  const session = useSession();
  const other = useFetch(url(session.path, { branch: against }), session.revision);
  const theirs = useFetch(session.url("args", { branch: against })).data;
  const ours = useFetch(session.url("args")).data;
  return html`<div class="comparison">
    <${BranchCard} run=${other.data} args=${ours && theirs} others=${ours} />
    <${BranchCard} run=${session.run} args=${theirs && ours} others=${theirs} />
    <${Problem} error=${other.error} />
  </div>`;
}

/** Work is in own checkouts until a merge lands it, and only then among the branch's changes. */
function Unlanded() {
  const changed = useSession().run.checkouts.filter(({ hasChanges }) => hasChanges);
  const button = (/** @type {CheckoutRow} */ { owner }) =>
    html`<a key=${owner} class="button" href=${link({ state: owner })}><${Icon} name="folder" /><code>${readable(owner)}</code></a>`;
  return html`<${Blank} symbol="merge" title="No change has landed yet">
    These checkouts have changes:<span class="buttons unlanded">${changed.map(button)}</span>
  <//>`;
}

export function ChangesView() {
  const session = useSession();
  const { run } = session;
  const { state, against } = route();
  const others = run.branches.filter((branch) => branch !== run.branch);
  const options = [["", "Since the run began"], ...others.map((branch) => [branch, `Beside ${branch}`])];
  const question = run.gateCount === 1 && !against ? run.gates[0] : undefined;
  const tools = html`
    ${others.length > 0 &&
    html`<${Select} label="Compare with" options=${options} value=${against} choose=${(/** @type {string} */ branch) => go({ against: branch })} />`}
    ${state && html`<span>Only <code>${readable(state)}</code> · <a href=${link({ state: undefined })}>Show all</a></span>`}
    ${question && html`<a class="button small" href=${link(selection())}><${Icon} name="asking" />Answer ${readable(question.state)}</a>`}
    ${run.canApply &&
    !state &&
    !session.isPast &&
    html`<${Button} label="Apply…" symbol="merge" kind="small" disabled=${session.isTaken} onClick=${() => session.page.showDialog(html`<${ApplyDialog} />`)} />`}
  `;
  const review = html`<${Review}
    key=${Boolean(against)}
    of=${{ state, against, at: session.at }}
    revision=${session.revision}
    isLive=${run.isWorking}
    prefersSplit=${Boolean(against)}
    otherwise=${!state && !against && run.checkouts.some(({ hasChanges }) => hasChanges) && html`<${Unlanded} />`}
  >
    ${tools}
  <//>`;
  return html`<main class="changes-view" tabindex="-1">
    ${against && html`<${Comparison} against=${against} />`}
    <${CommentsFor.Provider} value=${question && session.nameOf(question.visit)}>
      ${run.hasSource ? review : html`<div class="review-bar">${tools}<span class="doc">This run keeps no history of its source.</span></div>`}
    <//>
  </main>`;
}

/**
 * The changes that a question names, with the form that answers it beside them.
 * @param {{ visit: number }} props
 */
export function GateReview({ visit: number }) {
  const session = useSession();
  const { data: visit, error } = useVisit(number);
  if (!visit) return error && html`<${Blank} symbol="cancelled" title="This question cannot be shown" error=${error} />`;
  return html`<main class="gate-review" tabindex="-1">
    <${CommentsFor.Provider} value=${visit.endedAt === undefined ? session.nameOf(number) : undefined}>
      ${visit.diffs.length > 0 ? html`<${NamedReview} patches=${visit.diffs} />` : html`<${Review} of=${{ at: number }} />`}
    <//>
    <aside class="review-answer"><${QuestionOf} visit=${visit} isBesideReview onTaken=${() => go(selection(), { replace: true })} /></aside>
  </main>`;
}
