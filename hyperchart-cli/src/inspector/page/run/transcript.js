// An agent's conversation, as it goes, and the box to steer it.

/** @import { Entry, ToolUse, VisitDetail } from "../api.js" */
import { get, newRequestName, useFetch, useReading } from "../base/api.js";
import { useFollowedEnd } from "../base/focus.js";
import { clock, duration } from "../base/format.js";
import { Form, Submit, useAction } from "../base/forms.js";
import { parse } from "../base/json.js";
import { useDraft } from "../base/storage.js";
import { toast } from "../base/toasts.js";
import { html, useLayoutEffect, useRef, useState } from "../base/ui.js";
import { Button, Disclosure, Problem, Section, StatusIcon, typed, useFill } from "../base/widgets.js";
import { Markdown } from "../content/markdown.js";
import { Text, Value } from "../content/value.js";
import { useSession } from "./session.js";

const SPEAKERS = { prompt: "Prompt", steer: "You", text: "Agent", thinking: "Thinking", notice: "Notice", tool: "Tool" };
const GIST_CHARS = 200;
const NOTHING_WRITTEN = { text: "", request: "" };

/** @param {string} text a tool's input, which is JSON unless it was cut short */
function toolInput(text) {
  try {
    return parse(text);
  } catch {
    return text;
  }
}

/** @param {{ entry: Entry, tool: ToolUse, isLive: boolean, more: unknown }} props */
function ToolCall({ entry, tool, isLive, more }) {
  const input = toolInput(entry.text);
  const gist = typeof input === "string" ? input : Object.values(input ?? {}).find((part) => typeof part === "string");
  const unfinished = isLive ? "running" : "cancelled";
  const finished = tool.isError ? "failed" : "done";
  const summary = html`<strong>${tool.name}</strong><code class="gist">${gist?.slice(0, GIST_CHARS)}</code>
    <span class="doc">${tool.endedAt && duration(tool.endedAt - entry.time)}</span>
    <${StatusIcon} status=${tool.result === undefined ? unfinished : finished} />`;
  return html`<${Disclosure} kind="message tool" summary=${summary}>
    <${Value} value=${input} />${tool.result && html`<${Text} text=${tool.result} kind="code bounded" />`}${more}
  <//>`;
}

/** @param {{ visit: number, entry: Entry, isLive: boolean }} props */
function Message({ visit, entry: brief, isLive }) {
  const session = useSession();
  const [wantsAll, setWantsAll] = useState(false);
  // A tool call that is opened while it runs is read again when it ends.
  const whole = useFetch(wantsAll ? session.url("transcript", { visit, entry: brief.index }) : undefined, brief.tool?.endedAt);
  /** @type {Entry} */
  const entry = whole.data ?? brief;
  const { kind, text, tool, time } = entry;
  const more = html`${entry.shortened && html`<${Button} label="Show all of it" kind="small" onClick=${() => setWantsAll(true)} />`}
    <${Problem} error=${whole.error} />`;

  if (tool) return html`<${ToolCall} ...${{ entry, tool, isLive, more }} />`;
  if (kind === "thinking" || kind === "prompt") {
    const summary = html`<strong>${SPEAKERS[kind]}</strong><span class="gist">${text.slice(0, GIST_CHARS)}</span>`;
    return html`<${Disclosure} kind="message ${kind}" summary=${summary}><${Text} text=${text} kind="plain" />${more}<//>`;
  }
  return html`<div class="message said said-${kind}">
    <div class="speaker"><strong>${SPEAKERS[kind]}</strong>${clock(time)}</div>
    ${kind === "text" ? html`<${Markdown} text=${text} />` : html`<${Text} text=${text} kind="plain" />`}${more}
  </div>`;
}

/** @param {{ visit: number, isLive: boolean }} props */
function Steering({ visit, isLive }) {
  const session = useSession();
  const action = useAction();
  // The request's name stays with the text, so that sending it again after a lost answer does not deliver it twice.
  const [{ text, request }, setDraft] = useDraft(`steer ${session.nameOf(visit)}`, NOTHING_WRITTEN);
  const submit = async () => {
    await session.act("steer", { visit, message: text }, request || undefined);
    setDraft(undefined);
    toast("The agent has your message.");
  };
  // A message that was being written stays, so that it can be copied.
  if (!isLive && !text) return null;
  return html`<${Form} kind="steer" action=${action} submit=${submit}>
    <textarea
      rows="1"
      required
      placeholder="Steer the agent. It reads this after its current tool call."
      aria-label="Message to the agent"
      value=${text}
      onInput=${typed((written) => setDraft({ text: written, request: newRequestName() }))}
    />
    <${Submit}>Steer<//>
    <${Problem} error=${action.error} />
  <//>`;
}

/** @param {{ visit: VisitDetail }} props */
export function Transcript({ visit: { visit, status, session: agent } }) {
  const session = useSession();
  const isLive = session.isGoing({ status }) && (agent?.status === "starting" || agent?.status === "running");
  const [entries, setEntries] = useState(/** @type {Entry[] | undefined} */ (undefined));
  const address = session.url("transcript", { visit });
  const error = useReading(address, [agent?.lastActivityAt, agent?.status, status].join(), async (signal) => {
    /** @type {Entry[]} */
    const newest = (await get(address, signal)).entries;
    setEntries((known = []) => {
      const before = known.filter(({ index }) => index < newest[0]?.index);
      // If more came than one reading holds, the older ones are fetched again on request.
      return before.at(-1)?.index === newest[0]?.index - 1 ? [...before, ...newest] : newest;
    });
    return isLive ? 1000 : undefined;
  });

  const box = useFollowedEnd();
  const earlier = useAction();
  const distanceFromEnd = useRef(0);
  useLayoutEffect(() => {
    if (distanceFromEnd.current) box.ref.current?.scrollTo(0, box.ref.current.scrollHeight - distanceFromEnd.current);
    distanceFromEnd.current = 0;
  }, [entries?.[0]?.index]);
  const showEarlier = async () => {
    const found = await get(`${address}&before=${entries?.[0].index}`);
    distanceFromEnd.current = (box.ref.current?.scrollHeight ?? 0) - (box.ref.current?.scrollTop ?? 0);
    setEntries((known = []) => [...found.entries, ...known]);
  };

  const [fills, fillButton] = useFill("the transcript");
  const messages = entries?.flatMap((entry, index) => [
    index > 0 &&
      entries[index - 1].attempt !== entry.attempt &&
      html`<div key="before ${entry.index}" class="divider" role="separator">Next attempt</div>`,
    html`<${Message} key=${entry.index} ...${{ visit, entry, isLive }} />`,
  ]);
  return html`<div class="conversation ${fills}">
    <${Section} title="Transcript" tools=${fillButton}>
      <div class="transcript" tabindex="0" role="log" aria-live="off" aria-label="Transcript" ...${box}>
        ${Boolean(entries?.[0]?.index) && html`<${Button} label="Show earlier messages" kind="small" onClick=${() => earlier.run(showEarlier)} />`}
        <div class="messages">${messages?.filter(Boolean)}</div>
        ${isLive && agent?.currentText && html`<div class="message said draft"><${Text} text=${agent.currentText} kind="plain" /></div>`}
        ${entries?.length === 0 && html`<p class="doc">${isLive ? "The agent has not said anything yet." : "This visit has no transcript."}</p>`}
        <${Problem} error=${error ?? earlier.error} />
      </div>
      <${Steering} visit=${visit} isLive=${isLive} />
    <//>
  </div>`;
}
