// A question, and the form that answers it.
//
// A card stays where it is when its question is answered elsewhere, so nothing else slides under the pointer, and
// what was typed can still be copied.

/** @import { Answered, OpenQuestion, VisitDetail } from "../api.js" */
/** @import { Status } from "../base/types.js" */
import { useFetch } from "../base/api.js";
import { count, date, sentence } from "../base/format.js";
import { Form, Submit, useAction } from "../base/forms.js";
import { Icon } from "../base/icons.js";
import { link, selection } from "../base/route.js";
import { useDraft } from "../base/storage.js";
import { showNotes } from "../base/toasts.js";
import { html, useEffect, useLayoutEffect, useRef, useState } from "../base/ui.js";
import { Button, Callout, Problem, StatusIcon } from "../base/widgets.js";
import { Fields, shapeOf } from "../content/form.js";
import { Markdown } from "../content/markdown.js";
import { Text } from "../content/value.js";
import { Artifact } from "../review/artifact.js";
import { CommentsFor, commentsAsText, notesField, useCommentsFor } from "../review/comments.js";
import { NamedReview } from "../review/review.js";
import { StateLink } from "./links.js";
import { useSession } from "./session.js";

/** @typedef {{ event?: string, drafts: Record<string, unknown> }} Answer the choice, and what is typed for each */

/** @type {Answer} */
const UNTOUCHED = { drafts: {} };

/**
 * What became of a question that is no longer open.
 * @param {VisitDetail | undefined} visit
 * @param {Error | undefined} error
 * @returns {[Status, string]}
 */
function fate(visit, error) {
  switch (visit?.status) {
    case "done":
      return ["done", `was answered elsewhere, with ${visit.event}`];
    case "running":
      return ["running", "has an answer, which its guard is checking"];
    case "timeout":
      return ["timeout", "has timed out"];
    case "stopped":
    case "failed":
      return ["stopped", "takes no answer until the run goes on"];
    default:
      return ["cancelled", visit?.status === "cancelled" || error ? "is no longer asked" : "is closed"];
  }
}

/**
 * @param {{ gate: OpenQuestion, isOpen: boolean, name: string, action: import("../base/forms.js").Action,
 *   onSent: (event: string) => void }} props
 */
function AnswerForm({ gate, isOpen, name, action, onSent }) {
  const session = useSession();
  const [answer, setAnswer] = useDraft(`answer ${name} ${shapeOf(gate.forms)}`, UNTOUCHED);
  const { comments, setComments } = useCommentsFor(name);
  const remarks = commentsAsText(comments);
  const events = gate.choices.map(({ event }) => event);
  // Someone who has commented on lines most likely wants the answer that takes notes.
  const suggested = remarks ? Math.max(0, gate.forms.findIndex(notesField)) : 0;
  const index = answer.event && events.includes(answer.event) ? events.indexOf(answer.event) : suggested;
  const event = events[index];
  const form = gate.forms[index];
  const draft = Object.hasOwn(answer.drafts, event) ? answer.drafts[event] : form?.initial;
  const notes = notesField(form);

  const submit = async () => {
    if (!isOpen) return;
    const whole = notes && remarks ? notes.add(draft, remarks) : draft;
    /** @type {Answered} */
    const answered = await session.act("respond", { gate: gate.seqId, event, draft: form ? whole : undefined });
    showNotes(answered);
    if (answered.recorded && !answered.repeated) onSent(event);
  };
  const fields = useRef(/** @type {HTMLElement | null} */ (null));
  const choose = (/** @type {string} */ chosen) => {
    action.clear();
    setAnswer({ ...answer, event: chosen });
    // The choices stay in sight beside a long question, and their form may not be.
    requestAnimationFrame(() => fields.current?.scrollIntoView({ block: "nearest" }));
  };
  const option = (/** @type {string} */ one) =>
    html`<label><input type="radio" name="event-${gate.visit}" checked=${one === event} onClick=${() => choose(one)} /><code>${one}</code></label>`;
  const commentCount = count(comments.filter(({ text }) => text.trim()).length, "comment");

  return html`<${Form} kind="answer" action=${action} submit=${submit}>
    ${events.length > 1 && html`<div class="choices" role="radiogroup" aria-label="Answer">${events.map(option)}</div>`}
    <div class="answer-body" ref=${fields}>
      ${form &&
      html`<${Fields}
        key=${event}
        input=${form}
        label="Answer"
        draft=${draft}
        set=${(/** @type {unknown} */ changed) => setAnswer({ event, drafts: { ...answer.drafts, [event]: changed } })}
        wrong=${action.error?.refusal.path}
      />`}
      ${remarks &&
      html`<div class="stack remarks">
        <div class="toolbar">
          <span class=${notes ? "doc grow" : "caution"}>
            ${notes ? `${notes.title} will also have ${commentCount} on lines:` : `${event} takes no text, so it leaves out ${commentCount} on lines.`}
          </span>
          <${Button} label="Remove" kind="small" onClick=${() => setComments(undefined)} />
        </div>
        ${notes && html`<${Text} text=${remarks} kind="code bounded" />`}
      </div>`}
      <div class="buttons">
        <${Submit} disabled=${!isOpen}>Answer <code>${event}</code><//>
        ${gate.deadline && html`<span class="doc">Open until ${date(gate.deadline)}</span>`}
      </div>
      <${Problem} error=${action.error} />
    </div>
  <//>`;
}

