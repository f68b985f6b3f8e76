// The tree of a run's branches, and the rewinds of the one on the screen.

/** @import { BranchRow, RewindRow } from "../api.js" */
/** @import { Children } from "../base/ui.js" */
import { useFetch } from "../base/api.js";
import { Ago, Name, count } from "../base/format.js";
import { Icon } from "../base/icons.js";
import { link, selection } from "../base/route.js";
import { html } from "../base/ui.js";
import { Button, Chip, Disclosure, Problem, runStatus } from "../base/widgets.js";
import { RewindDialog } from "../run/rewind-dialog.js";
import { useSession } from "../run/session.js";

/** @param {{ rewind: RewindRow }} props */
function PastRewind({ rewind: { time, from, to, files, saved } }) {
  const { run, page } = useSession();
  const sources = files.filter((file) => !saved.some(({ path }) => path.endsWith(`/${file}`)));
  const replaced = sources.length + saved.length;
  const summary = html`<span class="grow">
      ${(from ?? 0) > (to ?? 0) ? "Rewound" : "Moved"} from fact ${from} to ${to ? `fact ${to}` : "the start"}
      <span class="doc"> · replaced ${count(replaced, "file")} · <${Ago} time=${time} /></span>
    </span>`;
  const undo = () => page.showDialog(html`<${RewindDialog} isUndo to=${{ at: from, after: true }} />`);
  return html`<div class="past-rewind">
    <${Disclosure} kind="" summary=${summary}>
      <ul>
        ${sources.map((file) => html`<li><code>${file}</code></li>`)}
        ${saved.map(({ path, copy }) => html`<li><code>${path}</code> <span class="doc">is saved as <code>${copy}</code></span></li>`)}
        ${replaced === 0 && html`<li class="doc">It changed no file.</li>`}
      </ul>
    <//>
    ${from && from !== run.head && html`<${Button} label="Undo" kind="small" onClick=${undo} />`}
  </div>`;
}

export function Branches() {
  const session = useSession();
  const { run } = session;
  // Listing the branches folds each of them, so it is not done for every fact.
  const revision = [run.branches, run.state, run.liveBranches, run.locked || run.logLines].join();
  /** @type {{ data?: BranchRow[], error?: Error }} */
  const { data: branches = [], error } = useFetch(session.url("branches"), revision, { keeps: true });
  /** @type {RewindRow[]} */
  const rewinds = useFetch(session.url("rewinds"), revision).data ?? [];
  const bySource = Map.groupBy(branches, ({ source }) => source);

  /** @type {(source: string | undefined) => Children} */
  const forksOf = (source) => {
    const forks = bySource.get(source)?.map((branch) => {
      const { branchId, forkedAt, metadata } = branch;
      const isShown = branchId === run.branch;
      const about = [forkedAt && `from fact ${forkedAt}`, metadata?.reason].filter(Boolean).join(" · ");
      return html`<li key=${branchId}>
        <div class="branch">
          <a class="row" aria-current=${isShown ? "true" : undefined} href=${link({ branch: branchId, at: undefined, visit: undefined })}>
            <${Icon} name="branch" /><code><${Name} text=${branchId} /></code><span class="doc grow">${about}</span>
            <${Chip} ...${runStatus(isShown ? run : branch)} />
          </a>
          <a
            class="button bare"
            title="Show it beside ${run.branch}"
            aria-label="Show ${branchId} beside ${run.branch}"
            aria-disabled=${isShown ? "true" : undefined}
            href=${isShown ? undefined : link({ ...selection(), view: "changes", against: branchId })}
          >
            <${Icon} name="parallel" />
          </a>
        </div>
        ${forksOf(branchId)}
      </li>`;
    });
    return forks && html`<ul>${forks}</ul>`;
  };
  return html`<div class="branches">
    <${Problem} error=${error} />
    ${forksOf(undefined)} ${rewinds.map((rewind) => html`<${PastRewind} key=${rewind.time} rewind=${rewind} />`)}
    ${branches.length === 1 && html`<p class="list-note">To try another way, open a visit or an earlier fact and fork there.</p>`}
  </div>`;
}
