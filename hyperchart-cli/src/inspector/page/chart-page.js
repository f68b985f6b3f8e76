// A chart with no run: its graph, arguments, agents and contracts.

/** @import { Chart, Route, Screen } from "./types.js" */
import { call, url } from "./base/api.js";
import { h, render } from "./base/dom.js";
import { route, selects, template } from "./base/route.js";
import { blank, section, sentence } from "./base/widgets.js";
import { graph } from "./graph/graph.js";
import { masthead } from "./masthead.js";
import { definition, stateHeading } from "./panel/definition.js";
import { type } from "./panel/schema.js";

/** @param {Chart} chart */
function overview(chart) {
  const agents = chart.states
    .filter((state) => state.kind === "agent")
    .map(({ path, settings }) => {
      const setup = [
        settings.profile ?? "default agent",
        settings.model,
        settings.thinking && `${settings.thinking} thinking`,
        settings.tools,
      ];
      return [h("dt", {}, h("a", selects(path), path)), h("dd", {}, setup.filter(Boolean).join(" · "))];
    });
  const contracts = chart.states
    .filter((state) => state.path && (state.reply || state.artifacts.length > 0))
    .map(({ path, reply, artifacts }) => [
      h("dt", {}, h("a", selects(path), path)),
      h(
        "dd",
        {},
        reply && type(reply),
        artifacts.map((file) => h("span", "doc", "leaves ", h("code", {}, file.path))),
      ),
    ]);
  return h(
    "div",
    "view",
    h("h2", "view-title", chart.id),
    definition(chart.states[0]),
    agents.length > 0 && section("Agents", h("dl", "pairs", agents)),
    contracts.length > 0 && section("Contracts", h("dl", "pairs spaced", contracts)),
  );
}

/**
 * @param {Route} opened
 * @returns {Screen}
 */
export function chartPage({ key }) {
  document.title = `${key} · Hyperchart`;
  const main = h("main", "workspace", blank("running", "Loading the chart", "One that has changed is built first."));
  let show = () => {};
  call(url(`charts/${encodeURIComponent(key)}`)).then(
    (/** @type {Chart} */ chart) => {
      const [drawing, panel] = [graph(chart), h("div", "panel")];
      main.replaceChildren(drawing.element, h("div", "side", panel));
      show = () => {
        const state = chart.states.find(({ path }) => path && path === template(route().state ?? ""));
        drawing.select(state?.path);
        render(panel, state?.id, () =>
          state ? h("div", "view", stateHeading(state, state.path), definition(state)) : overview(chart),
        );
      };
      show();
    },
    (error) => main.replaceChildren(blank("failed", "This chart cannot be shown", sentence(error.message))),
  );
  const title = h("div", "title", h("h1", {}, h("a", selects(undefined), key)), h("span", "chip", "Chart"));
  return { element: h("div", "screen", masthead(title), main), navigate: () => show(), close() {} };
}
