// Shows the run as it stood at any fact.

/** @import { Session } from "../session.js" */
/** @import { Part, Snapshot } from "../types.js" */
import { askToFork, askToRewind } from "../actions.js";
import { h, render } from "../base/dom.js";
import { clock } from "../base/format.js";
import { go, route } from "../base/route.js";
import { button } from "../base/widgets.js";

/** While the handle is dragged, the run is fetched at most this often. */
const PAUSE = 120;

/**
 * Where a record is in the branch's history, from 0. Numbers skip those of other branches.
 * @param {Snapshot} run
 * @param {number} seq
 */
export function positionOf({ history }, seq) {
  return history.reduce((before, [first, last]) => before + Math.max(0, Math.min(seq, last) - first + 1), -1);
}

/**
 * @param {Snapshot} run
 * @param {number} position
 */
function seqAt({ history }, position) {
  for (const [first, last] of history) {
    if (first + position <= last) return first + position;
    position -= last - first + 1;
  }
  return undefined;
}

/**
 * @param {Session} session
 * @returns {Part & { note: HTMLElement }}
 */
export function scrubber(session) {
  const slider = h("input", { type: "range", min: "0", "aria-label": "Fact" });
  const [place, note] = [h("span", "amount place"), h("div", "past")];
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  let timer;
  const fill = () => slider.style.setProperty("--filled", `${slider.valueAsNumber / Number(slider.max) || 0}`);
  const move = () => {
    timer = undefined;
    go(
      { at: slider.value === slider.max ? undefined : seqAt(session.run, slider.valueAsNumber) },
      { replace: route().at !== undefined },
    );
  };
  slider.addEventListener("input", () => (fill(), (timer ??= setTimeout(move, PAUSE))));
  const step = (/** @type {number} */ by) => () => ((slider.valueAsNumber += by), move());

  const update = () => {
    const { run, isPast } = session;
    slider.max = `${Math.max(0, positionOf(run, run.head))}`;
    if (timer === undefined) slider.valueAsNumber = positionOf(run, route().at ?? run.head);
    fill();
    slider.ariaValueText = place.textContent = isPast
      ? `Fact ${run.at} of ${run.head}`
      : `Fact ${run.head}, the latest`;
    render(
      note,
      session.at,
      () =>
        isPast && [
          h("span", "amount", clock(run.time)),
          h("code", { class: "grow", title: run.fact }, run.fact),
          button("Fork here", () => askToFork(session, run.at), { symbol: "branch", kind: "small" }),
          button("Rewind here", () => askToRewind(session, run.at, true), { symbol: "rewind", kind: "small" }),
          button("Back to now", () => go({ at: undefined }), { kind: "small primary" }),
        ],
    );
  };
  const steps = [
    button("Earlier fact", step(-1), { symbol: "left", kind: "bare" }),
    button("Later fact", step(1), { symbol: "right", kind: "bare" }),
  ];
  return { element: h("div", "scrubber", steps[0], slider, steps[1], place), note, update };
}
