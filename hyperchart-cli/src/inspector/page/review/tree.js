// The changed files as a tree of folders.

/** @import { FileChange } from "../api.js" */
/** @import { Children } from "../base/ui.js" */
import { Name, number } from "../base/format.js";
import { Icon } from "../base/icons.js";
import { html } from "../base/ui.js";
import { Disclosure } from "../base/widgets.js";

/** @param {{ added: number, removed: number }} props */
export function Counts({ added, removed }) {
  return html`<span class="counts">
    ${added > 0 && html`<span class="added">+${number(added)}</span>`}${removed > 0 && html`<span class="removed">−${number(removed)}</span>`}
  </span>`;
}

/**
 * The folder that all of `files` are in, from `start` characters into their paths. A lone folder joins its parent.
 * @param {FileChange[]} files sorted by path
 * @param {number} start
 */
function commonFolder(files, start) {
  const first = files[0].path;
  let end = start;
  for (let slash = first.indexOf("/", end); slash >= 0; slash = first.indexOf("/", end)) {
    if (!files.every(({ path }) => path.startsWith(first.slice(0, slash + 1)))) break;
    end = slash + 1;
  }
  return first.slice(start, end);
}

/** @param {{ files: FileChange[], viewed: string[], open: (path: string) => void }} props */
export function FileTree({ files, viewed, open }) {
  const file = (/** @type {FileChange} */ { path, change, added, removed }, /** @type {number} */ start) =>
    html`<button key=${path} type="button" class="tree-file ${viewed.includes(path) ? "viewed" : ""}" data-change=${change} title="${path} (${change})" onClick=${() => open(path)}>
      <${Icon} name=${viewed.includes(path) ? "done" : "file"} /><${Name} text=${path.slice(start)} />
      <${Counts} added=${added} removed=${removed} />
    </button>`;

  /** @type {(files: FileChange[], start: number) => Children} */
  const level = (within, start) => {
    const entries = Map.groupBy(within, ({ path }) => /^[^/]*\/?/.exec(path.slice(start))?.[0] ?? "");
    return [...entries].map(([name, inside]) => {
      if (!name.endsWith("/")) return file(inside[0], start);
      const folder = commonFolder(inside, start);
      const summary = html`<${Icon} name="folder" /><${Name} text=${folder.slice(0, -1)} />`;
      return html`<${Disclosure} key=${name} kind="tree-folder" open summary=${summary}>${level(inside, start + folder.length)}<//>`;
    });
  };
  return html`<nav class="tree" aria-label="Changed files">${level(files, 0)}</nav>`;
}
