// Zooms and pans a drawing. Panning is the browser's own scrolling, so keys, wheels and touch all work.

/** @typedef {[x: number, y: number, width: number, height: number]} Frame */

/** Below this, text is hard to read, so a large chart opens scrolled rather than shrunk. */
const READABLE = 0.84;
/** It is shrunk as far as this if that spares scrolling sideways. */
const LEGIBLE = 0.7;
const SMALLEST = 0.05;
const LARGEST = 2;

export class Viewport {
  #scroller;
  #canvas;
  #observer = new ResizeObserver(() => this.#settle());
  #size = { width: 1, height: 1, axis: 0 };
  #scale = 1;
  /** Until the person has done each of these, the viewport does it for them. */
  #hasZoomed = false;
  #hasPanned = false;
  #hasChosen = false;
  /** @type {Frame | undefined} */
  #subject;

  /** @param {HTMLElement} scroller holds the drawing */
  constructor(scroller) {
    this.#scroller = scroller;
    this.#canvas = /** @type {SVGSVGElement} */ (scroller.querySelector("svg"));
    this.#observer.observe(scroller, { box: "border-box" });
    scroller.addEventListener("keydown", (event) => !event.ctrlKey && !event.metaKey && this.press(event.key));
    scroller.addEventListener("wheel", (event) => this.#onWheel(event));
    scroller.addEventListener("dragstart", (event) => event.preventDefault());

    let dragged = 0;
    scroller.addEventListener("pointerdown", () => (dragged = 0));
    scroller.addEventListener("pointermove", (event) => {
      if (event.buttons !== 1 || event.pointerType !== "mouse") return;
      dragged += Math.hypot(event.movementX, event.movementY);
      if (dragged < 5) return;
      // With the pointer captured, letting go is no click on a state.
      scroller.setPointerCapture(event.pointerId);
      scroller.scrollBy(-event.movementX, -event.movementY);
      this.#hasPanned = true;
    });
  }

  close() {
    this.#observer.disconnect();
  }

  /**
   * Takes a drawing of a new size.
   * @param {number} width
   * @param {number} height
   * @param {number} axis what to keep in the middle of a drawing that is too wide
   */
  show(width, height, axis) {
    this.#size = { width, height, axis };
    this.#subject = undefined;
    this.#zoom(this.#scale);
    this.#settle();
  }

  /** @param {string} key `+`, `-`, or `0` to fit the drawing */
  press(key) {
    const scale = { "+": this.#scale * 1.25, "=": this.#scale * 1.25, "-": this.#scale / 1.25, 0: this.#fitting() }[key];
    if (!scale) return;
    this.#hasZoomed = true;
    this.#zoom(scale);
  }

  /** @param {Frame} frame what the person chose */
  reveal(frame) {
    this.#hasChosen = true;
    this.#bringIntoSight(frame);
  }

  /** @param {Frame} frame where the run is, which stays in sight until the person looks elsewhere */
  follow(frame) {
    if (!this.#hasPanned && !this.#hasChosen) this.#bringIntoSight(frame);
  }

  #fitting() {
    const { clientWidth, clientHeight } = this.#scroller;
    return Math.min(1.1, (clientWidth - 18) / this.#size.width, (clientHeight - 18) / this.#size.height);
  }

  #settle() {
    if (this.#hasZoomed || this.#scroller.clientWidth === 0) return;
    const across = (this.#scroller.clientWidth - 18) / this.#size.width;
    this.#zoom(Math.max(across < LEGIBLE ? READABLE : Math.min(READABLE, across), this.#fitting()));
    if (!this.#hasPanned) this.#scroller.scrollTo(this.#size.axis * this.#scale - this.#scroller.clientWidth / 2, 0);
    if (this.#subject) this.#bringIntoSight(this.#subject);
  }

  /** @param {WheelEvent} event */
  #onWheel(event) {
    this.#hasPanned = true;
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    this.#hasZoomed = true;
    this.#zoom(this.#scale * Math.exp(-Math.max(-25, Math.min(25, event.deltaY)) / 100), event);
  }

  /**
   * @param {number} wanted
   * @param {{ clientX: number, clientY: number }} [about] the point that stays still
   */
  #zoom(wanted, about) {
    const before = this.#canvas.getBoundingClientRect();
    const frame = this.#scroller.getBoundingClientRect();
    const { clientX, clientY } = about ?? { clientX: frame.x + frame.width / 2, clientY: frame.y + frame.height / 2 };
    const growth = Math.max(SMALLEST, Math.min(LARGEST, wanted)) / this.#scale;
    this.#scale *= growth;
    this.#canvas.setAttribute("width", `${this.#size.width * this.#scale}`);
    this.#canvas.setAttribute("height", `${this.#size.height * this.#scale}`);
    const after = this.#canvas.getBoundingClientRect();
    this.#scroller.scrollBy(after.x + (clientX - before.x) * growth - clientX, after.y + (clientY - before.y) * growth - clientY);
  }

  /** @param {Frame} subject */
  #bringIntoSight(subject) {
    this.#subject = subject;
    const [x, y, width, height] = subject.map((length) => length * this.#scale);
    const drawing = this.#canvas.getBoundingClientRect();
    const frame = this.#scroller.getBoundingClientRect();
    const shift = (/** @type {number} */ start, /** @type {number} */ length, /** @type {number} */ room) =>
      start >= 0 && start + length <= room ? 0 : start - Math.max(24, (room - length) / 2);
    this.#scroller.scrollBy(shift(drawing.x - frame.x + x, width, frame.width), shift(drawing.y - frame.y + y, height, frame.height));
  }
}
