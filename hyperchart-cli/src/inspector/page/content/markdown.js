// Markdown, drawn from the parser's tokens. HTML in it stays text, no image is fetched, and nothing in it is hidden.

/** @import { MarkedToken, Token, Tokens } from "../vendor/marked.js" */
/** @import { Children } from "../base/ui.js" */
import { html, useMemo, useState } from "../base/ui.js";
import { Lexer } from "../vendor/marked.js";
import { drawPieces, highlight } from "./highlight.js";
import { Text } from "./value.js";

/** Longer text is shown as it is. */
const MAX_CHARS = 100_000;
const MAX_INLINE_CHARS = 1000;

/**
 * @param {Token[] | undefined} tokens
 * @returns {Children}
 */
function draw(tokens = []) {
  return tokens.map((token) => drawToken(/** @type {MarkedToken} */ (token)));
}

/** @param {Tokens.Table} table */
function drawTable({ header, rows }) {
  const row = (/** @type {Tokens.TableCell[]} */ cells) =>
    html`<tr>
      ${cells.map((cell) => html`<${cell.header ? "th" : "td"} class=${cell.align}>${draw(cell.tokens)}<//>`)}
    </tr>`;
  return html`<div class="table-box"><table><thead>${row(header)}</thead><tbody>${rows.map(row)}</tbody></table></div>`;
}

/** @param {MarkedToken} token */
function drawToken(token) {
  switch (token.type) {
    case "space":
      return null;
    case "paragraph":
      return html`<p>${draw(token.tokens)}</p>`;
    case "heading":
      return html`<div class="heading level-${token.depth}" role="heading" aria-level=${token.depth + 2}>${draw(token.tokens)}</div>`;
    case "blockquote":
    case "strong":
    case "em":
    case "del":
      return html`<${token.type}>${draw(token.tokens)}<//>`;
    case "hr":
    case "br":
      return html`<${token.type} />`;
    case "list":
      return html`<${token.ordered ? "ol" : "ul"} start=${token.start || undefined}>
        ${token.items.map((item) => html`<li>${draw(item.tokens)}</li>`)}
      <//>`;
    case "checkbox":
      return html`<input type="checkbox" disabled checked=${token.checked} />`;
    case "table":
      return drawTable(token);
    case "code": {
      const lines = highlight(token.text.split("\n"), token.lang?.split(/[\s,]/)[0] ?? "");
      return html`<pre class="text code">${lines.map((pieces, index) => [index > 0 && "\n", drawPieces(pieces)])}</pre>`;
    }
    case "codespan":
      return html`<code>${token.text}</code>`;
    case "link":
      if (!/^(https?:\/\/|mailto:)/i.test(token.href)) return token.raw;
      return html`<a href=${token.href} title=${token.href} target="_blank" rel="noreferrer noopener">${draw(token.tokens)}</a>`;
    case "text":
      return token.tokens ? draw(token.tokens) : token.text;
    case "escape":
      return token.text;
    default:
      return html`<span class="verbatim">${token.raw}</span>`;
  }
}

/** @param {string} text */
function parse(text) {
  try {
    return text.length > MAX_CHARS ? undefined : draw(Lexer.lex(text, { gfm: true, breaks: true }));
  } catch (error) {
    // Quotes within quotes can be deeper than the stack. Firefox has an error of its own for that.
    if (error instanceof RangeError || (error instanceof Error && error.name === "InternalError")) return undefined;
    throw error;
  }
}

/**
 * Where formatting has taken characters away, a button shows the text as it was written.
 * @param {{ text: string, kind?: string }} props
 */
export function Markdown({ text, kind = "" }) {
  const [showsSource, setShowsSource] = useState(false);
  const drawn = useMemo(() => html`<div class="markdown">${parse(text) ?? html`<${Text} text=${text} kind="plain" />`}</div>`, [text]);
  const toggle = html`<button
    type="button"
    class="source-toggle"
    aria-label="Show the text as it was written"
    aria-pressed=${showsSource}
    onClick=${() => setShowsSource(!showsSource)}
  />`;
  return html`<div class="prose ${kind}">
    ${/[*_#\\[|~<]/.test(text) && toggle}${showsSource ? html`<${Text} text=${text} kind="plain code" />` : drawn}
  </div>`;
}

/**
 * A doc comment, whose lines were broken only to fit the source.
 * @param {{ text: string }} props
 */
export function Doc({ text }) {
  return html`<${Markdown} kind="lede" text=${text.includes("```") ? text : text.replace(/(?<!\n)\n(?![\n\-*|\d])/g, " ")} />`;
}

/**
 * A line or two with their code and emphasis drawn. It has no links, so it can stand in a link or a label.
 * @param {{ text: string }} props
 */
export function Inline({ text }) {
  /** @type {(tokens: Token[]) => Children} */
  const drawInline = (tokens) =>
    /** @type {MarkedToken[]} */ (tokens).map((token) => {
      if (token.type === "strong" || token.type === "em") return html`<${token.type}>${drawInline(token.tokens)}<//>`;
      return token.type === "codespan" ? drawToken(token) : token.raw;
    });
  return useMemo(() => (text.length > MAX_INLINE_CHARS ? text : drawInline(Lexer.lexInline(text, { gfm: true }))), [text]);
}
