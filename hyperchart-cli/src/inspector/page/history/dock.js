// The run's history: the scrubber, over the timeline, the facts or the branches.

/** @import { Session } from "../session.js" */
/** @import { Part } from "../types.js" */
import { h } from "../base/dom.js";
import { button, tabs } from "../base/widgets.js";
import { branchTree } from "./branches.js";
import { scrubber } from "./scrubber.js";
import { factList, visitList } from "./timeline.js";

/**
 * @param {Session} session
 * @returns {Part}
 */
export function dock(session) {
  /** @type {Record<string, (session: Session) => Part>} */
  const makers = { Timeline: visitList, Facts: factList, Branches: branchTree };
  const [slider, body] = [scrubber(session), h("div", { class: "dock-body", role: "tabpanel" })];
  /** @type {Part} */
  let shown;
  const setOpen = (/** @type {boolean} */ isOpen) => void ([body.hidden, toggle.ariaExpanded] = [!isOpen, `${isOpen}`]);
  const toggle = button("Show or hide the history", () => setOpen(Boolean(body.hidden)), {
    symbol: "down",
    kind: "bare fold",
  });
  const bar = tabs(Object.keys(makers), (name) => {
    shown = makers[name](session);
    body.replaceChildren(shown.element);
    setOpen(true);
    shown.update();
  });
  return {
    element: h(
      "section",
      { class: "dock", "aria-label": "History" },
      slider.note,
      h("div", "dock-bar", bar, slider.element, toggle),
      body,
    ),
    update: () => (slider.update(), shown.update()),
  };
}
