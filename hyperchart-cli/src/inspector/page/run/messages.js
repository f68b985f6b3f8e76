// An actor's mailbox, and the messages and replies that have passed.

/** @import { ActorProgress, DrawnState, MessageRow, PendingMessage } from "../api.js" */
/** @import { Status } from "../base/types.js" */
import { useFetch } from "../base/api.js";
import { count, number, readable, sentence } from "../base/format.js";
import { itemOf, linkTo, template } from "../base/route.js";
import { html, useState } from "../base/ui.js";
import { Blank, Button, Chip, Problem, StatusIcon } from "../base/widgets.js";
import { Value } from "../content/value.js";
import { StateLink } from "./links.js";
import { useSession } from "./session.js";

const PAGE = 50;

/** @type {Record<ActorProgress["status"], Status>} */
const ACTOR_STATUSES = { idle: "waiting", busy: "running", draining: "running", closing: "running", stopped: "done" };

/** @param {{ actor: DrawnState }} props */
export function Mailboxes({ actor }) {
  const progress = useSession().progress(actor.id);
  if (!progress?.actors) return html`<${Blank} symbol="actor" title="This actor has not been created" />`;
  const isStopped = progress.status === "stopped";
  const letter = (/** @type {Status} */ status) => (/** @type {PendingMessage} */ { name, content, state }) =>
    html`<div class="row">
      <${StatusIcon} status=${status} /><code class="event">${name}</code><code class="grow" title=${content}>${content}</code>
      ${state && html`<a href=${linkTo(state)}><code>${state.split(".").at(-1)}</code></a>`}
    </div>`;
  const one = (/** @type {ActorProgress} */ { path, status, queued, mailbox, inHand }) =>
    html`<section class="stack">
      <div class="toolbar">
        <code>${readable(path)}</code>
        ${isStopped ? html`<${Chip} status="stopped" />` : html`<${Chip} status=${ACTOR_STATUSES[status]} word=${sentence(status)} />`}
        <span class="doc">${count(queued, "message")} in the mailbox</span>
      </div>
      ${inHand.length + mailbox.length > 0 &&
      html`<div class="card">${inHand.map(letter(isStopped ? "stopped" : "running"))}${mailbox.map(letter("waiting"))}</div>`}
      ${queued > mailbox.length && html`<p class="doc">and ${number(queued - mailbox.length)} more</p>`}
    </section>`;
  return html`<div class="sections">${progress.actors.map(one)}</div>`;
}

/**
 * What a state has sent, or an actor has been sent.
 * @param {{ path: string }} props
 */
export function Messages({ path }) {
  const session = useSession();
  const [offset, setOffset] = useState(0);
  const query = { state: template(path), item: itemOf(path), at: session.at, offset, limit: PAGE };
  /** @type {{ data?: { total: number, rows: MessageRow[] }, error?: Error }} */
  const { data: page, error } = useFetch(session.url("messages", query), session.revision, { keeps: true });
  if (!page) return html`<${Problem} error=${error} />`;
  if (page.total === 0) return html`<${Blank} symbol="send" title="No message has been sent" />`;

  const one = (/** @type {MessageRow} */ { seq, name, content, sender, actor, status, replyEvent, reply }) =>
    html`<li class="happening">
      <${StatusIcon} status=${status} />
      <div class="stack">
        <div class="happening-title">
          <code class="event">${name}</code><span class="doc"><${StateLink} path=${sender} /> → ${readable(actor)}</span>
          <span class="doc when">fact ${seq}</span>
        </div>
        <${Value} value=${content} />
        ${(replyEvent !== undefined || reply !== undefined) &&
        html`<div class="reply stack">
          <div><strong>Reply</strong> ${replyEvent && html`<code class="event">${replyEvent}</code>`}</div>
          ${reply !== undefined && html`<${Value} value=${reply} />`}
        </div>`}
      </div>
    </li>`;
  return html`<div class="sections">
    ${page.total > PAGE &&
    html`<div class="pager">
      <${Button} label="Earlier messages" symbol="left" kind="bare" disabled=${offset === 0} onClick=${() => setOffset(offset - PAGE)} />
      ${number(offset + 1)} to ${number(offset + page.rows.length)} of ${number(page.total)}
      <${Button} label="Later messages" symbol="right" kind="bare" disabled=${offset + PAGE >= page.total} onClick=${() => setOffset(offset + PAGE)} />
    </div>`}
    <ol>${page.rows.map(one)}</ol>
  </div>`;
}
