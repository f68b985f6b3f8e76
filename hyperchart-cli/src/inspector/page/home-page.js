// The project's runs, those that wait for a person first, and its charts.

/** @import { Screen, Summary } from "./types.js" */
import { call, listen, url } from "./base/api.js";
import { h, render, renderEach } from "./base/dom.js";
import { count, live, money, number, readable } from "./base/format.js";
import { icon } from "./base/icons.js";
import { address } from "./base/route.js";
import { blank, button, runChip, sentence, toast } from "./base/widgets.js";
import { masthead } from "./masthead.js";

const PAGE = 30;

/** @type {[title: string, holds: (run: Summary) => boolean][]} */
const GROUPS = [
  ["Waiting for you", (run) => run.gates.length > 0],
  ["Running", (run) => ["starting", "running", "stopping", "waiting"].includes(run.state)],
  ["Earlier", () => true],
];

/** @param {Summary} run */
function runRow(run) {
  const place = run.place && run.state !== "complete" && h("code", {}, readable(run.place, 16));
  const more = run.gates.length > 1 && `and ${count(run.gates.length - 1, "more question")}`;
  return h(
    "a",
    { class: "run-row", href: address({ page: "runs", key: run.runId }) },
    runChip(run.state, run.gates.length > 0),
    h(
      "span",
      "run-name",
      h("strong", {}, run.chartId ?? "unknown chart"),
      h("code", {}, run.runId, run.branch !== "main" && ` · ${run.branch}`),
    ),
    h("span", "run-place", place, run.error ?? more),
    h("span", "amount", run.costUsd > 0 && money(run.costUsd)),
    h("span", "amount", run.updatedAt > 0 && live("ago", run.updatedAt)),
  );
}

/** @param {string} title */
function group(title) {
  const [tally, rows] = [h("span", "tally"), h("div", "card")];
  /** @type {Summary[]} */
  let runs = [];
  let most = PAGE;
  const more = button("Show more", () => ((most += PAGE * 3), show(runs)));
  const element = h("section", { class: "group", hidden: true }, h("h2", {}, title, tally), rows, more);
  const show = (/** @type {Summary[]} */ all) => {
    runs = all;
    [element.hidden, more.hidden, tally.textContent] = [all.length === 0, all.length <= most, number(all.length)];
    renderEach(rows, all.slice(0, most), runRow);
  };
  return { element, show };
}

/** @param {{ key: string, doc?: string }[]} charts */
function chartCards(charts) {
  const cards = charts.map(({ key, doc }) =>
    h(
      "a",
      { class: "card chart-card", href: address({ page: "charts", key }) },
      h("strong", {}, icon("chart"), key),
      doc && h("span", {}, doc),
    ),
  );
  return h("section", "group", h("h2", {}, "Charts"), h("div", "chart-cards", cards));
}

/** @returns {Screen} */
export function homePage() {
  document.title = "Hyperchart";
  /** @type {Summary[]} */
  let runs = [];
  const [groups, note] = [GROUPS.map(([title]) => group(title)), h("div", {}, blank("running", "Reading the runs"))];
  const search = h("input", {
    type: "search",
    placeholder: "Filter runs",
    "aria-label": "Filter runs",
    input: () => show(),
  });
  const everywhere = h("input", { type: "checkbox", change: () => show() });
  const others = h("span");
  const scope = h("label", { class: "check", hidden: true }, everywhere, others);
  const main = h(
    "main",
    "home-page",
    h("div", "home-title", h("h1", {}, "Runs"), scope, search),
    note,
    groups.map(({ element }) => element),
  );

  const show = () => {
    const elsewhere = runs.filter((run) => !run.inProject).length;
    // With no run in this project, the others are all there is to show.
    scope.hidden = elsewhere === 0 || elsewhere === runs.length;
    others.textContent = `Other projects (${number(elsewhere)})`;
    const matches = (/** @type {Summary} */ run) =>
      [run.runId, run.chartId, run.state, run.place]
        .join(" ")
        .toLowerCase()
        .includes(search.value.trim().toLowerCase());
    const shown = runs.filter((run) => (run.inProject || everywhere.checked || scope.hidden) && matches(run));
    groups.forEach((one, at) => one.show(shown.filter((run) => GROUPS.findIndex(([, holds]) => holds(run)) === at)));
    render(note, [runs.length > 0, shown.length > 0], () =>
      runs.length === 0
        ? blank(
            "chart",
            "No runs yet",
            "Start one with ",
            h("code", {}, "hyperchart run CHART"),
            ", and it will show here.",
          )
        : shown.length === 0 && blank("cancelled", "No run matches"),
    );
  };

  call(url("charts")).then(
    (charts) => charts.length > 0 && main.append(chartCards(charts)),
    (error) => toast(error.message, "failed"),
  );
  const close = listen(
    url("events"),
    (all) => ((runs = all), show()),
    (problem) => render(note, problem, () => blank("failed", "The runs cannot be listed", sentence(problem))),
  );
  return {
    element: h("div", "screen", masthead(h("strong", "brand", "Hyperchart")), h("div", "scroller", main)),
    navigate() {},
    close,
  };
}
