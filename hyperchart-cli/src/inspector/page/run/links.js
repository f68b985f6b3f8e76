// The names of states and visits, as rows and sentences show them.

/** @import { VisitRow } from "../api.js" */
import { Name, readable } from "../base/format.js";
import { linkTo } from "../base/route.js";
import { html } from "../base/ui.js";

/** @param {{ path: string, visit?: number }} props */
export function StateLink({ path, visit }) {
  return html`<a class="state-link" href=${linkTo(path, visit)}><${Name} text=${readable(path)} /></a>`;
}

/**
 * A visit's state, and then what tells it from others: its number, and its item or its container.
 * @param {{ visit: VisitRow }} props
 */
export function VisitName({ visit: { state, number, label } }) {
  const names = state.split(".");
  const name = names.pop();
  const container = readable(names.join(".")).replace(/.*\$worker-/, "worker ");
  const about = [number > 1 && `visit ${number}`, label ?? container].filter(Boolean).join(" · ");
  return html`<span class="visit-name" title=${[readable(state), label].filter(Boolean).join("\n")}>
    <code><${Name} text=${name} /></code><span class="doc"><${Name} text=${about} /></span>
  </span>`;
}
