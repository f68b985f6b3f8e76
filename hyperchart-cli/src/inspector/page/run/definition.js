// What the chart says about a state.

/** @import { DrawnState, Input } from "../api.js" */
/** @import { Children } from "../base/ui.js" */
import { readable, sentence } from "../base/format.js";
import { Icon } from "../base/icons.js";
import { stringify } from "../base/json.js";
import { instanceOf, linkTo } from "../base/route.js";
import { html } from "../base/ui.js";
import { Pairs, Section } from "../base/widgets.js";
import { Doc, Inline } from "../content/markdown.js";
import { Type } from "../content/type.js";
import { Text } from "../content/value.js";

const TEMPLATES = ["task", "prompt", "notify", "reenter"];

/**
 * A state's name, after links to the containers and items that it is in.
 * @param {{ state: DrawnState | undefined, path: string }} props `state` is absent if the chart no longer has it
 */
export function StateHeading({ state, path }) {
  const ends = [...path.matchAll(/[.#]|$/g)].map((match) => match.index);
  const parts = ends.map((end, index) => ({
    to: path.slice(0, end),
    name: readable(path.slice(ends[index - 1] ?? 0, end).replace(/^\./, "")),
  }));
  const last = parts.pop();
  const crumbs = parts
    .filter(({ name }) => !name.startsWith("$worker"))
    .map(({ to, name }) => html`<a href=${linkTo(to)}>${name}</a><span class="doc">/</span>`);
  return html`<div class="view-heading">
    ${state && html`<span class="tile kind-${state.kind}"><${Icon} name=${state.kind} /></span>`}
    <div><h2>${crumbs}${last?.name}</h2><span class="doc">${state?.caption ?? "not in the chart"}</span></div>
    <a class="button bare" title="Back to the overview (Esc)" aria-label="Back to the overview" href=${linkTo()}><${Icon} name="close" /></a>
  </div>`;
}

/**
 * @param {string} title
 * @param {Children[][]} rows
 */
function table(title, rows) {
  return rows.length > 0 && html`<${Section} title=${title}><${Pairs} rows=${rows} /><//>`;
}

/** @param {Input | undefined} input */
function type(input) {
  return input && html`<${Type} input=${input} />`;
}

/** @param {string} template */
function withHoles(template) {
  const parts = template.split(/(\{[\w.():]+\})/).map((part, index) => (index % 2 ? html`<code class="hole">${part}</code>` : part));
  return html`<pre class="text bounded">${parts}</pre>`;
}

/** @param {{ state: DrawnState }} props */
export function Definition({ state: { kind, doc, settings, inputs, replyForm, artifacts, messages, ways } }) {
  const all = Object.entries(settings).map(([name, text]) => [name, `${text}`]);
  const templates = all.filter(([name]) => TEMPLATES.includes(name));
  const others = all.filter(([name]) => !TEMPLATES.includes(name));
  const parameters = inputs.map((input) => [
    input.name,
    html`${input.doc && html`<span class="doc"><${Inline} text=${input.doc} /></span>`}${type(input.form)}
    ${input.default !== undefined && html`<span class="doc">default <code class="literal">${stringify(input.default)}</code></span>`}`,
  ]);
  const protocol = messages.map((message) => [
    message.name,
    html`${type(message.form)}${message.replyForm && html`<span class="doc">replies with</span>${type(message.replyForm)}`}`,
  ]);
  const transitions = ways.map((way) => [
    way.when,
    html`<code>→ <a href=${linkTo(instanceOf(way.to))}>${way.to.split(".").at(-1)}</a>${way.with && `(${way.with})`}</code>`,
  ]);
  return html`<div class="sections">
    ${doc && html`<${Doc} text=${doc} />`}
    ${templates.map(([name, template]) => html`<${Section} title=${sentence(name)}>${withHoles(template)}<//>`)}
    ${table("Settings", others.map(([name, text]) => [name, html`<${Text} text=${text} kind="plain code" />`]))}
    ${table(kind === "chart" ? "Arguments" : "Inputs", parameters)}
    ${replyForm && html`<${Section} title=${kind === "chart" ? "Output" : "Reply"}>${type(replyForm)}<//>`}
    ${table("Artifacts", artifacts.map(({ name, path, form }) => [name, html`<code>${path}</code>${type(form)}`]))}
    ${table("Messages", protocol)} ${table("Transitions", transitions)}
  </div>`;
}
