// Changes to the source: a tree of the files, and each file's diff.

/** @import { Changes, FileChange, NamedPatch } from "../api.js" */
/** @import { Query } from "../base/api.js" */
/** @import { Children } from "../base/ui.js" */
import { get, useFetch } from "../base/api.js";
import { count, readable } from "../base/format.js";
import { useDraft, usePreference } from "../base/storage.js";
import { html, useMemo, useRef, useState } from "../base/ui.js";
import { Button, Download, Problem, Search, Select, useFill } from "../base/widgets.js";
import { useSession } from "../run/session.js";
import { FileDiff } from "./file.js";
import { Counts, FileTree } from "./tree.js";

/** How many files are drawn at first. More follow on request, or when the tree asks for one. */
const FILES = 50;
/** How often the changes of a step that is at work are read again, in milliseconds. */
const LIVE_PAUSE = 3000;
/** @type {string[]} */
const NONE = [];

/** @param {{ changes: Changes, filter: string, split: boolean, prefix: string, runPath: string, relist: () => Promise<unknown> }} props */
function Files({ changes, filter, split, prefix, runPath, relist }) {
  const [viewed, setViewed] = useDraft(`viewed ${changes.id}`, NONE);
  const [most, setMost] = useState(FILES);
  const list = useRef(/** @type {HTMLElement | null} */ (null));
  const files = changes.files.filter(({ path }) => path.toLowerCase().includes(filter.trim().toLowerCase()));

  const open = (/** @type {string} */ path) => {
    setMost(Math.max(most, files.findIndex((file) => file.path === path) + FILES));
    requestAnimationFrame(() => {
      const section = /** @type {HTMLElement | null | undefined} */ (list.current?.querySelector(`[data-path="${CSS.escape(path)}"]`));
      section?.scrollIntoView();
      section?.focus({ preventScroll: true });
    });
  };
  const onScroll = (/** @type {{ currentTarget: HTMLElement }} */ { currentTarget: box }) => {
    if (most < files.length && box.scrollHeight - box.scrollTop < 3 * box.clientHeight) setMost(most + FILES);
  };
  const one = (/** @type {FileChange} */ file) =>
    html`<${FileDiff}
      key=${file.path}
      ...${{ runPath, diff: changes.id, file, split, prefix, relist }}
      isViewed=${viewed.includes(file.path)}
      setViewed=${(/** @type {boolean} */ is) => setViewed(is ? [...viewed, file.path] : viewed.filter((path) => path !== file.path))}
    />`;
  const opener = useRef(open);
  opener.current = open;
  const tree = useMemo(
    () => html`<${FileTree} files=${files} viewed=${viewed} open=${(/** @type {string} */ path) => opener.current(path)} />`,
    [changes.id, filter, viewed],
  );
  return html`<div class="review-body">
    ${tree}
    <div class="review-files" ref=${list} onScroll=${onScroll}>
      ${files.slice(0, most).map(one)} ${files.length === 0 && html`<p class="doc">No file matches.</p>`}
      ${files.length > most && html`<${Button} label="Show more of ${count(files.length, "file")}" onClick=${() => setMost(most + FILES)} />`}
    </div>
  </div>`;
}

/**
 * @param {object} props
 * @param {Query | undefined} props.of which changes; none if it is known that there are none
 * @param {unknown} [props.revision]
 * @param {boolean} [props.isLive] whether steps are still making them
 * @param {boolean} [props.prefersSplit]
 * @param {string} [props.prefix] goes before the path in a comment
 * @param {string} [props.kind] `inline` inside a panel
 * @param {Children} [props.otherwise] what to show if no file has changed
 * @param {Children} [props.children] more tools
 */
export function Review({ of, revision, isLive, prefersSplit = false, prefix = "", kind = "", otherwise, children }) {
  const session = useSession();
  const address = of && session.url("changes", of);
  /** @type {{ data?: Changes, error?: Error }} */
  const { data: changes, error } = useFetch(address, revision, { every: isLive ? LIVE_PAUSE : undefined });
  const [wantsSplit, setSplit] = usePreference(prefersSplit ? "split comparisons" : "split diffs", prefersSplit);
  const hasRoom = !matchMedia("(max-width: 600px)").matches;
  const split = wantsSplit && hasRoom;
  const [filter, setFilter] = useState("");
  const [fills, fillButton] = useFill("the changes");

  const files = useMemo(
    () => changes && html`<${Files} ...${{ changes, filter, split, prefix }} runPath=${session.path} relist=${() => get(address ?? "")} />`,
    [changes?.id, filter, split, prefix],
  );
  const hasFiles = changes && changes.files.length > 0;
  const total = (/** @type {"added" | "removed"} */ side) => changes?.files.reduce((sum, file) => sum + file[side], 0);
  const note = (/** @type {string} */ text) => html`<p class="review-note doc">${text}</p>`;
  const nothing = changes || !of ? otherwise || note("No file has changed.") : note("Reading the changes…");
  return html`<div class="review ${kind} ${fills}">
    <div class="review-bar">
      ${children}
      ${hasFiles &&
      html`<strong>${count(changes.files.length, "file")}</strong>
        <${Counts} added=${total("added")} removed=${total("removed")} />
        <span class="grow" />
        <span class="wide-only">
          <${Search} label="Filter files" value=${filter} search=${setFilter} />
          ${hasRoom && html`<${Button} label="Side by side" kind="small" pressed=${split} onClick=${() => setSplit(!split)} />`}
        </span>
        <${Download} href=${session.url("download", { diff: changes.id })} name="changes.patch" />
        ${kind === "inline" && fillButton}`}
    </div>
    ${error && html`<div class="review-note"><${Problem} error=${error} /></div>`}
    ${hasFiles ? files : !error && nothing}
  </div>`;
}

/**
 * The patches that a prompt names, one at a time.
 * @param {{ patches: NamedPatch[], kind?: string, children?: Children }} props
 */
export function NamedReview({ patches, kind, children }) {
  const [chosen, choose] = useState("0");
  const { from, to, owner } = patches[Number(chosen)] ?? patches[0];
  const isOneOfMany = patches.length > 1;
  const options = patches.map((patch, index) => [`${index}`, patch.owner ? readable(patch.owner) : `Patch ${index + 1}`]);
  return html`<${Review} of=${from && { from, to }} kind=${kind} prefix=${isOneOfMany && owner ? `${readable(owner)}: ` : ""}>
    ${isOneOfMany && html`<${Select} label="Whose changes" options=${options} value=${chosen} choose=${choose} />`}${children}
  <//>`;
}
