// A list of any length, which holds and fetches only the rows that are in sight.

/** @import { Children } from "./ui.js" */
import { get, useReading } from "./api.js";
import { isAtEnd } from "./focus.js";
import { Fragment, html, useLayoutEffect, useRef, useState } from "./ui.js";
import { Problem } from "./widgets.js";

/** Matches `.row` in base.css. */
const ROW_HEIGHT = 30;
/** Rows are fetched from a multiple of this on. */
const STRIDE = 50;
const MARGIN = 8;
/** Browsers cap an element's height, so a longer list scrolls faster than its rows. */
const MAX_HEIGHT = 15_000_000;

/**
 * @template Row
 * @param {object} props
 * @param {string} props.label
 * @param {string} props.empty
 * @param {string} props.address of the list, with a query to which a range is added
 * @param {unknown} props.revision differs whenever the rows may
 * @param {(row: Row) => Children} props.row
 * @param {boolean} [props.follows] whether it starts at its end, and stays there as it grows
 * @param {number} [props.reveal] a row to bring into sight
 * @param {(page: any) => void} [props.onPage]
 * @param {Record<string, string>} [props.style]
 */
export function PagedList({ label, empty, address, revision, row, follows = false, reveal, onPage, style }) {
  const box = useRef(/** @type {HTMLElement | null} */ (null));
  const isFollowing = useRef(follows);
  const [{ top, height }, setSight] = useState({ top: 0, height: 0 });
  const [page, setPage] = useState(/** @type {{ offset: number, total: number, rows: Row[] } | undefined} */ (undefined));
  const total = page?.total ?? 0;
  const fullHeight = Math.min(MAX_HEIGHT, total * ROW_HEIGHT);

  const unseen = total * ROW_HEIGHT - fullHeight;
  const skipped = unseen && (unseen * top) / (fullHeight - height);
  const topRow = Math.floor((top + skipped) / ROW_HEIGHT);
  const rowsInSight = Math.ceil(height / ROW_HEIGHT) + MARGIN;
  const end = Math.min(total, topRow + rowsInSight);
  const first = Math.max(0, Math.min(topRow, end) - MARGIN);
  const offset = first - (first % STRIDE);
  const limit = STRIDE * (2 + Math.ceil(rowsInSight / STRIDE));

  const error = useReading(address, [revision, offset, limit].join(), async (signal) => {
    const found = await get(`${address}&offset=${offset}&limit=${limit}`, signal);
    if (signal.aborted) return;
    setPage({ ...found, offset });
    onPage?.(found);
  });

  const measure = () => box.current && setSight({ top: box.current.scrollTop, height: box.current.clientHeight });
  const scrollTo = (/** @type {number} */ place) => {
    box.current?.scrollTo(0, place);
    measure();
  };
  useLayoutEffect(() => {
    const observer = new ResizeObserver(measure);
    if (box.current) observer.observe(box.current);
    return () => observer.disconnect();
  }, []);
  useLayoutEffect(() => {
    isFollowing.current = follows;
    if (!follows) scrollTo(0);
  }, [follows]);
  useLayoutEffect(() => {
    if (isFollowing.current) scrollTo(fullHeight);
  }, [fullHeight, height, follows]);
  useLayoutEffect(() => {
    if (reveal === undefined || total === 0) return;
    const place = (reveal * fullHeight) / total;
    isFollowing.current = false;
    if (place < top || place + ROW_HEIGHT > top + height) scrollTo(place - (height - ROW_HEIGHT) / 2);
  }, [reveal, total > 0]);

  const onScroll = () => {
    if (!box.current) return;
    isFollowing.current = follows && (isAtEnd(box.current) || (isFollowing.current && box.current.scrollTop >= top));
    measure();
  };
  const rows = Array.from({ length: end - first }, (_, index) => {
    const found = page?.rows[first + index - page.offset];
    return html`<${Fragment} key=${first + index}>${found ? row(found) : html`<div class="row" />`}<//>`;
  });
  return html`<div class="list" role="group" aria-label=${label} tabindex="-1" ref=${box} style=${style} onScroll=${onScroll}>
    <div class="list-space" style=${{ height: `${fullHeight}px` }}>
      <div style=${{ transform: `translateY(${first * ROW_HEIGHT - skipped}px)` }}>${rows}</div>
    </div>
    <div class="list-note">${error ? html`<${Problem} error=${error} />` : page?.total === 0 && empty}</div>
  </div>`;
}