/** @param {{ gate: OpenQuestion, isBesideReview?: boolean }} props */
function Reading({ gate, isBesideReview }) {
  const { run } = useSession();
  const review = html`<a class="button small" href=${link({ ...selection(), view: "review", visit: gate.visit })}><${Icon} name="diff" />Review</a>`;
  // The patches are shown, so where they are kept is of no use to the reader.
  const prompt = gate.diffs.reduce((text, { path }) => text.replaceAll(path, `\`${path.split("/").at(-1)}\``), gate.prompt);
  return html`
    <${Markdown} kind="question" text=${prompt} />
    ${gate.diffs.length > 0 && !isBesideReview && html`<${NamedReview} patches=${gate.diffs} kind="inline">${review}<//>`}
    ${gate.pinned.map((file) => html`<${Artifact} key="${file.path} ${file.hash}" file=${file} open=${gate.pinned.length === 1 && run.gateCount <= 3} />`)}
    ${gate.artifacts.length > 0 &&
    html`<p class="doc">
      Your edits to <code>${gate.artifacts.join(", ")}</code> in <code>${gate.checkoutDir ?? run.workDir}</code> are kept with the answer.
    </p>`}
    ${gate.rejection &&
    html`<div class="caution" role="alert"><strong>The last answer was rejected</strong><${Text} text=${gate.rejection} kind="plain" /></div>`}
  `;
}

/**
 * @param {{ gate: OpenQuestion, isOpen: boolean, isBesideReview?: boolean, dismiss?: () => void, onTaken?: () => void }} props
 *   `gate` is the question as it was last seen open
 */
export function Question({ gate, isOpen, isBesideReview, dismiss, onTaken }) {
  const session = useSession();
  const name = session.nameOf(gate.visit);
  const action = useAction();
  const [sent, setSent] = useState(/** @type {{ gate: number, event: string } | undefined} */ (undefined));
  const [, setAnswer] = useDraft(`answer ${name} ${shapeOf(gate.forms)}`, UNTOUCHED);
  const { setComments } = useCommentsFor(name);
  const isTaken = useRef(false);
  if (isOpen) isTaken.current = false;
  /** @type {{ data?: VisitDetail, error?: Error }} */
  const { data: visit, error } = useFetch(isOpen || isTaken.current ? undefined : session.url("visit", { visit: gate.visit }), session.revision);

  // An answer has been taken only once its guard has accepted it, and what was typed is kept until then.
  isTaken.current ||= !isOpen && sent?.gate === gate.seqId && visit?.status === "done" && visit.event === sent.event;
  useEffect(() => {
    if (!isTaken.current) return;
    setAnswer(undefined);
    setComments(undefined);
    onTaken?.();
  }, [isTaken.current]);
  useLayoutEffect(() => void (isOpen && setSent(undefined)), [isOpen]);

  const state = html`<${StateLink} path=${gate.state} visit=${gate.visit} />`;
  const closer = !isOpen && dismiss && html`<${Button} label="Dismiss" symbol="close" kind="bare" onClick=${dismiss} />`;
  if (isTaken.current) {
    return html`<div class="receipt" role="status">
      <${StatusIcon} status="done" /><span class="grow">You answered ${state} with <code class="event">${sent?.event}</code></span>${closer}
    </div>`;
  }

  const isStopped = session.run.state === "stopped" && !session.run.needsAnswer;
  const heading = () => {
    if (!isOpen) return action.busy && visit?.status === "done" ? ["running", "is taking an answer"] : fate(visit, error);
    if (gate.whyClosed) return ["stopped", "takes no answer"];
    return isStopped ? ["stopped", "has a question open. An answer resumes the run"] : ["asking", "is waiting for your answer"];
  };
  const [status, words] = heading();
  const title = html`<span class="one-line" title=${words}>${state} ${words}</span>${gate.label && html`<span class="doc item-label">${gate.label}</span>`}`;
  return html`<${CommentsFor.Provider} value=${name}>
    <${Callout} status=${status} title=${title} tools=${closer}>
      <${Reading} gate=${gate} isBesideReview=${isBesideReview} />
      ${gate.whyClosed
        ? html`<p class="caution">${sentence(gate.whyClosed)}.</p>`
        : html`<${AnswerForm} ...${{ gate, isOpen, name, action }} onSent=${(/** @type {string} */ event) => setSent({ gate: gate.seqId, event })} />`}
    <//>
  <//>`;
}

/** The open questions, and those that have closed while they were on the screen, each in the place that it first had. */
export function Questions() {
  const { run, isPast } = useSession();
  const seen = useRef(/** @type {Map<number, OpenQuestion>} */ (new Map()));
  const [, redraw] = useState({});
  for (const gate of run.gates) seen.current.set(gate.visit, gate);
  // A rewind has taken these out of the history, so nothing became of them.
  for (const visit of seen.current.keys()) {
    if (!run.history.some(([first, last]) => first <= visit && visit <= last)) seen.current.delete(visit);
  }
  if (isPast) return null;

  const card = (/** @type {OpenQuestion} */ gate) => {
    const dismiss = () => {
      seen.current.delete(gate.visit);
      redraw({});
    };
    return html`<${Question} key=${gate.visit} gate=${gate} isOpen=${run.gates.includes(gate)} dismiss=${dismiss} />`;
  };
  const unlisted = run.gateCount - run.gates.length;
  return html`<div class="stack questions">
    ${[...seen.current.values()].map(card)}
    ${unlisted > 0 && html`<p class="doc">${count(unlisted, "more question")} will show as these are answered. The timeline opens any of them.</p>`}
  </div>`;
}

/**
 * The question of one visit, if it has been open while this was on the screen.
 * @param {{ visit: VisitDetail, isBesideReview?: boolean, onTaken?: () => void }} props
 */
export function QuestionOf({ visit, ...props }) {
  const last = useRef(visit.gate);
  last.current = visit.gate ?? last.current;
  return last.current && html`<${Question} ...${props} gate=${last.current} isOpen=${Boolean(visit.gate)} />`;
}
