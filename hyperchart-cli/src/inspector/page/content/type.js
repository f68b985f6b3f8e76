// A type, as the parts that its form would ask for.

/** @import { Input, Variant } from "../api.js" */
/** @import { Children } from "../base/ui.js" */
import { html } from "../base/ui.js";
import { Pairs } from "../base/widgets.js";
import { Inline } from "./markdown.js";

const WORDS = { text: "text", integer: "integer", number: "number", checkbox: "boolean", nothing: "null", json: "any JSON" };

/**
 * A type in a few words, and the input whose parts go with them.
 * @param {Input} input
 * @returns {{ words: string, inner?: Input }}
 */
function summary(input) {
  switch (input.kind) {
    case "choice":
      return input.variants.some((variant) => variant.input ?? variant.description)
        ? { words: "one of", inner: input }
        : { words: input.variants.map(({ name }) => name).join(" | ") };
    case "group":
      return { words: "object", inner: input };
    case "tuple":
      return { words: `(${input.parts.map((part) => summary(part).words).join(", ")})` };
    case "list":
    case "map": {
      const { words, inner } = summary(input.kind === "list" ? input.item : input.value);
      return { words: `${input.kind} of ${words}`, inner };
    }
    default:
      return { words: WORDS[input.kind] };
  }
}

/**
 * An event's value is its `output`.
 * @param {Variant} variant
 */
function carried({ input }) {
  const isEvent = input?.kind === "group" && input.fields.length === 1 && input.fields[0].name === "output";
  return isEvent ? input.fields[0].input : input;
}

/**
 * @param {string} name
 * @param {Input | undefined} input
 * @param {string | undefined} doc
 * @returns {[Children, Children]}
 */
function part(name, input, doc) {
  const type = input ? html`<${Type} input=${input} />` : html`<code class="type">no value</code>`;
  return [name, [doc && html`<span class="doc"><${Inline} text=${doc} /></span>`, type]];
}

/** @param {{ input: Input }} props */
export function Type({ input }) {
  const { words, inner } = summary(input);
  const fields = inner?.kind === "group" ? inner.fields : [];
  const variants = inner?.kind === "choice" ? inner.variants : [];
  const rows = [
    ...fields.map((field) => part(field.name ?? "…", field.input, field.input.description)),
    ...variants.map((variant) => part(variant.name, carried(variant), variant.description)),
  ];
  const isObvious = rows.length > 0 && words === "object" && !input.isOptional;
  return html`<div class="typed">
    ${!isObvious && html`<code class="type">${words}${input.isOptional && ", optional"}</code>`}
    ${rows.length > 0 && html`<${Pairs} rows=${rows} />`}
  </div>`;
}
