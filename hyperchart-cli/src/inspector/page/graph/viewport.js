// Zooms and pans a drawing. Panning is the browser's own scrolling, so keys, wheels and touch all work.

/** @import { Frame } from "../types.js" */
import { h } from "../base/dom.js";
import { button } from "../base/widgets.js";

/** Below this, text is hard to read, so a large chart opens scrolled rather than shrunk. */
const READABLE = 0.84;
const [LEAST, MOST] = [0.05, 2];

/**
 * @param {SVGSVGElement} canvas
 * @param {number} width
 * @param {number} height
 * @param {number} axis what to keep in the middle of a drawing that is too wide
 */
export function viewport(canvas, width, height, axis) {
  canvas.setAttribute("viewBox", `0 0 ${width} ${height}`);
  const scroller = h("div", { class: "viewport", tabindex: 0, role: "region", "aria-label": "Chart" }, canvas);
  let scale = 1;
  let [isZoomed, isPanned] = [false, false];
  /** @type {Frame | undefined} */
  let subject;

  const fitting = () => Math.min(1.1, (scroller.clientWidth - 18) / width, (scroller.clientHeight - 18) / height);

  /**
   * @param {number} wanted
   * @param {{ clientX: number, clientY: number }} [about] the point that stays still
   */
  const zoom = (wanted, about) => {
    const [before, frame] = [canvas.getBoundingClientRect(), scroller.getBoundingClientRect()];
    const { clientX, clientY } = about ?? { clientX: frame.x + frame.width / 2, clientY: frame.y + frame.height / 2 };
    const growth = Math.max(LEAST, Math.min(MOST, wanted)) / scale;
    scale *= growth;
    canvas.setAttribute("width", `${width * scale}`);
    canvas.setAttribute("height", `${height * scale}`);
    const after = canvas.getBoundingClientRect();
    scroller.scrollBy(
      after.x + (clientX - before.x) * growth - clientX,
      after.y + (clientY - before.y) * growth - clientY,
    );
  };

  const bringIntoSight = (/** @type {Frame} */ [x, y, wide, high]) => {
    const [drawing, frame] = [canvas.getBoundingClientRect(), scroller.getBoundingClientRect()];
    const shift = (/** @type {number} */ start, /** @type {number} */ length, /** @type {number} */ room) =>
      start >= 0 && start + length <= room ? 0 : start - Math.max(24, (room - length) / 2);
    scroller.scrollBy(
      shift(drawing.x - frame.x + x * scale, wide * scale, frame.width),
      shift(drawing.y - frame.y + y * scale, high * scale, frame.height),
    );
  };

  new ResizeObserver(() => {
    if (isZoomed || scroller.clientWidth === 0) return;
    zoom(Math.max(READABLE, fitting()));
    if (!isPanned) scroller.scrollTo(axis * scale - scroller.clientWidth / 2, 0);
    if (subject) bringIntoSight(subject);
  }).observe(scroller, { box: "border-box" });

  const zoomTo = (/** @type {() => number} */ wanted) => () => ((isZoomed = true), zoom(wanted()));
  /** @type {Record<string, () => void>} */
  const keys = { "+": zoomTo(() => scale * 1.25), "-": zoomTo(() => scale / 1.25), 0: zoomTo(fitting) };
  scroller.addEventListener(
    "keydown",
    (event) => !event.ctrlKey && !event.metaKey && keys[event.key === "=" ? "+" : event.key]?.(),
  );
  scroller.addEventListener("wheel", (event) => {
    isPanned = true;
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    isZoomed = true;
    zoom(scale * Math.exp(-Math.max(-25, Math.min(25, event.deltaY)) / 100), event);
  });

  let dragged = 0;
  scroller.addEventListener("dragstart", (event) => event.preventDefault());
  scroller.addEventListener("pointerdown", () => (dragged = 0));
  scroller.addEventListener("pointermove", (event) => {
    if (event.buttons !== 1 || event.pointerType !== "mouse") return;
    dragged += Math.hypot(event.movementX, event.movementY);
    if (dragged < 5) return;
    // With the pointer captured, letting go is no click on a state.
    scroller.setPointerCapture(event.pointerId);
    scroller.scrollBy(-event.movementX, -event.movementY);
    isPanned = true;
  });

  const controls = h(
    "div",
    "zoom",
    button("Zoom in (+)", keys["+"], { symbol: "plus", kind: "bare" }),
    button("Zoom out (-)", keys["-"], { symbol: "minus", kind: "bare" }),
    button("Fit the chart (0)", keys[0], { symbol: "fit", kind: "bare" }),
  );
  let isChosen = false;
  return {
    element: h("div", "stage", scroller, controls),
    /** @param {Frame} frame what the person chose */
    reveal(frame) {
      isChosen = true;
      bringIntoSight((subject = frame));
    },
    /** @param {Frame | undefined} frame where the run is, which stays in sight until the person looks elsewhere */
    follow(frame) {
      if (frame && frame !== subject && !isPanned && !isChosen) bringIntoSight((subject = frame));
    },
  };
}
