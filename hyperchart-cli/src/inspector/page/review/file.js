// One file of a diff. Its lines are fetched when it comes near the screen.

/** @import { FileChange, FilePatch } from "../api.js" */
import { url, useFetch } from "../base/api.js";
import { Name, count } from "../base/format.js";
import { html, useEffect, useRef, useState } from "../base/ui.js";
import { Button, Checkbox, Problem } from "../base/widgets.js";
import { Markdown } from "../content/markdown.js";
import { Hunks } from "./hunks.js";
import { Images, isImage, isMarkdown } from "./images.js";
import { Counts } from "./tree.js";

/** A file with more changed lines is shown on request. */
const LARGE = 1500;
/** Matches `.diff-line` in review.css. */
const LINE_HEIGHT = 20;
const ALL_CONTEXT = 1_000_000;

/**
 * @typedef {object} Props
 * @property {string} runPath
 * @property {string} diff the id of the changes
 * @property {FileChange} file
 * @property {boolean} split
 * @property {string} prefix
 * @property {() => Promise<unknown>} relist has the server list the changes again, since it keeps only the latest lists
 */

/** @param {Props & { isWhole: boolean, expand: () => void, placeholder: unknown }} props */
function Lines({ runPath, diff, file, split, prefix, relist, isWhole, expand, placeholder }) {
  const address = url(`${runPath}/patch`, { diff, path: file.path, context: isWhole ? ALL_CONTEXT : undefined });
  /** @type {{ data?: FilePatch, error?: Error }} */
  const { data: patch, error } = useFetch(address, undefined, { keeps: true, whenMissing: relist });
  if (!patch) return error ? html`<${Problem} error=${error} />` : placeholder;
  return html`
    ${patch.modes.length > 0 && html`<p class="doc">${patch.modes.join(", ")}</p>`}
    ${patch.hunks.length + patch.modes.length === 0 && html`<p class="doc">This file is empty.</p>`}
    ${patch.hunks.length > 0 &&
    html`<${Hunks} file=${file.path} hunks=${patch.hunks} split=${split && file.change === "modified"} prefix=${prefix} expand=${expand} />`}
    ${patch.truncated && html`<p class="doc">This is only the start. Download the patch for the rest.</p>`}
  `;
}

/** @param {Props} props */
function Rendered({ runPath, diff, file: { path, change }, relist }) {
  const side = (/** @type {string} */ part, /** @type {boolean} */ old) => url(`${runPath}/${part}`, { diff, path, old });
  const { data: text, error } = useFetch(isImage(path) ? undefined : side("download", change === "deleted"), undefined, { whenMissing: relist });
  if (!isImage(path)) return html`<${Problem} error=${error} />${text !== undefined && html`<${Markdown} text=${text} kind="document" />`}`;
  return html`<${Images} before=${change !== "added" && side("image", true)} after=${change !== "deleted" && side("image", false)} />`;
}

/** @param {Props & { isViewed: boolean, setViewed: (isViewed: boolean) => void }} props */
export function FileDiff({ isViewed, setViewed, ...props }) {
  const { path, change, added, removed, binary } = props.file;
  const section = useRef(/** @type {HTMLElement | null} */ (null));
  const [isNear, setNear] = useState(false);
  const [isFolded, setFolded] = useState(isViewed);
  const [isWhole, setWhole] = useState(false);
  const [isRendered, setRendered] = useState(isImage(path) && Boolean(binary));
  const [isWanted, setWanted] = useState(added + removed <= LARGE);
  useEffect(() => {
    if (isNear || !section.current) return undefined;
    const root = section.current.closest(".review-files");
    const observer = new IntersectionObserver((seen) => setNear(seen.some((one) => one.isIntersecting)), { root, rootMargin: "600px" });
    observer.observe(section.current);
    return () => observer.disconnect();
  }, [isNear]);

  const body = () => {
    const placeholder = html`<div class="diff" style=${{ height: `${(added + removed + 6) * LINE_HEIGHT}px` }} />`;
    if (isRendered) return isNear && html`<${Rendered} ...${props} />`;
    if (binary) return html`<p class="doc">This file is not text.</p>`;
    if (!isWanted) {
      return html`<p><${Button} label="Show ${count(added + removed, "changed line")}" kind="small" onClick=${() => setWanted(true)} /></p>`;
    }
    if (!isNear) return placeholder;
    return html`<${Lines} ...${props} isWhole=${isWhole} expand=${() => setWhole(true)} placeholder=${placeholder} />`;
  };
  const view = (/** @type {boolean} */ viewed) => {
    setViewed(viewed);
    setFolded(viewed);
    section.current?.scrollIntoView({ block: "nearest" });
  };
  return html`<section class="file changed-file" data-path=${path} aria-label=${path} tabindex="-1" ref=${section}>
    <div class="file-heading">
      <${Button} label="${isFolded ? "Show" : "Hide"} ${path}" symbol=${isFolded ? "right" : "down"} kind="bare" onClick=${() => setFolded(!isFolded)} />
      <code><${Name} text=${path} /></code>
      ${change !== "modified" && html`<span class="badge" data-change=${change}>${change}</span>`}
      <${Counts} added=${added} removed=${removed} />
      <span class="grow" />
      ${!binary && (isMarkdown(path) || isImage(path)) &&
      html`<${Button} label="Preview" kind="small" pressed=${isRendered} onClick=${() => setRendered(!isRendered)} />`}
      ${!binary && change === "modified" &&
      html`<${Button} label="Show the whole of ${path}" symbol="unfold" kind="bare" pressed=${isWhole} onClick=${() => setWhole(!isWhole)} />`}
      <${Checkbox} label="Viewed" checked=${isViewed} set=${view} />
    </div>
    ${!isFolded && html`<div class="file-body">${body()}</div>`}
  </section>`;
}
