// A file that a visit has pinned, and how it differs from its earlier versions.

/** @import { ArtifactContent, PinnedFile } from "../api.js" */
import { useFetch } from "../base/api.js";
import { Name, readable, size } from "../base/format.js";
import { Icon } from "../base/icons.js";
import { html, useMemo, useState } from "../base/ui.js";
import { Disclosure, Download, Problem, Select, useFill } from "../base/widgets.js";
import { Markdown } from "../content/markdown.js";
import { Text } from "../content/value.js";
import { useSession } from "../run/session.js";
import { Hunks, unchangedHunks } from "./hunks.js";
import { Images, isImage, isMarkdown } from "./images.js";

/** A longer file is shown as plain text. */
const MAX_LINES = 5000;
const PREVIEW = "preview";

/** @param {{ file: PinnedFile, shown: string }} props `shown` is `PREVIEW`, the hash to compare with, or empty */
function Content({ file: { path, hash }, shown }) {
  const session = useSession();
  const against = shown === PREVIEW ? undefined : shown;
  /** @type {{ data?: ArtifactContent, error?: Error }} */
  const { data: content, error } = useFetch(isImage(path) ? undefined : session.url("artifact", { hash, against }));
  const hunks = useMemo(() => content?.hunks ?? unchangedHunks(content?.text ?? ""), [content]);

  if (isImage(path)) {
    return html`<${Images} before=${against && session.url("image", { hash: against, path })} after=${session.url("image", { hash, path })} />`;
  }
  if (!content) return html`<${Problem} error=${error} />`;
  const body = () => {
    if (!content.hunks && !content.text) return html`<p class="doc">This file is ${content.size > 0 ? "not text" : "empty"}.</p>`;
    if (shown === PREVIEW) return html`<${Markdown} text=${content.text} kind="document" />`;
    if (content.text && hunks[0].length > MAX_LINES) return html`<${Text} text=${content.text} kind="code" />`;
    return html`<${Hunks} file=${path} hunks=${hunks} />`;
  };
  return html`<div class="bounded">${body()}</div>
    ${content.truncated && html`<p class="doc">This is only the start. Download the file for the rest.</p>`}`;
}

/**
 * It opens on what has changed, if this version changed anything.
 * @param {{ file: PinnedFile, open?: boolean }} props
 */
export function Artifact({ file, open }) {
  const session = useSession();
  const { path, hash, earlier, unchanged } = file;
  const isRevised = earlier.length > 0 && !unchanged;
  const whole = isMarkdown(path) ? PREVIEW : "";
  const [shown, show] = useState(isRevised ? earlier[0].hash : whole);
  const [fills, fillButton] = useFill(path);
  const name = html`<${Icon} name="file" /><code><${Name} text=${path} /></code>`;
  if (!hash) return html`<div class="file"><div class="file-heading">${name}</div></div>`;

  const options = [
    ...earlier.map((old) => [old.hash, `Changes since fact ${old.seq} (${readable(old.state)})`]),
    ...(isMarkdown(path) ? [[PREVIEW, "Preview"]] : []),
    ["", "The whole file"],
  ];
  const summary = html`${name}<span class="doc">${size(file.size ?? 0)}${isRevised && " · Revised"}${unchanged && " · Unchanged"}</span>`;
  return html`<div class="artifact ${fills}">
    <${Disclosure} kind="file" open=${open} summary=${summary}>
      ${options.length > 1 && html`<${Select} label="What to show of ${path}" options=${options} value=${shown} choose=${show} />`}
      <${Content} file=${file} shown=${shown} />
    <//>
    <div class="artifact-tools">${fillButton}<${Download} href=${session.url("download", { hash })} name=${path.split("/").at(-1)} /></div>
  </div>`;
}
