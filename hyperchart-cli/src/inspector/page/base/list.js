// A list of any length, which holds only the rows in sight and fetches them a page at a time.

/** @import { Page } from "../types.js" */
import { coalesced } from "./api.js";
import { h, keepingEnd, render, renderEach } from "./dom.js";
import { sentence } from "./widgets.js";

/** Matches `.list .row` in base.css. */
const ROW_HEIGHT = 30;
const PAGE = 100;
const MARGIN = 8;

/** Browsers cap an element's height, so a longer list scrolls faster than its rows. */
const MAX_HEIGHT = 15_000_000;

/**
 * @template Row
 * @param {object} options
 * @param {string} options.label
 * @param {string} options.empty
 * @param {(range: { offset: number, limit: number }) => Promise<Page<Row>>} options.load
 * @param {(row: Row) => HTMLElement} options.row
 * @param {(row: Row) => unknown} [options.facts] whatever else a row's look depends on
 * @param {boolean} [options.follows] whether it starts at its end, and stays there as it grows
 */
export function pagedList({ label, empty, load, row, facts, follows = false }) {
  const [rows, note] = [h("div", "rows"), h("p", "list-note")];
  const space = h("div", "list-space", rows);
  const element = h("div", { class: "list", role: "group", "aria-label": label }, space, note);
  /** @type {Map<number, { rows: Row[], isStale: boolean }>} */
  const pages = new Map();
  let total = 0;
  /** @type {number | undefined} a row to bring into sight once the list has its length */
  let awaited;

  const inSight = () => {
    const unseen = Math.max(0, total * ROW_HEIGHT - MAX_HEIGHT);
    const skipped = unseen && (unseen * element.scrollTop) / (MAX_HEIGHT - element.clientHeight);
    const top = Math.floor((element.scrollTop + skipped) / ROW_HEIGHT);
    const end = Math.min(total, top + Math.ceil(element.clientHeight / ROW_HEIGHT) + MARGIN);
    return { first: Math.max(0, Math.min(top, end) - MARGIN), end, skipped };
  };

  const draw = () => {
    const { first, end, skipped } = inSight();
    const numbers = Array.from({ length: end - first }, (_, at) => first + at);
    const shown = numbers.map((at) => ({ at, found: pages.get(Math.floor(at / PAGE))?.rows[at % PAGE] }));
    rows.style.transform = `translateY(${first * ROW_HEIGHT - skipped}px)`;
    renderEach(
      rows,
      shown,
      ({ found }) => (found ? row(found) : h("div", "row")),
      ({ at, found }) => [at, found, found && facts?.(found)],
    );
  };

  /** @param {number} at a row to bring into sight */
  const reveal = (at) => {
    awaited = total > 0 ? undefined : at;
    const top = (at * Math.min(MAX_HEIGHT, total * ROW_HEIGHT)) / total;
    if (top < element.scrollTop || top + ROW_HEIGHT > element.scrollTop + element.clientHeight) {
      element.scrollTop = top - (element.clientHeight - ROW_HEIGHT) / 2;
    }
  };

  const fetchInSight = coalesced(
    async () => {
      const { first, end } = inSight();
      const wanted = [first, Math.max(first, end - 1)].map((at) => Math.floor(at / PAGE));
      const number = wanted.find((page) => pages.get(page)?.isStale !== false);
      if (number === undefined) return;
      const page = { rows: pages.get(number)?.rows ?? [], isStale: false };
      pages.set(number, page);
      const found = await load({ offset: number * PAGE, limit: PAGE });
      [page.rows, total] = [found.rows, found.total];
      const resize = () => void (space.style.height = `${Math.min(MAX_HEIGHT, total * ROW_HEIGHT)}px`);
      if (follows) keepingEnd(element, resize);
      else resize();
      if (awaited !== undefined) reveal(awaited);
      render(note, total === 0, () => total === 0 && empty);
      draw();
      fetchInSight();
    },
    (problem) => render(note, problem, () => sentence(problem)),
  );

  const moved = () => (draw(), fetchInSight());
  element.addEventListener("scroll", moved);
  new ResizeObserver(() => element.clientHeight > 0 && moved()).observe(element);
  return {
    element,
    draw,
    /** Fetches the rows again, showing the old ones meanwhile. */
    refresh() {
      pages.forEach((page) => (page.isStale = true));
      if (element.isConnected) fetchInSight();
    },
    reveal,
  };
}
