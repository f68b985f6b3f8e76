// One visit: what came of it, what was said on the way, and what it was given.

/** @import { Session } from "../session.js" */
/** @import { Part, Status, Visit, VisitEvent } from "../types.js" */
import { askToFork, askToRewind } from "../actions.js";
import { coalesced } from "../base/api.js";
import { h, render, renderEach } from "../base/dom.js";
import { clock, date, duration, live, spending } from "../base/format.js";
import { icon } from "../base/icons.js";
import { selects } from "../base/route.js";
import { blank, button, chip, section, sentence, statusIcon } from "../base/widgets.js";
import { artifact, outputs } from "./files.js";
import { question } from "./question.js";
import { transcript } from "./transcript.js";
import { text, value } from "./value.js";

/** A script's output is no fact, so no event announces it. */
const OUTPUT_PAUSE = 700;

/** @type {Record<VisitEvent["type"], [Status, string]>} */
const EVENTS = {
  reply: ["done", "Replied"],
  accepted: ["done", "The guard accepted it"],
  rejected: ["failed", "The guard rejected it"],
  timeout: ["timeout", "The deadline passed"],
  failed: ["failed", "Failed"],
  caught: ["failed", "Failed, and the chart caught it"],
  retry: ["timeout", "Failed"],
  parked: ["waiting", "Hit a rate limit"],
};

/**
 * @param {Session} session
 * @param {VisitEvent} event
 */
function happening(session, { type, event, output, message, retryAt, artifacts, time, seq }) {
  const [status, words] = EVENTS[type];
  const title = h(
    "div",
    "happening-title",
    h("strong", {}, words),
    event && h("code", "event", event),
    retryAt && `next attempt at ${clock(retryAt)}`,
    h("span", "doc when", `${clock(time)} · fact ${seq}`),
  );
  const content = [
    output !== undefined && output !== null && value(output),
    message && text(message, "code bounded"),
    ...(artifacts ?? []).map((file) => artifact(session, file)),
  ];
  return h("li", "happening", statusIcon(status), h("div", "stack", title, content));
}

/** @param {Visit} visit */
function given({ prompt, resume, reads, command, env, stdin, inputs, item, arguments: args }) {
  const isSome = (/** @type {object | undefined} */ values) => Object.keys(values ?? {}).length > 0;
  return [
    prompt && section("Prompt", text(prompt, "bounded")),
    resume && section("On coming back", text(resume, "bounded")),
    command && section("Command", text(command, "code bounded")),
    isSome(inputs) && section("Inputs", value(inputs)),
    item !== undefined && section("Item", value(item)),
    args && isSome(args) && section("Arguments", value(args)),
    reads && isSome(reads) && section("Files to read", value(reads)),
    env && isSome(env) && section("Environment", value(env)),
    stdin && section("Standard input", text(stdin, "code bounded")),
  ];
}

/**
 * @param {Session} session
 * @param {Visit} visit
 */
function summary(session, visit) {
  const { status, startedAt, endedAt, earlier, later, state } = visit;
  const step = (/** @type {number | undefined} */ to, /** @type {string} */ symbol, /** @type {string} */ label) =>
    h(
      "a",
      {
        class: "button bare",
        "aria-label": label,
        title: label,
        ...(to ? selects(state, to) : { "aria-disabled": "true" }),
      },
      icon(symbol),
    );
  const pager =
    (earlier ?? later) &&
    h(
      "span",
      "pager",
      step(earlier, "left", "Earlier visit"),
      `Visit ${visit.number}`,
      step(later, "right", "Later visit"),
    );
  const isGoing = session.isLive && (status === "running" || status === "asking");
  const lasted = endedAt ? duration(endedAt - startedAt) : isGoing && live("since", startedAt);
  const amounts = [
    lasted,
    visit.session?.model ?? visit.session?.client,
    ...spending(isGoing ? (visit.session?.usage ?? visit.usage) : visit.usage),
  ];
  const buttons = [
    button("Fork", () => askToFork(session, visit.visit), { symbol: "branch", kind: "small" }),
    button("Rewind", () => askToRewind(session, visit.visit, false), { symbol: "rewind", kind: "small" }),
  ];
  [buttons[0].title, buttons[1].title] = ["Do this visit again on a new branch", "Go back to before this visit"];
  return [
    pager,
    chip(status),
    h(
      "div",
      { class: "amounts", title: `Started ${date(startedAt)}` },
      amounts.filter(Boolean).map((amount) => h("span", {}, amount)),
    ),
    h("div", "buttons", buttons),
  ];
}

/**
 * @param {Session} session
 * @param {number} number the record that began it
 * @returns {Part}
 */
export function visitView(session, number) {
  const [top, events, talk, rest] = [h("div", "visit-summary"), h("ol", "happenings"), h("div"), h("div", "sections")];
  const [printed, asking] = [outputs(session), h("div")];
  const [result, output] = [section("Result", events), section("Output", printed.element)];
  const element = h("div", "sections");
  /** @type {ReturnType<typeof transcript> | undefined} */
  let conversation;
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  let timer;

  /** @type {{ visit: Visit, facts: string } | undefined} */
  let shown;
  const factsOf = (/** @type {Visit} */ { state, events }) =>
    [
      session.at,
      session.live(session.state(state)?.id ?? -1)?.entries,
      session.run.head >= (events.at(-1)?.seq ?? Infinity),
    ].join();

  const fetchVisit = async () => {
    // A visit that has ended changes only with a rewind or a later visit, and its reply may be large.
    if (shown?.visit.endedAt && shown.facts === factsOf(shown.visit) && shown.visit.session?.status !== "running")
      return;
    const visit = /** @type {Visit} */ (await session.get("visit", { visit: number, at: session.at }));
    shown = { visit, facts: factsOf(visit) };
    render(element, true, () => [top, asking, result, talk, output, rest]);
    render(top, [visit.status, visit.later, visit.usage, visit.session?.usage, session.isLive], () =>
      summary(session, visit),
    );
    // The overview has only the oldest questions.
    const gate = session.run.gates.some(({ seqId }) => seqId === visit.gate?.seqId) ? undefined : visit.gate;
    render(asking, gate, () => gate && question(session, gate));
    renderEach(events, visit.events, (event) => happening(session, event));
    render(rest, visit.state, () => given(visit));
    [result.hidden, output.hidden] = [visit.events.length === 0, visit.files.length === 0];
    printed.show(visit);
    if (visit.kind === "agent") {
      conversation ??= transcript(session, visit);
      render(talk, true, () => conversation?.element);
      conversation.show(visit);
    }
    clearTimeout(timer);
    if (visit.status === "running" && !session.isPast)
      timer = setTimeout(() => element.isConnected && refresh(), OUTPUT_PAUSE);
  };
  const refresh = coalesced(fetchVisit, (problem) =>
    render(element, problem, () => blank("cancelled", "This visit cannot be shown", sentence(problem))),
  );
  return { element, update: refresh };
}
