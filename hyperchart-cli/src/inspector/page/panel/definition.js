// What the chart says about a state.

/** @import { ChartState } from "../types.js" */
import { h } from "../base/dom.js";
import { prose, readable } from "../base/format.js";
import { icon } from "../base/icons.js";
import { stringify } from "../base/json.js";
import { selects } from "../base/route.js";
import { section, sentence } from "../base/widgets.js";
import { type } from "./schema.js";
import { text } from "./value.js";

const TEMPLATES = ["task", "prompt", "notify", "reenter"];

/**
 * A state's name, after links to the containers and items that it is in.
 * @param {ChartState | undefined} state absent if the chart no longer has it
 * @param {string} path
 */
export function stateHeading(state, path) {
  const ends = [...path.matchAll(/[.#]|$/g)].map((match) => match.index);
  const parts = ends.map((end, at) => ({
    to: path.slice(0, end),
    name: readable(path.slice(ends[at - 1] ?? 0, end).replace(/^\./, "")),
  }));
  const last = parts.pop();
  const crumbs = parts
    .filter(({ name }) => !name.startsWith("$worker"))
    .map(({ to, name }) => [h("a", selects(to), name), h("span", "doc", "/")]);
  return h(
    "div",
    "view-heading",
    state && h("span", `tile kind-${state.kind}`, icon(state.kind)),
    h("div", {}, h("h2", {}, crumbs, last?.name), h("span", "doc", state?.caption ?? "not in the chart")),
    h(
      "a",
      {
        class: "button bare",
        title: "Back to the overview (Esc)",
        "aria-label": "Back to the overview",
        ...selects(undefined),
      },
      icon("close"),
    ),
  );
}

/**
 * @param {string} title
 * @param {[import("../base/dom.js").Child, import("../base/dom.js").Child][]} rows
 */
function table(title, rows) {
  return (
    rows.length > 0 &&
    section(
      title,
      h(
        "dl",
        "pairs",
        rows.map(([name, content]) => [h("dt", {}, name), h("dd", {}, content)]),
      ),
    )
  );
}

/** @param {string} template */
function withHoles(template) {
  return h(
    "pre",
    "text bounded",
    template.split(/(\{[\w.():]+\})/).map((part, at) => (at % 2 ? h("code", "hole", part) : part)),
  );
}

/** @param {ChartState} state */
export function definition({ kind, doc, settings, inputs, reply, artifacts, messages, ways }) {
  const all = Object.entries(settings);
  const parameter = (/** @type {ChartState["inputs"][0]} */ input) => [
    input.doc && h("span", "doc", input.doc),
    input.schema && type(input.schema),
    input.default !== undefined && h("span", "doc", "default ", h("code", "literal", stringify(input.default))),
  ];
  return h(
    "div",
    "sections",
    doc && prose(doc),
    all
      .filter(([name]) => TEMPLATES.includes(name))
      .map(([name, template]) => section(sentence(name), withHoles(template))),
    table(
      "Settings",
      all.filter(([name]) => !TEMPLATES.includes(name)).map(([name, words]) => [name, text(words, "plain code")]),
    ),
    table(
      kind === "chart" ? "Arguments" : "Inputs",
      inputs.map((input) => [input.name, parameter(input)]),
    ),
    reply && section(kind === "chart" ? "Output" : "Reply", type(reply)),
    table(
      "Artifacts",
      artifacts.map(({ name, path, schema }) => [name, [h("code", {}, path), schema && type(schema)]]),
    ),
    table(
      "Messages",
      messages.map((message) => [
        message.name,
        [type(message.schema), message.reply && h("span", "doc", "replies with"), message.reply && type(message.reply)],
      ]),
    ),
    table(
      "Transitions",
      ways.map((way) => [
        way.when,
        h("code", {}, "→ ", h("a", selects(way.to), way.to.split(".").at(-1)), way.with && `(${way.with})`),
      ]),
    ),
  );
}
