// What needs the person: open questions, a failure, a stopped run, or the result.

/** @import { Session } from "../session.js" */
/** @import { Part } from "../types.js" */
import { askToRewind, resumeButton, retryButton } from "../actions.js";
import { h, render, renderEach } from "../base/dom.js";
import { count, date, duration } from "../base/format.js";
import { button, sentence, toast } from "../base/widgets.js";
import { asked, callout, itemLabel, stateLink } from "./callout.js";
import { artifact, outputs } from "./files.js";
import { question } from "./question.js";
import { text, value } from "./value.js";

/** @param {Session} session */
function notice({ run }) {
  return run.notice?.text && asked(run.notice.text);
}

/** @param {Session} session */
function ending(session) {
  const { run, isPast } = session;
  const files = run.notice?.artifacts.map((file) => artifact(session, file));
  if (run.failure) {
    const { state, label, message, visit } = run.failure;
    const printed = outputs(session);
    if (visit)
      session.get("visit", { visit, at: session.at }).then(printed.showLast, (error) => toast(error.message, "failed"));
    const rewind =
      visit && button("Rewind to before it", () => askToRewind(session, visit, false), { symbol: "rewind" });
    const advice = h(
      "span",
      "doc",
      "The chart itself gave up. To try again, pick a visit in the timeline and rewind or fork there.",
    );
    const remedies = !isPast && h("div", "buttons", run.canRetry ? [retryButton(session), rewind] : advice);
    const title = [
      run.canRetry ? "The run failed in " : "The run ended in ",
      stateLink(state, visit),
      itemLabel(label),
    ];
    return callout(
      "failed",
      title,
      message && text(sentence(message), "code"),
      notice(session),
      files,
      remedies,
      printed.element,
    );
  }
  if (run.outcome) {
    const output = run.output !== undefined && run.output !== null && value(run.output);
    return callout(
      "done",
      `The run completed in ${duration(run.time - run.startedAt)}`,
      notice(session),
      output,
      files,
    );
  }
  if (run.waiting && !isPast && (run.gateCount === 0 || run.waiting.problem)) {
    const { for: awaited, until, problem } = run.waiting;
    return callout(
      "waiting",
      `Waiting for a ${awaited}${until ? `, until ${date(until)}` : ""}`,
      problem && h("p", {}, sentence(problem)),
    );
  }
  if (run.state !== "stopped" || isPast || run.gateCount > 0) return undefined;
  const why = h("p", {}, run.stopReason ? sentence(run.stopReason) : "Nothing is lost: it goes on from its last fact.");
  return callout(
    "stopped",
    "This branch is stopped",
    why,
    !run.locked && h("div", "buttons", resumeButton(session, "primary")),
  );
}

/**
 * @param {Session} session
 * @returns {Part}
 */
export function attention(session) {
  const [gates, rest, end] = [h("div", "stack"), h("div", "stack"), h("div", "stack")];
  const update = () => {
    const { run } = session;
    // A look at the past only hides the questions, so that a half-written answer stays.
    gates.hidden = session.isPast;
    if (!session.isPast) renderEach(gates, run.gates, (gate) => question(session, gate));
    const unlisted = run.gateCount - run.gates.length;
    render(rest, [unlisted, run.warning], () => [
      unlisted > 0 &&
        h(
          "p",
          "doc",
          `${count(unlisted, "more question")} will show as these are answered. The timeline opens any of them.`,
        ),
      run.warning &&
        h(
          "p",
          "caution",
          h("strong", {}, "The chart has changed. "),
          `${sentence(run.warning)}. The timeline still has the whole history.`,
        ),
    ]);
    const facts = [
      run.failure,
      run.outcome,
      run.waiting,
      run.state === "stopped" && [run.locked, run.stopReason, run.gateCount],
      run.outcome && run.at,
      session.isPast,
    ];
    render(end, facts, () => ending(session));
  };
  return { element: h("div", "attention stack", gates, end, rest), update };
}
