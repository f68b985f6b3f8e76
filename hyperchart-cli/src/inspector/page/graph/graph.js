// A chart, with how far a run has come in it. Its containers fold, and its states can be found by name.

/** @import { Drawing, DrawnState, RunSnapshot } from "../api.js" */
import { readable } from "../base/format.js";
import { Icon } from "../base/icons.js";
import { go, instanceOf, itemOf, linkTo, route, selection, template } from "../base/route.js";
import { html, useLayoutEffect, useMemo, useRef, useState } from "../base/ui.js";
import { Button, Search, useFill } from "../base/widgets.js";
import { Edge, FoldButton, Start, State } from "./shapes.js";
import { Viewport } from "./viewport.js";

/** How many states a search lists. */
const FOUND = 12;

function foldedPaths() {
  return route().folded?.split(",") ?? [];
}

/** @param {string[]} paths */
function setFolded(paths) {
  go({ folded: paths.join(",") || undefined }, { replace: true });
}

/** @param {{ text: string, setText: (text: string) => void, found: DrawnState[] }} props */
function Finder({ text, setText, found }) {
  const choose = (/** @type {DrawnState} */ { path }) => {
    const folded = foldedPaths().filter((container) => !path.startsWith(`${container}.`));
    setText("");
    go({ ...selection(instanceOf(path)), folded: folded.join(",") || undefined });
  };
  const onKeyDown = (/** @type {KeyboardEvent} */ event) => {
    if (event.key === "Enter" && event.target instanceof HTMLInputElement && found[0]) choose(found[0]);
  };
  const row = (/** @type {DrawnState} */ state) =>
    html`<button key=${state.id} type="button" class="row kind-${state.kind}" onClick=${() => choose(state)}>
      <${Icon} name=${state.kind} /><code>${state.path}</code>
    </button>`;
  return html`<div class="finder" onKeyDown=${onKeyDown}>
    <${Search} label="Find a state" value=${text} search=${setText} />
    ${text && html`<div class="found">${found.slice(0, FOUND).map(row)}${found.length === 0 && html`<p class="list-note">No state has that name.</p>`}</div>`}
  </div>`;
}

/**
 * The states that are not inside a folded container, and those that hold others.
 * @param {Drawing} chart
 */
function outline({ states: [root, ...states] }) {
  const open = new Set([root.id]);
  const shown = states.filter(({ id, parent, header }) => {
    const isShown = open.has(parent ?? root.id);
    if (isShown && header) open.add(id);
    return isShown;
  });
  return { root, shown, byId: new Map(shown.map((state) => [state.id, state])), containers: new Set(states.map(({ parent }) => parent)) };
}

/**
 * The state that a person most likely wants to see.
 * @param {DrawnState[]} shown
 * @param {RunSnapshot} run
 */
function liveliest(shown, run) {
  const statuses = new Map(run.states.map(({ id, status }) => [id, status]));
  const having = (/** @type {string} */ status) => shown.findLast(({ id }) => statuses.get(id) === status);
  return (run.failure && having("failed")) ?? having("asking") ?? having("running") ?? having("stopped") ?? having("waiting");
}

