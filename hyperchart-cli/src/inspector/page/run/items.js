// A map's items.

/** @import { DrawnState, ItemPage, ItemRow } from "../api.js" */
/** @import { Route } from "../base/route.js" */
/** @import { Status } from "../base/types.js" */
/** @import { Children } from "../base/ui.js" */
import { useFetch } from "../base/api.js";
import { Name, duration, money, number } from "../base/format.js";
import { PagedList } from "../base/list.js";
import { go, itemOf, linkTo, route } from "../base/route.js";
import { html, useState } from "../base/ui.js";
import { Blank, Chip, STATUS_WORDS, Search, Section, Select, StatusIcon } from "../base/widgets.js";
import { Value } from "../content/value.js";
import { ORDERS, VisitList } from "../history/timeline.js";
import { useSession } from "./session.js";

/** @param {string | undefined} path */
function lastName(path) {
  return path?.split(".").at(-1);
}

/**
 * @param {{ map: DrawnState, query: import("../base/api.js").Query, onPage?: (page: ItemPage) => void }} props
 */
export function ItemList({ map, query, onPage }) {
  const session = useSession();
  const row = (/** @type {ItemRow} */ item) =>
    html`<a class="row item-row" href=${linkTo(item.path)}>
      <${StatusIcon} status=${item.status} />
      ${item.key !== item.label && html`<code class="doc item-key"><${Name} text=${item.key} /></code>`}
      <span class="grow"><${Name} text=${item.label} /></span>
      ${item.caught && html`<span class="badge" data-change="deleted">error caught</span>`}
      <code class="doc">${lastName(item.state)}</code>
      ${session.run.usage.costUsd > 0 && html`<span class="amount cost">${item.costUsd > 0 && money(item.costUsd)}</span>`}
      <span class="amount length">${duration(item.durationMs)}</span>
    </a>`;
  const address = session.url("items", { ...query, state: map.path, at: session.at });
  return html`<${PagedList} label="Items" empty="No items." ...${{ address, row, onPage }} revision=${session.revision} />`;
}

/** @param {{ map: DrawnState, path: string }} props */
export function Items({ map, path }) {
  const { find, status, ended, caught, sort } = route();
  const [page, setPage] = useState(/** @type {ItemPage | undefined} */ (undefined));
  const change = (/** @type {Partial<Route>} */ changes) => go(changes, { replace: true });

  /** @type {(name: "status" | "ended" | "caught", value: string, amount: number, words: Children, symbol?: Status) => Children} */
  const filter = (name, value, amount, words, symbol) => {
    const isOn = route()[name] === value;
    return html`<button key="${name} ${value}" type="button" class="filter" aria-pressed=${isOn} onClick=${() => change({ [name]: isOn ? undefined : value })}>
      ${symbol && html`<${StatusIcon} status=${symbol} />`}<strong>${number(amount)}</strong> ${words}
    </button>`;
  };
  // A filter that is on stays, so that it can be turned off.
  const statuses = /** @type {[Status, number][]} */ (Object.entries({ ...(status && { [status]: 0 }), ...page?.statuses }));
  const endings = Object.entries({ ...(ended && { [ended]: 0 }), ...page?.endings });
  return html`<div class="filling">
    <div class="filters">
      ${statuses.map(([one, amount]) => filter("status", one, amount, STATUS_WORDS[one]?.toLowerCase(), one))}
      ${(endings.length > 1 || ended) && endings.map(([state, amount]) => filter("ended", state, amount, html`in <code>${lastName(state)}</code>`))}
      ${(Boolean(page?.caught) || caught) && filter("caught", "true", page?.caught ?? 0, "with an error caught")}
    </div>
    <div class="toolbar">
      <${Search} label="Find an item" value=${find} search=${(/** @type {string} */ text) => change({ find: text })} />
      <${Select} label="Order of the items" options=${ORDERS} value=${sort} choose=${(/** @type {string} */ order) => change({ sort: order })} />
    </div>
    <${ItemList} map=${map} query=${{ item: itemOf(path), search: find, status, ended, caught, sort }} onPage=${setPage} />
  </div>`;
}

/**
 * One item: its content, and the visits in it.
 * @param {{ map: DrawnState, path: string }} props
 */
export function Item({ map, path }) {
  const session = useSession();
  /** @type {{ data?: ItemRow, error?: Error }} */
  const { data: item, error } = useFetch(session.url("item", { item: path, at: session.at }), session.revision, { keeps: true });
  if (!item) return error && html`<${Blank} symbol="cancelled" title="This item cannot be shown" error=${error} />`;
  return html`<div class="filling">
    <div class="visit-summary">
      <${Chip} status=${item.status} />
      <div class="amounts">
        ${item.state && html`<span>in <code>${lastName(item.state)}</code></span>`}
        ${item.caught && html`<span>error caught</span>`}
        <span>${duration(item.durationMs)}</span>
        ${item.costUsd > 0 && html`<span>${money(item.costUsd)}</span>`}
      </div>
    </div>
    <${Section} title="Content"><${Value} value=${item.value} /><//>
    <${VisitList} label="Visits" query=${{ state: map.path, item: path }} />
  </div>`;
}
