// A run's values and texts, laid out for reading.

/** @import { Json } from "../api.js" */
import { count, number } from "../base/format.js";
import { stringify } from "../base/json.js";
import { html, useState } from "../base/ui.js";
import { Button, Disclosure } from "../base/widgets.js";
import { Markdown } from "./markdown.js";

/** More than these are shown on request. */
const ENTRIES = 30;
const CHARS = 20_000;
const OPEN_DEPTH = 3;
/** A heading, a fence or a table's rule, on a line of its own. */
const LOOKS_LIKE_MARKDOWN = /^(#{1,6} \S.*\n\n|```|\|[ :]?-{3})/m;

/** @param {{ text: string, kind?: string }} props */
export function Text({ text, kind = "" }) {
  const [isWhole, setWhole] = useState(false);
  const isCut = !isWhole && text.length > CHARS;
  const more = html`<${Button} label="Show all ${number(text.length)} characters" kind="small" onClick=${() => setWhole(true)} />`;
  // Carets under a line point at the wrong place if that is wrapped.
  const columns = /^[ |]*\^+/m.test(text.slice(0, CHARS)) ? "columns" : "";
  return html`<pre class="text ${kind} ${columns}">${isCut ? [text.slice(0, CHARS), "…\n", more] : text}</pre>`;
}

/** @param {{ entries: [string, Json][], isList: boolean, depth: number }} props */
function Entries({ entries, isList, depth }) {
  const [most, setMost] = useState(ENTRIES);
  const pair = (/** @type {[string, Json]} */ [key, part]) =>
    html`<dt>${key}</dt><dd><${Value} value=${part} depth=${depth + 1} /></dd>`;
  return html`<dl class="pairs ${isList ? "indexed" : ""}">
    ${entries.slice(0, most).map(pair)}
    ${entries.length > most &&
    html`<dd class="more">
      <${Button} label="Show more of ${number(entries.length)}" kind="small" onClick=${() => setMost(most + 10 * ENTRIES)} />
    </dd>`}
  </dl>`;
}

/** @param {{ value: Json, depth?: number }} props */
export function Value({ value, depth = 0 }) {
  if (typeof value === "string" && value !== "") {
    return LOOKS_LIKE_MARKDOWN.test(value) ? html`<${Markdown} text=${value} />` : html`<${Text} text=${value} kind="plain" />`;
  }
  const entries = value !== null && typeof value === "object" ? Object.entries(value) : [];
  if (entries.length === 0) return html`<code class="literal">${stringify(value)}</code>`;

  const isList = Array.isArray(value);
  const list = html`<${Entries} entries=${entries} isList=${isList} depth=${depth} />`;
  if (depth < OPEN_DEPTH) return list;
  return html`<${Disclosure} kind="nested" summary=${count(entries.length, isList ? "item" : "field")}>${list}<//>`;
}
