// Taking a branch back, after showing what that would do.

/** @import { Moved, RewoundFile } from "../api.js" */
import { count, money, readable, sentence } from "../base/format.js";
import { Dialog, useAction } from "../base/forms.js";
import { go, selection } from "../base/route.js";
import { showNotes, toast } from "../base/toasts.js";
import { html, useLayoutEffect, useState } from "../base/ui.js";
import { Checkbox } from "../base/widgets.js";
import { useSession } from "./session.js";

/** How many files and items are named. */
const LISTED = 200;

/**
 * All that a rewind would do outside the log.
 * @param {Moved} preview
 */
function effects({ files = [], head }) {
  return JSON.stringify([files, head]);
}

/** @param {{ preview: Moved }} props */
function Preview({ preview: { files = [], head, items = [], spent, signals = [], notes = [] } }) {
  const file = (/** @type {RewoundFile} */ { path, change, checkout, edited }) =>
    html`<li>
      <span class="badge" data-change=${change === "deleted" ? change : "modified"}>${change === "deleted" ? "delete" : "restore"}</span>
      <code>${path}</code>
      ${checkout && html`<span class="doc">in the checkout of ${readable(checkout)}</span>`}
      ${edited && html`<strong class="problem">edited since the run wrote it</strong>`}
    </li>`;
  const short = (/** @type {string | null} */ commit) => commit?.slice(0, 10) ?? "no commit";
  const finished = items.slice(0, 10).map(readable).join(", ") + (items.length > 10 ? ", …" : "");
  return html`<div class="stack rewind-preview">
    ${files.length === 0
      ? html`<p>No file changes.</p>`
      : html`<p>It changes ${count(files.length, "file")}. Whatever it replaces is saved first.</p>
          <ul class="file-list" tabindex="0" aria-label="Files that change">
            ${files.slice(0, LISTED).map(file)}${files.length > LISTED && html`<li>and ${count(files.length - LISTED, "more file")}</li>`}
          </ul>`}
    ${head && html`<p>It moves <code>HEAD</code> from <code>${short(head.from)}</code> to <code>${short(head.to)}</code>.</p>`}
    ${items.length > 0 && html`<p>It drops ${count(items.length, "finished item")}: ${finished}</p>`}
    ${spent && html`<p>It drops work that cost ${money(spent.costUsd)}.</p>`}
    ${signals.length > 0 && html`<p>It drops ${count(signals.length, "signal")} that came later.</p>`}
    ${notes.map((note) => html`<p class="caution">${sentence(note)}</p>`)}
  </div>`;
}

/** @param {{ to: { at?: number, after?: boolean, compatible?: boolean }, isUndo?: boolean }} props */
export function RewindDialog({ to, isUndo }) {
  const session = useSession();
  const [keepFiles, setKeepFiles] = useState(false);
  const [shown, setShown] = useState(/** @type {{ preview: Moved, keepFiles: boolean, isNew?: boolean } | undefined} */ (undefined));
  const action = useAction();
  const close = () => session.page.showDialog(null);
  /** @type {() => Promise<Moved>} */
  const look = () => session.act("rewind", { ...to, keepFiles, dryRun: true });
  useLayoutEffect(() => void action.run(async () => setShown({ preview: await look(), keepFiles })), [keepFiles]);

  const submit = async () => {
    if (session.isTaken) await session.act("stop");
    // Steps, or a person, may have changed more files since the preview was made.
    const preview = await look();
    if (!shown || effects(preview) !== effects(shown.preview)) {
      setShown({ preview, keepFiles, isNew: true });
      return;
    }
    // The record on show may be about to leave the branch.
    go({ ...selection(), at: undefined });
    /** @type {Moved} */
    const moved = await session.act("rewind", { ...to, keepFiles, head: preview.previousHeadSeqId ?? undefined });
    close();
    showNotes(moved);
    toast(isUndo ? "The rewind is undone." : "Rewound.");
  };

  const target = to.compatible ? "where the edited chart fits" : `${to.after ? "" : "before "}fact ${to.at}`;
  const verb = isUndo ? "Undo" : "Rewind";
  return html`<${Dialog}
    title=${isUndo ? "Undo the rewind" : `Rewind to ${target}`}
    verb=${session.isTaken ? `Stop and ${verb.toLowerCase()}` : verb}
    disabled=${shown?.keepFiles !== keepFiles}
    ...${{ action, submit, close }}
  >
    <p>
      <code>${session.run.branch}</code> goes ${isUndo ? "forward again" : "back"} to ${target}.
      ${!to.compatible && " Every fact stays in the log, and the Branches tab can undo this."}
    </p>
    ${shown?.isNew && html`<p class="caution" role="alert">The files have changed since this opened. Nothing is rewound yet: please look again.</p>`}
    ${shown ? html`<${Preview} preview=${shown.preview} />` : !action.error && html`<p class="doc">Finding out what would change…</p>`}
    <${Checkbox} label="Leave the files as they are" checked=${keepFiles} set=${(/** @type {boolean} */ is) => setKeepFiles(action.busy ? keepFiles : is)} />
    ${session.isTaken && html`<p class="caution">The run is live, and is stopped first. Its work is interrupted until you resume it.</p>`}
  <//>`;
}
