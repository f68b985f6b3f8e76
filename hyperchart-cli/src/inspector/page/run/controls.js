// Stopping, resuming and retrying.

/** @import { RequestError } from "../base/api.js" */
/** @import { Session } from "./session.js" */
import { get } from "../base/api.js";
import { money } from "../base/format.js";
import { Dialog, Labelled, isMeant, useAction } from "../base/forms.js";
import { showNotes } from "../base/toasts.js";
import { html, useEffect, useState } from "../base/ui.js";
import { Button, Checkbox, Problem, typed } from "../base/widgets.js";
import { RewindDialog } from "./rewind-dialog.js";
import { useSession } from "./session.js";

/**
 * Says why something was not done, and offers what would help if the page can do that.
 * @param {{ title: string, error: RequestError }} props
 */
function RefusalDialog({ title, error }) {
  const { page } = useSession();
  const { next, nextStep } = error.refusal;
  const canRewind = nextStep?.do === "rewindToFit";
  return html`<${Dialog}
    title=${title}
    verb=${canRewind ? "Rewind to where it fits…" : undefined}
    action=${useAction()}
    submit=${() => page.showDialog(html`<${RewindDialog} to=${{ compatible: true }} />`)}
    close=${() => page.showDialog(null)}
  >
    <${Problem} error=${error} />
    ${next && !canRewind && html`<pre class="text code">hyperchart ${next}</pre>`}
  <//>`;
}

/**
 * A button that does something to the run, and says so if that is refused.
 * @param {{ label: string, refusal: string, work: () => unknown, symbol?: string, kind?: string, disabled?: boolean }} props
 */
function ActionButton({ refusal, work, ...look }) {
  const { page } = useSession();
  const action = useAction();
  useEffect(() => {
    if (action.error) page.showDialog(html`<${RefusalDialog} title=${refusal} error=${action.error} />`);
  }, [action.error]);
  return html`<${Button} ...${look} busy=${action.busy} onClick=${(/** @type {MouseEvent} */ event) => isMeant(event) && action.run(work)} />`;
}

/**
 * Goes on with a branch beside those that are running. One runner drives them all, so it is started afresh.
 * @param {Session} session
 * @param {"resume" | "retry"} how
 * @param {{ branch?: string, with: string[], budgetUsd?: number, editedChart?: boolean }} fields
 */
export async function goOnBeside(session, how, fields) {
  const others = fields.with;
  await session.act("stop");
  try {
    // A retry is refused for a branch that has not failed, so it is done on its own first.
    if (how === "retry" && others.length > 0) {
      await session.act("retry", { ...fields, with: [] });
      await session.act("stop");
    }
    showNotes(await session.act(others.length > 0 ? "resume" : how, fields));
  } catch (error) {
    if (others.length > 0) await session.act("resume", { branch: others[0], with: others });
    throw error;
  }
}

/** @param {{ how: "resume" | "retry", edited?: string }} props */
function GoOnDialog({ how, edited }) {
  const session = useSession();
  const [run] = useState(session.run);
  const [budget, setBudget] = useState(`${Number((2 * Math.max(run.spentBudgetUsd ?? 0, run.runUsage.costUsd)).toPrecision(2))}`);
  const [usesEdit, setUsesEdit] = useState(true);
  const others = run.liveBranches.filter((branch) => branch !== run.branch);
  const close = () => session.page.showDialog(null);
  const submit = async () => {
    const fields = { with: others, budgetUsd: run.spentBudgetUsd && Number(budget), editedChart: Boolean(edited) && usesEdit };
    if (others.length > 0) await goOnBeside(session, how, fields);
    else showNotes(await session.act(how, fields));
    close();
  };
  const verb = how === "retry" ? "Retry" : "Resume";
  const action = useAction();
  const misfits = action.error?.refusal.nextStep?.do === "rewindToFit";
  return html`<${Dialog} title="${verb} ${run.branch}" verb=${verb} action=${action} submit=${submit} close=${close}>
    ${run.spentBudgetUsd !== undefined &&
    html`<p>The run has spent ${money(run.runUsage.costUsd)} of its budget of ${money(run.spentBudgetUsd)}, and needs more to go on.</p>
      <${Labelled} name="New budget for the whole run, in dollars">
        <input type="number" class="number" required step="any" min=${run.runUsage.costUsd + 0.0001} value=${budget} onInput=${typed(setBudget)} />
      <//>`}
    ${edited &&
    html`<p><code>${edited}</code> has been edited since the run took its copy.</p>
      <${Checkbox} label="Go on with the edited chart" checked=${usesEdit} set=${setUsesEdit} />`}
    ${others.length > 0 &&
    html`<p class="caution">
      It will run beside <code>${others.join(", ")}</code>. The steps that are under way there are interrupted, and started again.
    </p>`}
    ${misfits &&
    html`<p>
      <${Button} label="Rewind to where it fits…" onClick=${() => session.page.showDialog(html`<${RewindDialog} to=${{ compatible: true }} />`)} />
    </p>`}
  <//>`;
}

/**
 * Resumes or retries, and first asks about whatever would make that do nothing or something unexpected.
 * @param {{ how: "resume" | "retry", kind?: string, disabled?: boolean }} props
 */
export function GoOnButton({ how, kind, disabled }) {
  const session = useSession();
  const work = async () => {
    const { path: edited } = await get(session.url("edited"));
    const { spentBudgetUsd, liveBranches, branch } = session.run;
    if (edited || spentBudgetUsd !== undefined || liveBranches.some((other) => other !== branch)) {
      session.page.showDialog(html`<${GoOnDialog} how=${how} edited=${edited} />`);
    } else {
      showNotes(await session.act(how));
    }
  };
  const look = how === "retry" ? { label: "Retry", symbol: "retry" } : { label: "Resume", symbol: "play" };
  return html`<${ActionButton} ...${{ ...look, kind, disabled, work }} refusal="The run cannot go on" />`;
}

/** Both buttons are always there and never change places, so that a second click cannot undo the first. */
export function Controls() {
  const session = useSession();
  const { state, stopCause } = session.run;
  const canStop = session.isTaken || stopCause === "leftToWait";
  return html`<div class="buttons controls">
    <${GoOnButton} how="resume" kind="small" disabled=${state !== "stopped" || session.isPast} />
    <${ActionButton} label="Stop" symbol="stop" kind="small" disabled=${!canStop} refusal="The run has not stopped" work=${() => session.act("stop")} />
  </div>`;
}
