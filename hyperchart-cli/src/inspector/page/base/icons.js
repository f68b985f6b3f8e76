// Line icons on a grid of 16. Each status has a shape of its own, so none depends on colour.

import { html } from "./ui.js";

const RING = "M8 1.75a6.25 6.25 0 1 0 0 12.5a6.25 6.25 0 1 0 0-12.5";

/** @type {Record<string, string>} */
const PATHS = {
  done: `${RING}M5.3 8.2l1.9 1.9 3.5-3.9`,
  running: "M14.25 8A6.25 6.25 0 1 1 8 1.75",
  asking: `${RING}M6.2 6.3a1.85 1.85 0 1 1 2.7 1.7c-.6.3-.9.6-.9 1.1M8 11.3v.1`,
  waiting: `${RING}M5.2 8h.1M8 8h.1M10.7 8h.1`,
  stopped: `${RING}M6.5 5.8v4.4M9.5 5.8v4.4`,
  failed: "M5.4 1.75h5.2l3.65 3.65v5.2l-3.65 3.65H5.4L1.75 10.6V5.4zM6 6l4 4M10 6l-4 4",
  cancelled: `${RING}M3.7 12.3l8.6-8.6`,
  timeout: `${RING}M8 4.6V8l2.2 1.5`,
  notBegun: "M6.5 1.9h3M14.1 6.5v3M9.5 14.1h-3M1.9 9.5v-3M12 3.2l.8.8M12.8 12l-.8.8M4 12.8l-.8-.8M3.2 4l.8-.8",
  merge: "M4.5 5.5V14M4.5 2a1.75 1.75 0 1 0 0 3.5 1.75 1.75 0 1 0 0-3.5M12 8a1.75 1.75 0 1 0 0 3.5A1.75 1.75 0 1 0 12 8M4.5 5.5c0 3 3 4.25 5.75 4.25",
  wait: "M4 2h8M4 14h8M5 2c0 4 6 4 6 12M11 2c0 4-6 4-6 12",
  race: "M3.5 14V2.5M3.5 3h9l-2 3 2 3h-9",
  signal: "M9 1.75L3.5 9H8l-1 5.25L12.5 7H8z",
  inbox: "M2 9l2-6h8l2 6v4H2zM2 9h3.5l1 1.5h3l1-1.5H14",
  bell: "M4 11V7a4 4 0 0 1 8 0v4l1 1.5H3zM6.8 14.3h2.4",
  diff: "M8 2.5v6M5 5.5h6M5 12.5h6",
  folder: "M2 3.5h4.5L8 5h6v7.5H2z",
  comment: "M2.5 3h11v8H7l-2.5 2.5V11h-2z",
  expand: "M9.5 2.5h4v4M6.5 13.5h-4v-4M13.5 2.5L9 7M2.5 13.5L7 9",
  shrink: "M13 7H9V3M3 9h4v4M9 7l4.5-4.5M7 9l-4.5 4.5",
  fold: "M5 2.5l3 3 3-3M5 13.5l3-3 3 3M3 8h10",
  unfold: "M5 5l3-3 3 3M5 11l3 3 3-3M3 8h10",
  agent: "M7 2.5l1.3 3.7L12 7.5 8.3 8.8 7 12.5 5.7 8.8 2 7.5l3.7-1.3zM12.5 11v3M11 12.5h3",
  script: "M3 4.5L6.5 8 3 11.5M8.5 12H13",
  user: "M8 2.5a2.6 2.6 0 1 0 0 5.2 2.6 2.6 0 1 0 0-5.2M3 13.5c.4-2.3 2.4-3.5 5-3.5s4.6 1.2 5 3.5",
  fn: "M11.5 2.7C9.2 2 8.8 3.5 8.4 5.8l-.8 4.4c-.4 2.3-.8 3.8-3.1 3.1M5.5 6.5H11",
  map: "M8 2l6 3-6 3-6-3zM2 8l6 3 6-3M2 11l6 3 6-3",
  parallel: "M2.5 3h4v10h-4zM9.5 3h4v10h-4z",
  compound: "M2.5 3h11v10h-11zM2.5 6.2h11",
  chart: "M6 2h4v3.5H6zM2 10.5h4V14H2zM10 10.5h4V14h-4zM8 5.5V8M4 10.5V8h8v2.5",
  actor: "M2 9l2-6h8l2 6v4H2zM2 9h3.5l1 1.5h3l1-1.5H14",
  receive: "M8 2.5V10M5 7l3 3 3-3M3 13h10",
  send: "M14 2L2 6.5l5 2.5 2.5 5zM14 2L7 9",
  call: "M3 5.5h10L10.5 3M13 10.5H3L5.5 13",
  reply: "M6 3.5L2.5 7 6 10.5M2.5 7H10a3.5 3.5 0 0 1 3.5 3.5v2",
  final: `${RING}M8 6a2 2 0 1 0 0 4 2 2 0 1 0 0-4`,
  play: "M5 3l8 5-8 5z",
  stop: "M4 4h8v8H4z",
  retry: "M13.5 8A5.5 5.5 0 1 1 11.8 4L13.5 5.7M13.5 2.5v3.2h-3.2",
  rewind: "M2.5 8A5.5 5.5 0 1 0 4.2 4L2.5 5.7M2.5 2.5v3.2h3.2M8 5.5V8l1.8 1.2",
  branch:
    "M4.5 2v8.5M4.5 10.5a1.75 1.75 0 1 0 0 3.5 1.75 1.75 0 1 0 0-3.5M11.5 2.5a1.75 1.75 0 1 0 0 3.5 1.75 1.75 0 1 0 0-3.5M11.5 6c0 3-7 1.5-7 4.5",
  file: "M4 2h5l3.5 3.5V14H4zM9 2v3.5h3.5",
  download: "M8 2.5V10M5 7.2l3 3 3-3M3 11.5v2h10v-2",
  left: "M10 3.5L5.5 8l4.5 4.5",
  right: "M6 3.5L10.5 8 6 12.5",
  down: "M3.5 6L8 10.5 12.5 6",
  close: "M4 4l8 8M12 4l-8 8",
  plus: "M8 3.5v9M3.5 8h9",
  minus: "M3.5 8h9",
  fit: "M2.5 6V2.5H6M10 2.5h3.5V6M13.5 10v3.5H10M6 13.5H2.5V10",
  theme: "M13.5 9.5A5.9 5.9 0 1 1 6.5 2.5a4.95 4.95 0 0 0 7 7z",
};

/** @param {{ name: string, x?: number, y?: number }} props */
export function Icon({ name, x, y }) {
  return html`<svg class="icon icon-${name}" viewBox="0 0 16 16" width="16" height="16" x=${x} y=${y} aria-hidden="true">
    <path d=${PATHS[name] ?? PATHS.compound} />
  </svg>`;
}
