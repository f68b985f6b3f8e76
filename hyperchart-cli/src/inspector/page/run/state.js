// One state of a run, in tabs that suit its kind.

/** @import { DrawnState } from "../api.js" */
/** @import { Children } from "../base/ui.js" */
/** @import { Session } from "./session.js" */
import { get, useReading } from "../base/api.js";
import { go, itemOf, route } from "../base/route.js";
import { html, useState } from "../base/ui.js";
import { Blank, Problem, Tabs } from "../base/widgets.js";
import { VisitList } from "../history/timeline.js";
import { Review } from "../review/review.js";
import { Definition, StateHeading } from "./definition.js";
import { Item, Items } from "./items.js";
import { Mailboxes, Messages } from "./messages.js";
import { useSession } from "./session.js";
import { VisitView } from "./visit.js";

/**
 * A state's latest visit, whichever that is by now, until the person begins to write to one.
 * @param {{ state: DrawnState, path: string, visit?: number }} props
 */
function ChosenVisit({ state, path, visit }) {
  const session = useSession();
  const [latest, setLatest] = useState(/** @type {number | undefined} */ (undefined));
  const address = session.url("visits", { state: state.path, item: itemOf(path), at: session.at });
  const error = useReading(visit ? undefined : address, session.revision, async (signal) => {
    const { total } = await get(`${address}&limit=0`, signal);
    setLatest(total && (await get(`${address}&offset=${total - 1}&limit=1`, signal)).rows[0]?.visit);
  });
  const shown = visit ?? latest;
  const stay = () => !visit && go({ visit: shown }, { replace: true });
  if (shown) return html`<div onInput=${stay}><${VisitView} number=${shown} /></div>`;
  if (shown === undefined) return html`<${Problem} error=${error} />`;
  return html`<div class="sections"><p class="caution quiet">The run has not been here.</p><${Definition} state=${state} /></div>`;
}

/**
 * @param {Session} session
 * @param {DrawnState} state
 * @param {string} path
 * @param {number | undefined} visit
 * @returns {Record<string, Children>}
 */
function tabsOf(session, state, path, visit) {
  const { chart, run } = session;
  const definition = { Definition: html`<${Definition} state=${state} />` };
  const visits = html`<${VisitList} label="Visits" query=${{ state: state.path, item: itemOf(path) }} />`;
  const messages = html`<${Messages} path=${path} />`;
  const hasChanges = run.hasSource && session.progress(state.id);
  const review = html`<${Review} kind="inline" of=${{ state: path, at: session.at }} revision=${session.revision} />`;
  const changes = hasChanges ? { Changes: review } : {};

  if (state.isAction) {
    const isInWholeMap = chart.states.some((map) => map.hasItems && path.startsWith(`${map.path}.`));
    if (!visit && (isInWholeMap || path.includes("$worker."))) return { Visits: visits, ...definition };
    return { Visit: html`<${ChosenVisit} ...${{ state, path, visit }} />`, "All visits": visits, ...definition };
  }
  if (state.hasItems && itemOf(path) === path) return { Item: html`<${Item} path=${path} map=${state} />`, ...changes };
  if (state.hasItems) return { Items: html`<${Items} path=${path} map=${state} />`, Visits: visits, ...changes, ...definition };
  if (state.kind === "actor") return { Mailbox: html`<${Mailboxes} actor=${state} />`, Messages: messages, Visits: visits, ...definition };
  if (state.settings.signal) return definition;
  if (state.kind === "send" || state.kind === "call") return { Messages: messages, ...definition };
  return chart.states.some(({ parent }) => parent === state.id) ? { Visits: visits, ...changes, ...definition } : definition;
}

/** @param {{ path: string, visit?: number }} props */
export function StateView({ path, visit }) {
  const session = useSession();
  const state = session.state(path);
  const orphan = visit ? html`<${VisitView} number=${visit} />` : html`<${Blank} symbol="cancelled" title="The chart has no such state" />`;
  const tabs = state ? tabsOf(session, state, path, visit) : { Visit: orphan };
  const names = Object.keys(tabs);
  const chosen = names.find((name) => name === route().tab) ?? names[0];
  return html`<div class="view chosen">
    <${StateHeading} state=${state} path=${path} />
    ${names.length > 1 && html`<${Tabs} names=${names} chosen=${chosen} choose=${(/** @type {string} */ tab) => go({ tab }, { replace: true })} />`}
    <div key=${chosen} class="tab-body" role="tabpanel">${tabs[chosen]}</div>
  </div>`;
}
