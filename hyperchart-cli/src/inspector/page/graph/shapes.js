// The boxes and arrows of a chart, in the places that the server has given them.

/** @import { DrawnEdge, DrawnState, StateProgress } from "../api.js" */
/** @import { Status } from "../base/types.js" */
import { count, number } from "../base/format.js";
import { Icon } from "../base/icons.js";
import { instanceOf, linkTo } from "../base/route.js";
import { html } from "../base/ui.js";
import { STATUS_WORDS } from "../base/widgets.js";

const CORNER = 8;
/** @type {Status[]} */
const ITEM_STATUSES = ["done", "running", "asking", "failed", "stopped", "waiting", "cancelled"];

/**
 * A line through right angles with its corners rounded, and the arrowhead at its end.
 * @param {number[][]} points
 */
function arrow(points) {
  const toward = (/** @type {number[]} */ [x, y], /** @type {number[]} */ [toX, toY], most = CORNER) => {
    const length = Math.hypot(toX - x, toY - y) || 1;
    const share = Math.min(most, length / 2) / length;
    return `${x + (toX - x) * share} ${y + (toY - y) * share}`;
  };
  const [before, [x, y]] = points.slice(-2);
  const bends = points.slice(1, -1).map((bend, at) => `L${toward(bend, points[at])}Q${bend.join(" ")} ${toward(bend, points[at + 2])}`);
  const angle = (Math.atan2(y - before[1], x - before[0]) * 180) / Math.PI;
  return html`<path class="line" d="M${points[0].join(" ")}${bends.join("")}L${toward([x, y], before, 4)}" />
    <path class="head" d="M-1 0L-7 -3.5V3.5z" transform="translate(${x} ${y}) rotate(${angle})" />`;
}

/** @param {{ edge: DrawnEdge, kind: string }} props */
export function Edge({ edge: { points, labels, labelFrame, exceptional }, kind }) {
  const [x, y, width, height] = labelFrame ?? [0, 0, 0, 0];
  return html`<g class="edge ${kind} ${exceptional ? "exceptional" : ""} ${labels.length > 1 ? "several-ways" : ""}">
    ${points.length > 1 && arrow(points)}
    ${labelFrame &&
    html`<rect ...${{ x, y, width, height }} rx="5" />${labels.map((text, line) => html`<text x=${x + width / 2} y=${y + 13 + line * 15}>${text}</text>`)}`}
  </g>`;
}

/**
 * The mark of a container's first state.
 * @param {{ state: DrawnState, isTaken: boolean }} props
 */
export function Start({ state: { frame: [x, y, width] }, isTaken }) {
  const middle = x + width / 2;
  return html`<g class="edge start ${isTaken ? "taken" : ""}">
    <circle cx=${middle} cy=${y - 19} r="3.5" />${arrow([[middle, y - 19], [middle, y]])}
  </g>`;
}

/**
 * A map's counts, as a bar and in words.
 * @param {Record<string, number>} items
 * @param {number} width
 */
function itemCounts(items, width) {
  const present = ITEM_STATUSES.filter((status) => items[status]);
  const total = present.reduce((sum, status) => sum + items[status], 0);
  // Even one item in thousands gets a sliver.
  const room = width - 28 - present.length * 5 + 2;
  let x = 14;
  const bars = present.map((status) => {
    const length = 3 + (room * items[status]) / total;
    x += length + 2;
    return html`<rect class="share" data-status=${status} x=${x - length - 2} y="36" width=${length} height="5" rx="2" />`;
  });
  const words = present.map((status, index) => {
    const word = status === "asking" ? "asking" : STATUS_WORDS[status].toLowerCase();
    return html`<tspan dx=${index && 11}><tspan class="amount" data-status=${status}>${number(items[status])}</tspan>${` ${word} `}</tspan>`;
  });
  return html`${bars}<text class="caption tallies" x="14" y="59">${total > 0 ? words : "no items"}</text>`;
}

/** @param {StateProgress} progress */
function mailbox({ queued = 0, actors = [] }) {
  const SLOTS = 12;
  const held = actors.reduce((sum, actor) => sum + actor.inHand.length, 0);
  const slots = Array.from({ length: SLOTS }, (_, index) => {
    const isFilled = index < held + queued;
    const status = index < held ? "running" : "waiting";
    return html`<rect class=${isFilled ? "share" : "slot"} data-status=${status} x=${14 + index * 15} y="35" width="12" height="8" rx="2" />`;
  });
  const words = held + queued > 0 ? `${number(held)} in hand · ${count(queued, "message")} in the mailbox` : "mailbox empty";
  return html`${slots}<text class="caption tallies" x="14" y="59">${words}</text>`;
}

