// The run's history: the scrubber, over the timeline, the facts or the branches.

import { go, route } from "../base/route.js";
import { usePreference } from "../base/storage.js";
import { html } from "../base/ui.js";
import { Button, Search, Select, Tabs, useFill } from "../base/widgets.js";
import { Branches } from "./branches.js";
import { PastNote, Scrubber } from "./scrubber.js";
import { FactList, ORDERS, VisitList } from "./timeline.js";
import { useSession } from "../run/session.js";

/** A timeline with more steps than this can be searched and sorted. */
const FEW_STEPS = 6;

function Timeline() {
  const { steps, order } = route();
  const tools = html`<div class="toolbar timeline-tools">
    <${Search} label="Find a step" value=${steps} search=${(/** @type {string} */ text) => go({ steps: text }, { replace: true })} />
    <${Select} label="Order of the steps" options=${ORDERS} value=${order} choose=${(/** @type {string} */ by) => go({ order: by }, { replace: true })} />
  </div>`;
  return html`${(useSession().run.visitCount > FEW_STEPS || steps || order) && tools}
    <${VisitList} label="Timeline" query=${{ search: steps, sort: order }} follows=${!order} />`;
}

/** @type {Record<string, () => unknown>} */
const TABS = { Timeline, Facts: FactList, Branches };

export function Dock() {
  const [isOpen, setOpen] = usePreference("history", true);
  const [fills, fillButton] = useFill("the history");
  const names = Object.keys(TABS);
  const chosen = names.find((name) => name === route().history) ?? names[0];
  const choose = (/** @type {string} */ history) => {
    setOpen(true);
    go({ history }, { replace: true });
  };
  return html`<section class="dock ${fills}" aria-label="History" tabindex="-1">
    <${PastNote} />
    <div class="dock-bar">
      <${Tabs} names=${names} chosen=${chosen} choose=${choose} />
      <${Scrubber} />
      <span class="dock-tools">
        ${fillButton}
        <${Button} label="${isOpen ? "Hide" : "Show"} the history" symbol="down" kind="bare fold ${isOpen ? "" : "folded"}" onClick=${() => setOpen(!isOpen)} />
      </span>
    </div>
    ${(isOpen || fills) && html`<div class="dock-body" role="tabpanel"><${TABS[chosen]} /></div>`}
  </section>`;
}
