// What scripts printed.

/** @import { OutputText, VisitDetail } from "../api.js" */
import { get, useReading } from "../base/api.js";
import { useFollowedEnd } from "../base/focus.js";
import { clock, size } from "../base/format.js";
import { html, useRef, useState } from "../base/ui.js";
import { Download, useFill } from "../base/widgets.js";
import { useSession } from "./session.js";

/** How much of a growing output stays on the page, in characters. */
const KEPT_CHARS = 200_000;
/** Output is no fact, so no snapshot announces it. It is asked for this often, in milliseconds. */
export const OUTPUT_PAUSE = 600;
/** What the runner writes between the starts of one attempt. */
const RESTART = /\n--- started again at (\d{4}-\d\d-\d\dT[\d:]{8}Z) ---\n/;

/** @param {string} text */
function withRestarts(text) {
  return text.split(RESTART).map((part, index) => {
    const time = Date.parse(part);
    return index % 2 ? html`<span class="divider" role="separator">Started again${time ? ` at ${clock(time)}` : ""}</span>` : part;
  });
}

/**
 * The end of one output. What is added goes into new nodes, which leaves a selection alone.
 * @param {{ visit: number, file: string, attempt: string, isGrowing: boolean, revision: unknown }} props
 */
function Output({ visit, file, attempt, isGrowing, revision }) {
  const session = useSession();
  const [chunks, setChunks] = useState(/** @type {OutputText[]} */ ([]));
  const offset = useRef(0);
  const address = session.url("output", { visit, file });
  const error = useReading(address, `${isGrowing} ${revision}`, async (signal) => {
    /** @type {OutputText} */
    const more = await get(`${address}&offset=${offset.current}`, signal);
    const follows = more.start === offset.current;
    offset.current = more.end;
    if (more.text) {
      setChunks((earlier) => {
        let room = KEPT_CHARS;
        const all = follows ? [...earlier, more] : [more];
        return all.slice(all.findLastIndex(({ text }) => (room -= text.length) < 0) + 1);
      });
    }
    return isGrowing ? OUTPUT_PAUSE : undefined;
  });
  const name = file.split(".").slice(1, -1).join(" ");
  const [fills, fillButton] = useFill(name);
  return html`<div class="file output ${fills}">
    <div class="file-heading">
      <code>${name}</code><span class="doc">${attempt}</span>
      <span class="doc grow">${error?.message ?? (chunks[0]?.start > 0 && `the end of ${size(offset.current)}`)}</span>
      ${fillButton}<${Download} href=${session.url("download", { visit, file })} name=${file} />
    </div>
    <pre class="text code bounded" tabindex="0" ...${useFollowedEnd()}>
      ${chunks.map(({ start, text }) => html`<span key=${start}>${withRestarts(text)}</span>`)}
    </pre>
  </div>`;
}

/** @param {{ visit: VisitDetail, onlyLast?: boolean }} props `onlyLast` leaves out earlier attempts */
export function Outputs({ visit, onlyLast }) {
  const session = useSession();
  // A name is `<attempt>[.guard].<stream>.log`.
  const attemptOf = (/** @type {string} */ file) => file.split(".")[0];
  const attempts = [...new Set(visit.files.map(attemptOf))];
  const isLast = (/** @type {string} */ file) => attemptOf(file) === attempts.at(-1);
  const one = (/** @type {string} */ file) =>
    html`<${Output}
      key="${visit.visit} ${file}"
      visit=${visit.visit}
      file=${file}
      attempt=${attempts.length > 1 ? `attempt ${attempts.indexOf(attemptOf(file)) + 1}` : ""}
      isGrowing=${session.isGoing(visit) && isLast(file)}
      revision=${visit.events.length}
    />`;
  return visit.files.length > 0 && html`<div class="stack">${visit.files.filter((file) => !onlyLast || isLast(file)).map(one)}</div>`;
}