/**
 * What a run adds to a state.
 * @param {DrawnState} state
 * @param {StateProgress | undefined} progress
 */
function marks({ frame: [, , width], header, kind, hasItems, settings, messages }, progress) {
  if (kind === "final" || kind === "failed") return html`<${Icon} name=${kind === "final" && progress ? "done" : kind} x="10" y="8" />`;
  if (!progress) {
    const words = hasItems ? `for each item of ${settings.over}` : `takes ${messages.map(({ name }) => name).join(", ")}`;
    const room = Math.floor(width / 6.5);
    const fitted = words.length > room ? `${words.slice(0, room - 1)}…` : words;
    return header && (hasItems || kind === "actor") && html`<text class="caption" x="14" y="53">${fitted}</text>`;
  }
  const times = `×${number(progress.entries)}`;
  const badgeWidth = 12 + times.length * 6.4;
  return html`<g class="sign"><${Icon} name=${progress.status} x=${width - 27} y=${header ? 11 : 17} /></g>
    ${progress.entries > 1 &&
    html`<g class="times">
      <rect x=${width - badgeWidth + 6} y="-8" width=${badgeWidth} height="16" rx="8" /><text x=${width + 6 - badgeWidth / 2} y="3.5">${times}</text>
    </g>`}
    ${header && progress.items && itemCounts(progress.items, width)} ${header && kind === "actor" && mailbox(progress)}`;
}

/** @param {DrawnState} state */
function words({ header, kind, name, caption }) {
  if (kind === "final" || kind === "failed") return html`<text class="name" x="33" y="20.5">${name}</text>`;
  if (header) return html`<text x="37" y="23.5"><tspan class="name">${name}</tspan><tspan class="caption" dx="8">${caption}</tspan></text>`;
  return html`<rect class="tile" x="10" y="11" width="28" height="28" rx="7" /><${Icon} name=${kind} x="16" y="17" />
    <text class="name" x="47" y="22">${name}</text><text class="caption" x="47" y="38">${caption}</text>`;
}

/** @param {{ state: DrawnState, progress?: StateProgress, isSelected: boolean, isContainer: boolean, kind: string }} props */
export function State({ state, progress, isSelected, isContainer, kind: mark }) {
  const { frame: [x, y, width, height], header, kind, path } = state;
  const isEnd = kind === "final" || kind === "failed";
  const corner = header ? 12 : 10;
  const radius = isEnd ? height / 2 : corner;
  const shape = header ? "container" : "leaf";
  return html`<a
    class="state ${isEnd ? "end" : shape} kind-${kind} ${mark}"
    data-path=${path}
    data-status=${progress?.status ?? ""}
    aria-label=${[kind, path, progress && STATUS_WORDS[progress.status]].filter(Boolean).join(", ")}
    aria-current=${isSelected ? "true" : undefined}
    transform="translate(${x} ${y})"
    href=${linkTo(instanceOf(path))}
  >
    <rect class="halo" x="-4" y="-4" width=${width + 8} height=${height + 8} rx=${radius + 4} />
    ${isContainer && !header && html`<rect class="under" x="4" y="4" ...${{ width, height }} rx=${radius} />`}
    <rect class="box" ...${{ width, height }} rx=${radius} />
    ${header && html`<path class="rule" d="M0 ${header}H${width}" /><${Icon} name=${kind} x="13" y="11" />`}
    ${words(state)}${marks(state, progress)}
  </a>`;
}

/** @param {{ state: DrawnState, toggle: () => void }} props */
export function FoldButton({ state: { frame: [x, y, width, height], header, path }, toggle }) {
  const onKeyDown = (/** @type {KeyboardEvent} */ event) => {
    if (event.key !== "Enter" && event.key !== " ") return;
    event.preventDefault();
    toggle();
  };
  const label = `${header ? "Fold" : "Unfold"} ${path}`;
  return html`<g
    class="fold-button ${header ? "" : "folded"}"
    role="button"
    tabindex="0"
    aria-label=${label}
    transform=${header ? `translate(${x + width - 56} ${y + 8})` : `translate(${x + width - 16} ${y + height - 14})`}
    onClick=${toggle}
    onKeyDown=${onKeyDown}
  >
    <title>${label}</title><rect width="22" height="22" rx="6" /><${Icon} name=${header ? "fold" : "unfold"} x="3" y="3" />
  </g>`;
}