/** @param {{ chart: Drawing, run?: RunSnapshot }} props */
export function Graph({ chart, run }) {
  const { root, shown, byId, containers } = useMemo(() => outline(chart), [chart]);
  const [text, setText] = useState("");
  const [fills, fillButton] = useFill("the chart");
  const path = template(route().state ?? "");
  const item = run && itemOf(route().state);
  const selected = shown.findLast((state) => `${path}.`.startsWith(`${state.path}.`));
  const wanted = text.trim().toLowerCase();
  const found = chart.states.filter((state) => wanted && state.path.toLowerCase().includes(wanted));
  found.sort((a, b) => Number(b.name.toLowerCase() === wanted) - Number(a.name.toLowerCase() === wanted));

  const scroller = useRef(/** @type {HTMLElement | null} */ (null));
  const viewport = useRef(/** @type {Viewport | undefined} */ (undefined));
  const lastToggled = useRef("");
  useLayoutEffect(() => {
    viewport.current = new Viewport(/** @type {HTMLElement} */ (scroller.current));
    return () => viewport.current?.close();
  }, []);
  useLayoutEffect(() => {
    const [left, , width] = (byId.get(root.initial ?? -1) ?? root).frame;
    viewport.current?.show(root.frame[2], root.frame[3], left + width / 2);
  }, [chart]);
  useLayoutEffect(() => {
    const subject = shown.find((state) => state.path === lastToggled.current) ?? selected;
    lastToggled.current = "";
    if (subject) viewport.current?.reveal(subject.frame);
  }, [selected, chart]);
  const lively = run && liveliest(shown, run);
  useLayoutEffect(() => void (lively && viewport.current?.follow(lively.frame)), [lively]);

  const toggle = (/** @type {DrawnState} */ state) => {
    lastToggled.current = state.path;
    setFolded(state.header ? [...foldedPaths(), state.path] : foldedPaths().filter((other) => other !== state.path));
  };
  const drawing = useMemo(() => {
    const progress = new Map(run?.states.map((state) => [state.id, state]));
    const states = shown.map((state) => {
      const isContainer = containers.has(state.id);
      const kind = found.includes(state) ? "found" : "";
      return html`<g key=${state.id}>
        <${State} ...${{ state, isContainer, kind }} progress=${progress.get(state.id)} isSelected=${state === selected} />
        ${isContainer && html`<${FoldButton} state=${state} toggle=${() => toggle(state)} />`}
      </g>`;
    });
    const edges = chart.edges.map((edge, index) => {
      const isLit = edge.from === selected?.id || edge.to === selected?.id;
      const kind = [run?.edges[index] && "taken", isLit && "lit"].filter(Boolean).join(" ");
      return byId.has(edge.from) && html`<${Edge} edge=${edge} kind=${kind} />`;
    });
    const firsts = [root, ...shown].flatMap(({ initial }) => byId.get(initial ?? -1) ?? []);
    return html`<g>${states}</g><g>${edges}</g><g>${firsts.map((state) => html`<${Start} state=${state} isTaken=${progress.has(state.id)} />`)}</g>`;
  }, [chart, JSON.stringify([run?.states, run?.edges]), location.hash, wanted]);

  const foldable = chart.states.filter((state) => state.path && containers.has(state.id)).map((state) => state.path);
  const isFolded = foldedPaths().length > 0;
  return html`<div class="stage ${fills}">
    ${item && html`<div class="focus">Showing only <code>${readable(item)}</code><a href=${linkTo(template(item))}>Show all items</a></div>`}
    <div class="graph-tools">
      <${Finder} text=${text} setText=${setText} found=${found} />
      ${foldable.length > 0 &&
      html`<${Button} label=${isFolded ? "Unfold all" : "Fold all"} symbol=${isFolded ? "unfold" : "fold"} kind="bare" onClick=${() => setFolded(isFolded ? [] : foldable)} />`}
      <span class="grow" />
      <${Button} label="Zoom in (+)" symbol="plus" kind="bare" onClick=${() => viewport.current?.press("+")} />
      <${Button} label="Zoom out (-)" symbol="minus" kind="bare" onClick=${() => viewport.current?.press("-")} />
      <${Button} label="Fit the chart (0)" symbol="fit" kind="bare" onClick=${() => viewport.current?.press("0")} />
      ${fillButton}
    </div>
    <div class="viewport" tabindex="0" role="region" aria-label="Chart" ref=${scroller}>
      <svg
        class="graph ${run ? "of-run" : ""} ${selected && !selected.header ? "has-selection" : ""}"
        role="group"
        aria-label="The states of ${chart.id}"
        viewBox="0 0 ${root.frame[2]} ${root.frame[3]}"
      >
        ${drawing}
      </svg>
    </div>
  </div>`;
}
