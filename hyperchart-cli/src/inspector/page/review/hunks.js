// The lines of one file's diff, in one column or two, with their comments.

/** @import { DiffLine } from "../api.js" */
/** @import { Comment } from "./comments.js" */
/** @import { Line, Pair } from "./lines.js" */
import { count } from "../base/format.js";
import { html, useMemo, useRef } from "../base/ui.js";
import { drawPieces, languageOf } from "../content/highlight.js";
import { CommentBox, useComments } from "./comments.js";
import { prepare } from "./lines.js";

/** @type {Record<string, string>} */
const TAGS = { "+": "ins", "-": "del", " ": "div" };

/**
 * @param {Comment} comment
 * @param {DiffLine | undefined} line
 */
function isOn(comment, line) {
  return comment.line === line?.line && comment.isRemoved === (line.sign === "-");
}

/**
 * The up and down keys move between the lines, so that a file is one stop for the Tab key.
 * @param {KeyboardEvent & { currentTarget: HTMLElement }} event
 */
function moveByKey(event) {
  const step = { ArrowUp: -1, ArrowDown: 1 }[event.key];
  if (!step || event.target instanceof HTMLTextAreaElement) return;
  const buttons = /** @type {HTMLElement[]} */ ([...event.currentTarget.querySelectorAll("button.gutter")]);
  const next = buttons[buttons.indexOf(/** @type {HTMLElement} */ (event.target)) + step];
  if (next) event.preventDefault();
  next?.focus();
}

/**
 * @param {{ file: string, hunks: DiffLine[][], split?: boolean, prefix?: string, expand?: () => void }} props
 *   `prefix` tells the file from one of the same path in another diff; `expand` shows the lines between the hunks
 */
export function Hunks({ file, hunks, split = false, prefix = "", expand }) {
  const { comments, setComments, takesComments } = useComments();
  const prepared = useMemo(() => hunks.map((hunk) => prepare(hunk, languageOf(file))), [hunks, file]);
  const name = prefix + file;
  const own = comments.filter((comment) => comment.file === name);

  // The rows are kept between drawings, so their handlers look up what is current.
  const current = useRef({ comments, setComments, expand });
  current.current = { comments, setComments, expand };
  const addComment = (/** @type {Line} */ line) => {
    const { comments, setComments } = current.current;
    if (comments.some((comment) => comment.file === name && isOn(comment, line))) return;
    setComments([...comments, { file: name, line: line.line, isRemoved: line.sign === "-", code: line.text, text: "" }]);
  };

  const rows = useMemo(() => {
    const gutter = (/** @type {Line} */ line, /** @type {(number | undefined)[]} */ ...numbers) => {
      const cells = numbers.map((number) => html`<span>${number}</span>`);
      if (!takesComments) return html`<span class="gutter">${cells}</span>`;
      const label = `Comment on ${line.sign === "-" ? "removed " : ""}line ${line.line}`;
      return html`<button type="button" class="gutter" tabindex="-1" aria-label=${label} onClick=${() => addComment(line)}>${cells}</button>`;
    };
    const cell = (/** @type {Line | undefined} */ line, /** @type {(number | undefined)[]} */ ...numbers) =>
      line
        ? html`<${TAGS[line.sign]} class="diff-line">
            ${gutter(line, ...numbers)}<code data-sign=${line.sign} class=${line.noNewline && line.sign !== " " ? "no-newline" : undefined}>${drawPieces(line.pieces)}</code>
          <//>`
        : html`<div class="diff-line absent" />`;
    const single = (/** @type {Line} */ line) => ({
      lines: [line],
      drawn: cell(line, line.oldLine, line.sign === "-" ? undefined : line.line),
    });
    const double = (/** @type {Pair} */ [old, now]) => ({
      lines: [old, now],
      drawn: html`<div class="diff-pair">${cell(old, old?.oldLine)}${cell(now, now?.line)}</div>`,
    });
    return prepared.map(({ lines, pairs }) => (split ? pairs.map(double) : lines.map(single)));
  }, [prepared, split, takesComments, name]);

  const box = (/** @type {Comment} */ comment) => {
    const change = (/** @type {Comment | undefined} */ changed) =>
      setComments(comments.flatMap((other) => (other === comment ? (changed ?? []) : other)));
    return html`<${CommentBox} key="${comment.line} ${comment.isRemoved}" comment=${comment} change=${change} />`;
  };
  const gap = (/** @type {number} */ index) => {
    const oldNumbers = (/** @type {DiffLine[]} */ hunk = []) => hunk.flatMap(({ oldLine }) => oldLine ?? []);
    const skipped = (oldNumbers(hunks[index])[0] ?? 1) - (oldNumbers(hunks[index - 1]).at(-1) ?? 0) - 1;
    if (skipped <= 0) return null;
    const words = count(skipped, "unchanged line");
    return expand
      ? html`<button type="button" class="diff-gap" onClick=${() => current.current.expand?.()}>${words}</button>`
      : html`<div class="diff-gap">${words}</div>`;
  };
  return useMemo(
    () =>
      html`<div class="diff" role="group" aria-label="Lines of ${file}" tabindex="0" onKeyDown=${moveByKey}>
        ${rows.map((hunk, index) => [
          gap(index),
          hunk.map(({ lines, drawn }) => [drawn, own.filter((comment) => lines.some((line) => isOn(comment, line))).map(box)]),
        ])}
      </div>`,
    [rows, own.length > 0 && comments],
  );
}

/**
 * A whole text as one hunk in which nothing has changed.
 * @param {string} text
 * @returns {DiffLine[][]}
 */
export function unchangedHunks(text) {
  return [text.replace(/\n$/, "").split("\n").map((line, index) => ({ sign: " ", line: index + 1, text: line }))];
}
