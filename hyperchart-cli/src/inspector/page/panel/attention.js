// What needs the person: open questions, a failure, a stopped run, or the result.

/** @import { Child } from "../base/dom.js" */
/** @import { Session } from "../session.js" */
/** @import { Gate, Part, Status } from "../types.js" */
import { askToRewind, resumeButton, retryButton } from "../actions.js";
import { h, render, renderEach } from "../base/dom.js";
import { count, date, duration, readable } from "../base/format.js";
import { icon } from "../base/icons.js";
import { selects } from "../base/route.js";
import { button, form, sentence, toast } from "../base/widgets.js";
import { artifact, outputs } from "./files.js";
import { schemaForm } from "./form.js";
import { text, value } from "./value.js";

/**
 * @param {Status} status
 * @param {Child} title
 * @param {Child[]} content
 */
function callout(status, title, ...content) {
  return h(
    "section",
    { class: "callout", "data-status": status },
    h("h2", {}, icon(status), h("span", {}, title)),
    h("div", "callout-body", ...content),
  );
}

/**
 * @param {string} path
 * @param {number} [visit]
 */
function stateLink(path, visit) {
  return h("a", { class: "state-link", ...selects(path, visit) }, readable(path));
}

/** @param {string | undefined} label of the map item that a heading is about */
function item(label) {
  return label && h("span", "doc item-label", label);
}

/** @param {string} words every character of which is kept, though what is in backticks is set as code */
function asked(words) {
  return h(
    "p",
    "question",
    words.split(/(`[^`\n]+`)/).map((part, at) => (at % 2 ? h("code", {}, part) : part)),
  );
}

/**
 * @param {Session} session
 * @param {Gate} gate
 */
function question(session, gate) {
  const inputs = gate.choices.map(({ schema }) => schema && schemaForm(schema));
  const [fields, send] = [h("div"), h("button", "button primary")];
  let chosen = 0;
  const choose = (/** @type {number} */ at) => {
    chosen = at;
    fields.replaceChildren(inputs[at]?.element ?? "");
    send.replaceChildren("Answer ", h("code", {}, gate.choices[at]?.event));
  };
  // The choices stay in sight beside a long question, and their form may not be.
  const pick = (/** @type {number} */ at) => (choose(at), answer.scrollIntoView({ block: "nearest" }));
  const options = gate.choices.map(({ event }, at) =>
    h(
      "label",
      {},
      h("input", { type: "radio", name: `event-${gate.seqId}`, checked: at === 0, click: () => pick(at) }),
      h("code", {}, event),
    ),
  );
  choose(0);
  const submit = async () => {
    const answered = await session.act("respond", {
      gate: gate.seqId,
      event: gate.choices[chosen].event,
      output: inputs[chosen]?.read(),
    });
    toast(answered.recorded ? "Answered." : "The answer is kept until the run's own program next goes on with it.");
  };
  const picker =
    options.length > 1 && h("div", { class: "choices", role: "radiogroup", "aria-label": "Answer" }, options);
  const closing = gate.deadline && h("span", "doc", `Open until ${date(gate.deadline)}`);
  const answer = form("answer", submit, fields, [send, closing]);
  return callout(
    "asking",
    [stateLink(gate.state), " is waiting for your answer", item(gate.label)],
    asked(gate.prompt),
    gate.pinned.map((file) => artifact(session, file)),
    gate.rejection &&
      h("div", "caution", h("strong", {}, "The last answer was rejected"), text(gate.rejection, "plain")),
    gate.artifacts.length > 0 &&
      h(
        "p",
        "doc",
        "Your edits to ",
        h("code", {}, gate.artifacts.join(", ")),
        " in ",
        h("code", {}, session.run.workDir),
        " are kept with the answer.",
      ),
    picker,
    answer,
  );
}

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
    const title = [run.canRetry ? "The run failed in " : "The run ended in ", stateLink(state, visit), item(label)];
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
      unlisted > 0 && h("p", "doc", `${count(unlisted, "more question")} will show as these are answered.`),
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
