// Every question that waits, across runs, and the browser's notice of a new one.

/** @import { Inbox, InboxQuestion } from "../api.js" */
/** @import { Children } from "../base/ui.js" */
import { url, useFetch } from "../base/api.js";
import { Ago, Name, date, number, readable } from "../base/format.js";
import { address } from "../base/route.js";
import { html, useContext, useLayoutEffect, useMemo, useRef, useState } from "../base/ui.js";
import { Blank, Button, StatusIcon } from "../base/widgets.js";
import { Inline } from "../content/markdown.js";
import { InboxContext, Masthead, Trouble, useTitle } from "./masthead.js";

const PAUSE = 2000;
const PAGE = 100;
/** More questions than this at once get one notice between them. */
const NOTICES = 3;

/** @param {InboxQuestion} question */
function nameOf({ runId, branch, gate }) {
  return `${runId} ${branch} ${gate}`;
}

/** @param {InboxQuestion} question */
function addressOf({ runId, branch, state, visit }) {
  return address({ page: "runs", key: runId, branch, state, visit });
}

/** Browsers give notices only to pages on loopback or HTTPS. */
function permission() {
  return "Notification" in window && isSecureContext ? Notification.permission : "denied";
}

/** @param {InboxQuestion[]} arrived */
function notify(arrived) {
  if (arrived.length === 0 || permission() !== "granted") return;
  const each = arrived.map((question) => ({ title: `${question.chartId} needs you`, question, hash: addressOf(question) }));
  const together = { title: `${number(arrived.length)} questions need you`, question: arrived[0], hash: "#/inbox" };
  for (const { title, question, hash } of arrived.length > NOTICES ? [together] : each) {
    // Notices with one tag replace each other, so many windows give one notice.
    const notice = new Notification(title, { body: question.prompt, tag: nameOf(question), icon: "icon.svg" });
    notice.addEventListener("click", () => {
      focus();
      location.hash = hash;
    });
  }
}

/** @param {{ children: Children }} props */
export function InboxProvider({ children }) {
  /** @type {{ data?: Inbox, error?: Error }} */
  const { data: inbox, error } = useFetch(url("inbox"), undefined, { every: PAUSE });
  const names = inbox?.questions.map(nameOf);
  const known = useRef(/** @type {Set<string> | undefined} */ (undefined));
  const value = useMemo(() => ({ inbox, error }), [names?.join(), inbox?.total, error]);
  useLayoutEffect(() => {
    if (!inbox) return;
    const before = known.current;
    known.current = new Set(names);
    if (before) notify(inbox.questions.filter((question) => !before.has(nameOf(question))));
  }, [value]);
  return html`<${InboxContext.Provider} value=${value}>${children}<//>`;
}

function NoticeButton() {
  const [allowed, setAllowed] = useState(permission);
  if (allowed === "default") {
    return html`<${Button} label="Notify me of new questions" symbol="bell" onClick=${() => Notification.requestPermission().then(setAllowed)} />`;
  }
  return html`<span class="doc">${allowed === "granted" ? "A new question brings a notice" : "This browser gives no notices here"}</span>`;
}

/** @param {InboxQuestion} question */
function row(question) {
  const { chartId, state, label, prompt, askedAt, deadline, runId, branch } = question;
  return html`<a key=${nameOf(question)} class="run-row inbox-row" href=${addressOf(question)}>
    <${StatusIcon} status="asking" />
    <span class="run-name">
      <span><strong>${chartId}</strong> <code><${Name} text=${readable(state)} /></code> <span class="doc">${label}</span></span>
      <span class="inbox-prompt"><${Inline} text=${prompt} /></span>
      <code>${runId}${branch !== "main" && ` · ${branch}`}${deadline && ` · open until ${date(deadline)}`}</code>
    </span>
    <span class="amount"><${Ago} time=${askedAt} /></span>
  </a>`;
}

export function InboxPage() {
  const { inbox, error } = useContext(InboxContext);
  const [most, setMost] = useState(PAGE);
  useTitle(inbox?.total ? `Inbox (${inbox.total})` : "Inbox");
  const questions = inbox?.questions ?? [];
  return html`<div class="screen">
    <${Masthead} />
    <div class="scroller">
      <main class="home-page" tabindex="-1">
        <div class="home-title"><h1>Inbox</h1><${NoticeButton} /></div>
        ${inbox?.total === 0 && html`<${Blank} symbol="inbox" title="Nothing waits for you">Questions from every run show here as they are asked.<//>`}
        ${inbox &&
        inbox.total > 0 &&
        html`<section class="group">
          <div class="card">${questions.slice(0, most).map(row)}</div>
          ${questions.length > most && html`<${Button} label="Show more" onClick=${() => setMost(most + PAGE)} />`}
          ${inbox.total > questions.length && html`<p class="doc">${number(inbox.total - questions.length)} more will show as these are answered.</p>`}
        </section>`}
      </main>
    </div>
    <${Trouble} error=${error} />
  </div>`;
}
