// Draws a chart once, and paints each snapshot of a run over it.

/** @import { Chart, ChartState, Edge, LiveState, Snapshot, Status } from "../types.js" */
import { h, render, svg } from "../base/dom.js";
import { count, cut, number, readable } from "../base/format.js";
import { icon } from "../base/icons.js";
import { instanceOf, link, selects, template } from "../base/route.js";
import { STATUS_WORDS } from "../base/widgets.js";
import { viewport } from "./viewport.js";

/** The layout leaves room for this many characters. */
const MAX_CHARS = 32;
const CORNER = 8;

/** @type {Status[]} */
export const ITEM_STATUSES = ["done", "running", "asking", "failed", "stopped", "waiting", "cancelled"];

/**
 * A line through right angles with its corners rounded, and the arrowhead at its end.
 * @param {[number, number][]} points
 */
function arrow(points) {
  const toward = (/** @type {number[]} */ [x, y], /** @type {number[]} */ [toX, toY], most = CORNER) => {
    const length = Math.hypot(toX - x, toY - y) || 1;
    const share = Math.min(most, length / 2) / length;
    return `${x + (toX - x) * share} ${y + (toY - y) * share}`;
  };
  const [before, [x, y]] = points.slice(-2);
  const bends = points
    .slice(1, -1)
    .map((bend, at) => `L${toward(bend, points[at])}Q${bend.join(" ")} ${toward(bend, points[at + 2])}`);
  const angle = (Math.atan2(y - before[1], x - before[0]) * 180) / Math.PI;
  return [
    svg("path", { class: "line", d: `M${points[0].join(" ")}${bends.join("")}L${toward([x, y], before, 4)}` }),
    svg("path", { class: "head", d: "M-1 0L-7 -3.5V3.5z", transform: `translate(${x} ${y}) rotate(${angle})` }),
  ];
}

/** @param {Edge} edge */
function drawEdge({ points, labels, labelFrame, exceptional }) {
  const [x, y, width, height] = labelFrame ?? [];
  const label = labelFrame && [
    svg("rect", { x, y, width, height, rx: 5 }),
    ...labels.map((text, line) =>
      svg("text", { x: labelFrame[0] + labelFrame[2] / 2, y: labelFrame[1] + 13 + line * 15 }, cut(text, MAX_CHARS)),
    ),
  ];
  return svg("g", exceptional ? "edge exceptional" : "edge", points.length > 1 && arrow(points), label);
}

/** @param {ChartState} state */
function drawStart({ frame: [x, y, width] }) {
  const middle = x + width / 2;
  return svg(
    "g",
    "edge start",
    svg("circle", { cx: middle, cy: y - 19, r: 3.5 }),
    arrow([
      [middle, y - 19],
      [middle, y],
    ]),
  );
}

/** @param {ChartState} state */
function drawState({ frame: [x, y, width, height], header, kind, name, caption, path }) {
  const isEnd = kind === "final" || kind === "failed";
  const marks = svg("g");
  const words = isEnd
    ? svg("text", { class: "name", x: 33, y: 20.5 }, cut(name, MAX_CHARS))
    : header
      ? [
          icon(kind, { x: 13, y: 11 }),
          svg(
            "text",
            { x: 37, y: 23.5 },
            svg("tspan", "name", cut(name, MAX_CHARS)),
            svg("tspan", { class: "caption", dx: 8 }, caption),
          ),
        ]
      : [
          svg("rect", { class: "tile", x: 10, y: 11, width: 28, height: 28, rx: 7 }),
          icon(kind, { x: 16, y: 17 }),
          svg("text", { class: "name", x: 47, y: 22 }, cut(name, MAX_CHARS)),
          svg("text", { class: "caption", x: 47, y: 38 }, caption),
        ];
  const radius = isEnd ? height / 2 : header ? 12 : 10;
  const aim = () => element.setAttribute("href", link({ state: instanceOf(path), visit: undefined }));
  /** @type {SVGAElement} */
  const element = svg(
    "a",
    {
      class: `state ${isEnd ? "end" : header ? "container" : "leaf"} kind-${kind}`,
      "data-path": path,
      transform: `translate(${x} ${y})`,
      click: aim,
      pointerenter: aim,
    },
    svg("rect", { class: "halo", x: -4, y: -4, width: width + 8, height: height + 8, rx: radius + 4 }),
    svg("rect", { class: "box", width, height, rx: radius }),
    Boolean(header) && svg("path", { class: "rule", d: `M0 ${header}H${width}` }),
    words,
    marks,
  );
  aim();
  return { element, marks };
}

/**
 * A map's counts, as a bar and in words.
 * @param {Partial<Record<Status, number>>} items
 * @param {number} width
 */
