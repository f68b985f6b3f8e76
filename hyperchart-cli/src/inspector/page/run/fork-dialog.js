// Making a branch.

/** @import { Input, Moved } from "../api.js" */
import { useFetch } from "../base/api.js";
import { Dialog, Labelled, useAction } from "../base/forms.js";
import { go, selection } from "../base/route.js";
import { showNotes, toast } from "../base/toasts.js";
import { html, useState } from "../base/ui.js";
import { Checkbox, Disclosure, typed } from "../base/widgets.js";
import { Fields } from "../content/form.js";
import { useSession } from "./session.js";

/** @param {{ at: number, title: string }} props `at` is the last record that the new branch shares */
export function ForkDialog({ at, title }) {
  const session = useSession();
  const { branches, branch, liveBranches, hasSource } = session.run;
  const free = branches.map((_, number) => `fork-${number + 1}`).find((name) => !branches.includes(name));
  const [name, setName] = useState(free ?? "");
  const [reason, setReason] = useState("");
  const [starts, setStarts] = useState(false);
  const [draft, setDraft] = useState(/** @type {unknown} */ (undefined));
  /** @type {Input | undefined} */
  const form = useFetch(session.url("args-form", { at })).data;
  const action = useAction();
  const close = () => session.page.showDialog(null);

  const submit = async () => {
    const fork = { name: name.trim(), at, reason: reason.trim() || undefined, draft };
    const running = session.run.state === "waiting" ? [branch] : liveBranches;
    const resume = (/** @type {string[]} */ all) => all.length > 0 && session.act("resume", { branch: all[0], with: all });
    if (session.isTaken) {
      // A fork that would be refused must not cost the run its runner.
      await session.act("fork", { ...fork, dryRun: true });
      await session.act("stop");
    }
    /** @type {Moved} */
    const moved = await session.act("fork", fork).catch(async (error) => {
      await resume(running);
      throw error;
    });
    showNotes(moved);
    toast(`Made the branch ${moved.branchId}.`);
    if (starts) {
      const resumed = await Promise.resolve(resume([moved.branchId, ...running])).catch((error) => ({ notes: [error.message] }));
      showNotes(resumed);
    }
    close();
    go({ ...selection(), branch: moved.branchId, at: undefined });
  };

  const hasArguments = form && (form.kind !== "group" || form.fields.length > 0);
  const stops = starts ? "and then goes on beside the new branch" : "until you resume it";
  return html`<${Dialog} title=${title} verb=${session.isTaken ? "Stop and fork" : "Fork"} action=${action} submit=${submit} close=${close}>
    <p>
      The new branch shares the history up to fact ${at}, and works in a directory of its own with${" "}
      ${hasSource ? "the files as they were" : "the files that were pinned"} then. <code>${branch}</code> stays as it is.
    </p>
    <${Labelled} name="Name"><input required autofocus spellcheck=${false} data-sends="true" value=${name} onInput=${typed(setName)} /><//>
    <${Labelled} name="Reason" optional><input data-sends="true" value=${reason} onInput=${typed(setReason)} /><//>
    ${hasArguments &&
    html`<${Disclosure} kind="more-options" summary="Change its arguments">
      <${Fields} input=${form} label="Arguments" draft=${draft ?? form.initial} set=${setDraft} wrong=${action.error?.refusal.path} />
    <//>`}
    <${Checkbox} label="Run it now" checked=${starts} set=${setStarts} />
    ${session.isTaken && html`<p class="caution">The run is live. Its work is interrupted, ${stops}.</p>`}
  <//>`;
}
