// Splits code into coloured pieces. The highlighter's markup is only read, and never reaches the document.

import { html } from "../base/ui.js";
import highlighter from "../vendor/highlight.js";

/** @typedef {{ text: string, kind: string, isChanged?: boolean }} Piece */

/** Longer code is left plain, since colouring it would hold the page up. */
const MAX_CHARS = 200_000;
/** @type {Record<string, string>} */
const ENTITIES = { "&amp;": "&", "&lt;": "<", "&gt;": ">", "&quot;": '"', "&#x27;": "'" };
/** @type {Record<string, string>} */
const LANGUAGES = { lock: "toml", jsonl: "json", vue: "xml" };
/** Characters that show as nothing, or that turn the text around them. A reviewer must see them. */
const HIDDEN = /([^\P{Cc}\t\n]|[\u200b\u200e\u200f\u202a-\u202e\u2066-\u2069\ufeff\u{e0000}-\u{e007f}])/u;

/** @param {string} path */
export function languageOf(path) {
  const extension = path.toLowerCase().split(/[./]/).at(-1) ?? "";
  return Object.hasOwn(LANGUAGES, extension) ? LANGUAGES[extension] : extension;
}

/**
 * The pieces of each line.
 * @param {string[]} lines
 * @param {string} language
 * @returns {Piece[][]}
 */
export function highlight(lines, language) {
  const code = lines.join("\n");
  if (code.length > MAX_CHARS || !/^[\w+#-]+$/.test(language) || language in {} || !highlighter.getLanguage(language)) {
    return lines.map((text) => [{ text, kind: "" }]);
  }

  /** @type {Piece[][]} */
  const pieces = [[]];
  /** @type {string[]} */
  const kinds = [];
  const markup = highlighter.highlight(code, { language, ignoreIllegals: true }).value;
  for (const [token, kind] of markup.matchAll(/<span class="([^"]*)">|<\/span>|\n|[^<\n]+/g)) {
    if (kind !== undefined) kinds.push(kind);
    else if (token === "</span>") kinds.pop();
    else if (token === "\n") pieces.push([]);
    else pieces.at(-1)?.push({ text: token.replace(/&[#\w]+;/g, (entity) => ENTITIES[entity]), kind: kinds.at(-1) ?? "" });
  }
  return pieces;
}

/** @param {string} text */
export function withHiddenShown(text) {
  if (!HIDDEN.test(text)) return text;
  const name = (/** @type {string} */ char) =>
    char === "\r" ? "CR" : `U+${char.codePointAt(0)?.toString(16).toUpperCase().padStart(4, "0")}`;
  return text.split(HIDDEN).map((part, index) => (index % 2 ? html`<span class="hidden-char">${name(part)}</span>` : part));
}

/** @param {Piece[]} pieces */
export function drawPieces(pieces) {
  return pieces.map(({ text, kind, isChanged }) => {
    if (isChanged) return html`<mark class=${kind}>${withHiddenShown(text)}</mark>`;
    // A line break of two characters matters only where it is what has changed.
    const shown = withHiddenShown(text.replace(/\r$/, ""));
    return kind ? html`<span class=${kind}>${shown}</span>` : shown;
  });
}