function progress(items, width) {
  const present = ITEM_STATUSES.filter((status) => items[status]);
  const total = present.reduce((sum, status) => sum + (items[status] ?? 0), 0);
  // Even one item in thousands gets a sliver.
  const room = width - 28 - present.length * 5 + 2;
  let x = 14;
  const bars = present.map((status) => {
    const length = 3 + (room * (items[status] ?? 0)) / total;
    x += length + 2;
    return svg("rect", {
      class: "share",
      "data-status": status,
      x: x - length - 2,
      y: 36,
      width: length,
      height: 5,
      rx: 2,
    });
  });
  const words = present.map((status, at) => {
    const word = status === "asking" ? "asking" : STATUS_WORDS[status].toLowerCase();
    return svg(
      "tspan",
      { dx: at && 11 },
      svg("tspan", { class: "amount", "data-status": status }, number(items[status] ?? 0)),
      ` ${word} `,
    );
  });
  return [...bars, svg("text", { class: "caption counts", x: 14, y: 59 }, total > 0 ? words : "no items")];
}

/** @param {LiveState} live */
function mailbox({ queued = 0, actors = [] }) {
  const SLOTS = 12;
  const held = actors.reduce((sum, actor) => sum + actor.inHand.length, 0);
  const slots = Array.from({ length: SLOTS }, (_, at) => {
    const status = at < held ? "running" : at < held + queued ? "waiting" : undefined;
    return svg("rect", {
      class: status ? "share" : "slot",
      "data-status": status,
      x: 14 + at * 15,
      y: 35,
      width: 12,
      height: 8,
      rx: 2,
    });
  });
  const words =
    held + queued > 0 ? `${number(held)} in hand · ${count(queued, "message")} in the mailbox` : "mailbox empty";
  return [...slots, svg("text", { class: "caption counts", x: 14, y: 59 }, words)];
}

/**
 * What a run adds to a state.
 * @param {ChartState} state
 * @param {LiveState | undefined} live
 */
function drawMarks({ frame: [, , width], header, kind, settings, messages }, live) {
  if (kind === "final" || kind === "failed") return icon(kind === "final" && live ? "done" : kind, { x: 10, y: 8 });
  if (!live) {
    const words =
      kind === "map"
        ? `for each item of ${settings.over}`
        : kind === "actor" && `takes ${messages.map(({ name }) => name).join(", ")}`;
    return words && svg("text", { class: "caption", x: 14, y: 53 }, cut(words, width / 7.5));
  }
  const times = `×${number(live.entries)}`;
  const badgeWidth = 12 + times.length * 6.4;
  return [
    svg("g", "sign", icon(live.status, { x: width - 27, y: header ? 11 : 17 })),
    live.entries > 1 &&
      svg(
        "g",
        "times",
        svg("rect", { x: width - badgeWidth + 6, y: -8, width: badgeWidth, height: 16, rx: 8 }),
        svg("text", { x: width + 6 - badgeWidth / 2, y: 3.5 }, times),
      ),
    ...(live.items ? progress(live.items, width) : kind === "actor" ? mailbox(live) : []),
  ];
}

/** @param {Chart} chart */
export function graph(chart) {
  const [root, ...states] = chart.states;
  const byId = new Map(chart.states.map((state) => [state.id, state]));
  const drawn = states.map((state) => ({ state, ...drawState(state) }));
  const edges = chart.edges.map(drawEdge);
  const starts = chart.states
    .flatMap(({ initial }) => byId.get(initial ?? -1) ?? [])
    .map((state) => ({ state, element: drawStart(state) }));
  const canvas = svg("svg", { class: "graph", role: "group", "aria-label": `The states of ${chart.id}` });
  canvas.append(...drawn.map(({ element }) => element), ...edges, ...starts.map(({ element }) => element));
  const [left, , width] = (byId.get(root.initial ?? -1) ?? root).frame;
  const [view, focus] = [viewport(canvas, root.frame[2], root.frame[3], left + width / 2), h("div", "focus")];
  view.element.append(focus);

  const paintStates = (/** @type {Map<number, LiveState>} */ lives) => {
    for (const { state, element, marks } of drawn) {
      const live = lives.get(state.id);
      element.dataset.status = live?.status ?? "";
      element.ariaLabel = [state.kind, state.path, live && STATUS_WORDS[live.status]].filter(Boolean).join(", ");
      render(marks, live, () => drawMarks(state, live));
    }
    starts.forEach(({ state, element }) => element.classList.toggle("taken", lives.has(state.id)));
  };
  paintStates(new Map());

  /** @type {string | undefined} */
  let selected;
  return {
    element: view.element,
    /**
     * @param {Snapshot} run
     * @param {string | undefined} item the one item that the snapshot is of
     */
    paint(run, item) {
      canvas.classList.add("of-run");
      const lives = new Map(run.states.map((live) => [live.id, live]));
      paintStates(lives);
      edges.forEach((edge, at) => edge.classList.toggle("taken", run.edges[at] > 0));
      render(
        focus,
        item,
        () =>
          item && ["Showing only ", h("code", {}, readable(item)), h("a", selects(template(item)), "Show all items")],
      );
      const having = (/** @type {Status} */ status) =>
        states.findLast((state) => lives.get(state.id)?.status === status);
      view.follow(
        (having("asking") ?? having("running") ?? having("stopped") ?? (run.failure && having("failed")))?.frame,
      );
    },
    /** @param {string | undefined} path */
    select(path) {
      if (path === selected) return;
      selected = path;
      for (const { state, element } of drawn) {
        element.ariaCurrent = state.path === path ? "true" : null;
        if (state.path === path) view.reveal(state.frame);
      }
    },
  };
}
