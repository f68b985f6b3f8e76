// An agent's conversation, as it goes, and the box to steer it.

/** @import { Session } from "../session.js" */
/** @import { Entry, Visit } from "../types.js" */
import { coalesced } from "../base/api.js";
import { h, keepingEnd, render, renderEach } from "../base/dom.js";
import { clock, duration } from "../base/format.js";
import { parse } from "../base/json.js";
import { button, disclosure, form, section, sentence, statusIcon, toast } from "../base/widgets.js";
import { text, value } from "./value.js";

const SPEAKERS = {
  prompt: "Prompt",
  steer: "You",
  text: "Agent",
  thinking: "Thinking",
  notice: "Notice",
  tool: "Tool",
};

/** @param {Entry} entry a tool call, whose input is JSON unless it was cut short */
function toolInput(entry) {
  try {
    return parse(entry.text);
  } catch {
    return entry.text;
  }
}

/**
 * @param {Entry} entry
 * @param {boolean} isLive
 * @param {() => Promise<void>} fetchWhole
 * @param {boolean} isWhole whether the person has just asked for all of it
 */
function message(entry, isLive, fetchWhole, isWhole) {
  const more = entry.shortened && button("Show all of it", fetchWhole, { kind: "small" });
  const { tool, kind } = entry;
  if (tool) {
    const input = toolInput(entry);
    const gist =
      typeof input === "string" ? input : Object.values(input ?? {}).find((part) => typeof part === "string");
    const status = tool.isError ? "failed" : tool.result !== undefined ? "done" : isLive ? "running" : "cancelled";
    const summary = [
      h("strong", {}, tool.name),
      h("code", "gist", gist?.slice(0, 200)),
      h("span", "doc", tool.endedAt && duration(tool.endedAt - entry.time)),
      statusIcon(status),
    ];
    return disclosure(
      "message tool",
      summary,
      () => [value(input), tool.result && text(tool.result, "code bounded"), more],
      isWhole,
    );
  }
  if (kind === "thinking" || kind === "prompt") {
    const summary = [h("strong", {}, SPEAKERS[kind]), h("span", "gist", entry.text.slice(0, 200))];
    return disclosure(`message ${kind}`, summary, () => [text(entry.text, "plain"), more], isWhole);
  }
  return h(
    "div",
    `message said said-${kind}`,
    h("div", "speaker", h("strong", {}, SPEAKERS[kind]), clock(entry.time)),
    text(entry.text, "plain"),
    more,
  );
}

/**
 * @param {Session} session
 * @param {Visit} visit
 */
function steering(session, { state }) {
  const words = h("textarea", {
    rows: 1,
    required: true,
    placeholder: "Steer the agent. It reads this after its current tool call.",
    "aria-label": "Message to the agent",
  });
  const submit = async () => {
    await session.act("steer", { state, message: words.value });
    words.value = "";
    toast("The agent has your message.");
  };
  return form("steer", submit, words, h("button", { class: "button primary", title: "Ctrl+Enter" }, "Steer"));
}

/**
 * @param {Session} session
 * @param {Visit} opened
 */
export function transcript(session, opened) {
  const { visit } = opened;
  /** @type {Entry[]} */
  let entries = [];
  /** @type {Map<number, Entry>} */
  const whole = new Map();
  let isLive = false;
  const [list, draft, note] = [h("div", "messages"), h("div"), h("p", "doc")];
  const steer = steering(session, opened);

  const draw = () => {
    const fetchWhole = (/** @type {number} */ index) => async () => {
      whole.set(index, await session.get("transcript", { visit, entry: index }));
      draw();
    };
    const shown = entries.map((entry) => whole.get(entry.index) ?? entry);
    renderEach(
      list,
      shown,
      (entry) => message(entry, isLive, fetchWhole(entry.index), whole.has(entry.index)),
      (entry) => [entry, entry.tool?.result === undefined && isLive],
    );
    earlier.hidden = !entries[0]?.index;
    note.textContent =
      entries.length > 0 ? "" : isLive ? "The agent has not said anything yet." : "This visit has no transcript.";
  };

  const fetchEarlier = async () => {
    const found = await session.get("transcript", { visit, before: entries[0].index });
    const fromEnd = box.scrollHeight - box.scrollTop;
    entries = [...found.entries, ...entries];
    draw();
    box.scrollTop = box.scrollHeight - fromEnd;
  };
  const earlier = button("Show earlier messages", fetchEarlier, { kind: "small" });
  earlier.hidden = true;
  const box = h(
    "div",
    { class: "transcript", tabindex: 0, role: "log", "aria-live": "off", "aria-label": "Transcript" },
    earlier,
    list,
    draft,
    note,
  );

  const fetchNewest = async () => {
    const newest = /** @type {Entry[]} */ ((await session.get("transcript", { visit })).entries);
    const before = entries.filter((entry) => entry.index < newest[0]?.index);
    // If more came than one reading holds, the older ones are fetched again on request.
    entries = before.at(-1)?.index === newest[0]?.index - 1 ? [...before, ...newest] : newest;
    keepingEnd(box, draw);
  };
  const refresh = coalesced(fetchNewest, (problem) => (note.textContent = sentence(problem)));

  return {
    element: section("Transcript", box, steer),
    /** @param {Visit} now */
    show(now) {
      isLive =
        now.status === "running" && !session.isPast && ["starting", "running"].includes(now.session?.status ?? "");
      // A message that is being written stays, so that it can be copied.
      steer.hidden = !isLive && !steer.querySelector("textarea")?.value;
      const saying = isLive ? now.session?.currentText : undefined;
      keepingEnd(box, () =>
        render(draft, saying, () => saying && h("div", "message said draft", text(saying, "plain"))),
      );
      refresh();
    },
  };
}
