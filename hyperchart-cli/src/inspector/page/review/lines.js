// Works out how the lines of a diff look: their syntax, the words that changed, and which stand side by side.

/** @import { DiffLine } from "../api.js" */
/** @import { Piece } from "../content/highlight.js" */
import { highlight } from "../content/highlight.js";
/* global Diff */
import "../vendor/diff.js";

/** @typedef {DiffLine & { pieces: Piece[] }} Line */
/** @typedef {[old: Line | undefined, now: Line | undefined]} Pair */

/** Longer lines, and lines with less than this share in common, get no marks on their words. */
const MAX_LINE_CHARS = 600;
const LEAST_IN_COMMON = 0.4;

/**
 * Splits pieces so that the characters for which `isChanged` is true are pieces of their own.
 * @param {Piece[]} pieces
 * @param {boolean[]} isChanged
 */
function marked(pieces, isChanged) {
  /** @type {Piece[]} */
  const parts = [];
  let offset = 0;
  for (const { text, kind } of pieces) {
    let start = 0;
    for (let end = 1; end <= text.length; end++) {
      if (end < text.length && isChanged[offset + end] === isChanged[offset + start]) continue;
      parts.push({ text: text.slice(start, end), kind, isChanged: isChanged[offset + start] });
      start = end;
    }
    offset += text.length;
  }
  return parts;
}

/**
 * @param {Line} old
 * @param {Line} now
 */
function markWords(old, now) {
  const longest = Math.max(old.text.length, now.text.length);
  if (longest > MAX_LINE_CHARS) return;
  const words = (/** @type {string} */ text) => [...(text.match(/[\p{L}\p{N}_]+|[ \t]+|[^]/gu) ?? [])];
  const runs = Diff.diffArrays(words(old.text), words(now.text)).map((run) => ({ ...run, text: run.value.join("") }));
  const kept = runs.filter((run) => !run.added && !run.removed).map((run) => run.text).join("");
  const shortest = Math.min(old.text.trim().length, now.text.trim().length);
  if (kept.trim().length < LEAST_IN_COMMON * shortest) return;

  const flags = (/** @type {typeof runs} */ side) => side.flatMap((run) => Array(run.text.length).fill(run.added || run.removed));
  old.pieces = marked(old.pieces, flags(runs.filter((run) => !run.added)));
  now.pieces = marked(now.pieces, flags(runs.filter((run) => !run.removed)));
}

/**
 * A hunk's lines in order, and as pairs of an old line and the one that took its place.
 * @param {DiffLine[]} hunk
 * @param {string} language
 */
export function prepare(hunk, language) {
  /** @type {Line[]} */
  const lines = hunk.map((line) => ({ ...line, pieces: [] }));
  for (const other of hunk.some(({ sign }) => sign === "-") ? ["+", "-"] : ["-"]) {
    const side = lines.filter(({ sign }) => sign !== other);
    const pieces = highlight(side.map(({ text }) => text), language);
    side.forEach((line, index) => (line.pieces = pieces[index]));
  }

  /** @type {Pair[]} */
  const pairs = [];
  // The first removed line that no added line stands beside yet.
  let unmatched = 0;
  for (const line of lines) {
    if (line.sign === "-") {
      pairs.push([line, undefined]);
    } else if (line.sign === "+" && unmatched < pairs.length) {
      const pair = pairs[unmatched++];
      pair[1] = line;
      if (pair[0]) markWords(pair[0], line);
    } else {
      unmatched = pairs.push([line.sign === " " ? line : undefined, line]);
    }
  }
  return { lines, pairs };
}
