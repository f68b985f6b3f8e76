// Draws the server's form model. It only edits a draft: the server says what that means, and what is wrong with it.

/** @import { Field, Input } from "../api.js" */
/** @import { Children } from "../base/ui.js" */
import { sentence } from "../base/format.js";
import { html, useLayoutEffect, useRef } from "../base/ui.js";
import { Button, typed } from "../base/widgets.js";
import { Inline } from "./markdown.js";

/**
 * @template {Input["kind"]} [Kind=Input["kind"]]
 * @typedef {object} Props
 * @property {Input & { kind: Kind }} input
 * @property {any} draft
 * @property {(draft: any) => void} set
 * @property {string} label
 * @property {number[]} [wrong] the indexes that lead from this draft to the part that was refused
 */

/**
 * The props for the part of a draft at `index`.
 * @param {Pick<Props, "draft" | "set" | "wrong">} whole
 * @param {number} index
 */
function partOf({ draft, set, wrong }, index) {
  return {
    draft: draft[index],
    set: (/** @type {unknown} */ part) => set(draft.with(index, part)),
    wrong: wrong?.[0] === index ? wrong.slice(1) : undefined,
  };
}

/** @param {Props} props */
function attributes({ label, wrong }) {
  return { "aria-label": label, "aria-invalid": wrong?.length === 0 ? "true" : undefined };
}

/** @param {Props<"text" | "json">} props */
function TextArea(props) {
  const isJson = props.input.kind === "json";
  return html`<textarea
    ...${attributes(props)}
    class=${isJson ? "code" : undefined}
    placeholder=${isJson ? "JSON" : undefined}
    spellcheck=${!isJson}
    rows="1"
    value=${props.draft}
    onInput=${typed(props.set)}
  />`;
}

/** @param {Props<"integer" | "number">} props */
function Digits(props) {
  return html`<input ...${attributes(props)} class="number" placeholder=${props.input.kind} value=${props.draft} onInput=${typed(props.set)} />`;
}

/** @param {Props<"checkbox">} props */
function Tick(props) {
  return html`<input ...${attributes(props)} type="checkbox" checked=${props.draft} onChange=${() => props.set(!props.draft)} />`;
}

/** @param {Props<"choice">} props */
function Choice(props) {
  const { input, draft, set } = props;
  const chosen = draft && input.variants[draft[0]];
  const choose = (/** @type {string} */ value) =>
    set(value === "" ? null : [Number(value), input.variants[Number(value)].input?.initial ?? null]);
  return html`<div class="stack alternative">
    <select ...${attributes(props)} onChange=${typed(choose)}>
      <option value="" selected=${!chosen}>${input.isOptional ? "None" : "Choose…"}</option>
      ${input.variants.map((variant, index) => html`<option value=${index} selected=${variant === chosen}>${variant.name}</option>`)}
    </select>
    ${chosen?.description && html`<span class="doc"><${Inline} text=${chosen.description} /></span>`}
    ${chosen?.input && html`<${Control} key=${draft[0]} input=${chosen.input} label=${chosen.name} ...${partOf(props, 1)} />`}
  </div>`;
}

/** @param {string} name */
export function fieldTitle(name) {
  return sentence(name.replace(/([a-z])([A-Z])/g, (_, last, first) => `${last} ${first.toLowerCase()}`).replaceAll("_", " "));
}

/** @param {Props} props */
function Titled(props) {
  const { input, label } = props;
  const isSimple = ["text", "json", "integer", "number", "checkbox"].includes(input.kind);
  if (input.kind === "nothing") return null;
  return html`<${isSimple ? "label" : "div"} class="field">
    <span class="field-name">${label}${input.isOptional && html`<small>optional</small>`}</span>
    ${input.description && html`<span class="doc"><${Inline} text=${input.description} /></span>`}
    <${Control} ...${props} />
  <//>`;
}

/** @param {Props<"group">} props */
function Group(props) {
  const field = (/** @type {Field} */ { name, input }, /** @type {number} */ index) => {
    const flattened = input.kind === "choice" ? "Kind" : "Other fields";
    return html`<${Titled} input=${input} label=${name ? fieldTitle(name) : flattened} ...${partOf(props, index)} />`;
  };
  return html`<div class="fields">${props.input.fields.map(field)}</div>`;
}

/** @param {Props<"tuple">} props */
function Tuple(props) {
  const part = (/** @type {Input} */ input, /** @type {number} */ index) =>
    html`<${Control} input=${input} label="${props.label}, part ${index + 1}" ...${partOf(props, index)} />`;
  return html`<div class="together">${props.input.parts.map(part)}</div>`;
}

/** @type {Input} */
const KEY = { kind: "text", isOptional: false, initial: "" };

/** @param {Props<"list" | "map">} props */
function Several(props) {
  const { input, draft, set, label } = props;
  const box = useRef(/** @type {HTMLElement | null} */ (null));
  const hasAdded = useRef(false);
  useLayoutEffect(() => {
    const added = hasAdded.current && box.current?.querySelector(":scope > .repeated:last-of-type :is(input, textarea, select)");
    if (added instanceof HTMLElement) added.focus();
    hasAdded.current = false;
  });
  const add = () => {
    hasAdded.current = true;
    set([...draft, input.kind === "list" ? input.item.initial : ["", input.value.initial]]);
  };
  const entry = (/** @type {number} */ index) => {
    const part = partOf(props, index);
    if (input.kind === "list") return html`<${Control} input=${input.item} label="${label}, item ${index + 1}" ...${part} />`;
    return html`<div class="together">
      <${Control} input=${KEY} label="${label}, key ${index + 1}" ...${partOf(part, 0)} />
      <${Control} input=${input.value} label="${label}, value ${index + 1}" ...${partOf(part, 1)} />
    </div>`;
  };
  const row = (/** @type {unknown} */ _, /** @type {number} */ index) =>
    html`<div class="repeated">
      ${entry(index)}
      <${Button} label="Remove ${index + 1} of ${label}" symbol="close" kind="bare" onClick=${() => set(draft.toSpliced(index, 1))} />
    </div>`;
  return html`<div class="several" role="group" aria-label=${label} tabindex="-1" ref=${box}>
    ${draft.map(row)}<${Button} label="Add" symbol="plus" kind="small" onClick=${add} />
  </div>`;
}

/** @type {Record<Input["kind"], (props: any) => Children>} */
const CONTROLS = {
  text: TextArea,
  json: TextArea,
  integer: Digits,
  number: Digits,
  checkbox: Tick,
  nothing: () => null,
  choice: Choice,
  group: Group,
  tuple: Tuple,
  list: Several,
  map: Several,
};

/** @param {Props} props */
function Control(props) {
  const { input, draft, set, label } = props;
  const control = html`<${CONTROLS[input.kind]} ...${props} />`;
  if (!input.whenGiven) return control;
  return html`<div class="several">
    ${draft && control}
    <${Button} label=${draft ? `Leave out ${label}` : `Give ${label}`} kind="small" onClick=${() => set(draft ? null : input.whenGiven)} />
  </div>`;
}

/**
 * The fields for a whole value.
 * @param {Props} props
 */
export function Fields(props) {
  return html`<${props.input.kind === "group" && !props.input.isOptional ? Control : Titled} ...${props} />`;
}

/**
 * Differs between forms that a draft may not fit, as after a chart has been edited.
 * @param {unknown} form
 */
export function shapeOf(form) {
  let hash = 0;
  for (const char of JSON.stringify(form)) hash = (Math.imul(hash, 31) + char.charCodeAt(0)) | 0;
  return hash;
}
