// Connects Pi to the `hyperchart` program, which does all the work. Written by `hyperchart install pi`.

import { spawn } from "node:child_process";
import { readFileSync } from "node:fs";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";

/** @import { Context, Pi } from "./pi.d.ts" */

/**
 * @typedef {object} Line What the program says.
 * @property {number} [id] The request that this is about.
 * @property {string} [progress]
 * @property {string} [text]
 * @property {string} [error]
 * @property {string} [onConfirm] The command to send if the person agrees to `text`.
 * @property {string} [notice]
 * @property {{lines: string[]}} [widget]
 * @property {string} [unreadable] Why the program could not read a line.
 */

const NAME = "hyperchart";
const NOTICE = "hyperchart-notice";
const COMMANDS = ["run", "resume", "retry", "restart", "steer", "status", "view", "stop", "delete", "help"];

/** @param {string} name */
const beside = (name) => fileURLToPath(new URL(name, import.meta.url));

/** @type {{program: string, description: string, parameters: object}} */
const setup = JSON.parse(readFileSync(beside("setup.json"), "utf8"));

/** The program's process for one session. */
class Link {
  /** @type {Map<number, (line: Line) => void>} */
  #waiting = new Map();
  #lastId = 0;
  #notices = 0;
  #child;
  isOpen = true;

  /**
   * @param {Context} ctx
   * @param {(line: Line) => void} onNews
   */
  constructor(ctx, onNews) {
    // With no UI, Pi exits after its turn, and nothing is left to wake.
    const args = ["host", "pi", `--session=${ctx.sessionManager.getSessionId()}`, ...(ctx.hasUI ? ["--watch"] : [])];
    const child = spawn(setup.program, args, { cwd: ctx.cwd });
    let said = "";
    child.stderr.setEncoding("utf8").on("data", (text) => (said = (said + text).slice(-2000)));
    /** @param {string} why */
    const end = (why) => {
      this.isOpen = false;
      this.#fail(`${setup.program} ${why}. If it was moved or upgraded, run \`hyperchart install pi\` again.`);
    };
    child.on("error", (error) => end(`cannot be started: ${error.message}`));
    child.on("close", () => end(`has ended: ${said.trim()}`));
    // A write to a process that has gone is reported by "close".
    child.stdin.on("error", () => {});
    createInterface({ input: child.stdout }).on("line", (text) => {
      /** @type {Line} */
      const line = JSON.parse(text);
      if (line.unreadable) this.#fail(`the request cannot be read: ${line.unreadable}`);
      else if (line.id !== undefined) this.#waiting.get(line.id)?.(line);
      else if (this.isOpen) {
        if (line.notice) this.#notices++;
        onNews(line);
      }
    });
    this.#child = child;
  }

  /** @param {string} error */
  #fail(error) {
    for (const answer of this.#waiting.values()) answer({ error });
  }

  /** @param {object} message */
  send(message) {
    this.#child.stdin.write(`${JSON.stringify(message)}\n`);
  }

  sendIdle() {
    this.send({ host: { idle: this.#notices } });
  }

  /**
   * @param {unknown} request
   * @param {(text: string) => void} [onProgress]
   * @param {AbortSignal} [signal]
   * @returns {Promise<Line>}
   */
  ask(request, onProgress, signal) {
    const id = ++this.#lastId;
    const cancel = () => this.send({ cancel: id });
    signal?.addEventListener("abort", cancel);
    this.send({ request: { id, request } });
    return new Promise((resolve) => {
      this.#waiting.set(id, (line) => {
        if (line.progress !== undefined) return onProgress?.(line.progress);
        this.#waiting.delete(id);
        signal?.removeEventListener("abort", cancel);
        resolve(line);
      });
    });
  }

  close() {
    this.isOpen = false;
    this.#child.stdin.end();
  }
}

/**
 * Pi asks before no tool, so without this its model could answer a gate in the person's name.
 * @param {Context} ctx
 * @param {Record<string, unknown>} params
 * @param {AbortSignal | undefined} signal
 * @param {boolean} mayHaveNewGate Whether a gate may have opened since the last prompt, unseen by whoever sent that.
 */
async function requireLeave(ctx, { action, runId, runDir, seqId, event, output, replies }, signal, mayHaveNewGate) {
  // With no terminal there is nobody to ask, so an answer must come straight from a prompt.
  if (ctx.mode !== "tui" && action === "respond" && mayHaveNewGate) {
    throw new Error("The person has not seen this question, so nothing was sent.\n\nNext: Ask them, and end your turn.");
  }
  if (ctx.mode !== "tui" || (action !== "respond" && !replies)) return;
  const shown = (/** @type {unknown} */ part) => JSON.stringify(part) ?? "";
  const words =
    action !== "respond"
      ? `The canned replies in ${shown(replies)}, for every gate that they name`
      : `${shown(event)} ${shown(output)}\nto gate ${shown(seqId)} of run ${shown(runId ?? runDir)}`;
  if (await ctx.ui.confirm("Is this your answer?", words, { signal })) return;
  throw new Error("The person declined this answer, and nothing was sent.\n\nNext: Ask them what to answer.");
}

/** @param {Pi} pi */
export default function hyperchart(pi) {
  /** @type {Link | undefined} */
  let link;
  let mayHaveNewGate = false;

  /** @param {Context} ctx */
  const linked = (ctx) => {
    if (link?.isOpen) return link;
    link = new Link(ctx, ({ notice, widget }) => {
      if (widget) ctx.ui.setWidget(NAME, widget.lines.length ? widget.lines : undefined);
      if (notice) {
        pi.sendMessage(
          { customType: NOTICE, content: notice, display: true },
          { triggerTurn: true, deliverAs: "followUp" },
        );
      }
    });
    return link;
  };

  pi.on("resources_discover", () => ({ skillPaths: [beside("skills")] }));

  pi.on("session_start", async (event, ctx) => {
    const { text, error } = event.reason === "reload" ? {} : await linked(ctx).ask("greeting");
    if (text) pi.sendMessage({ customType: NAME, content: text, display: true }, { triggerTurn: false });
    if (error) ctx.ui.notify(error, "warning");
    else if (ctx.isIdle()) linked(ctx).sendIdle();
  });
  pi.on("agent_start", () => link?.send({ host: "busy" }));
  pi.on("agent_settled", (_, ctx) => link && linked(ctx).sendIdle());
  pi.on("message_end", ({ message }) => {
    if (message?.role === "user") mayHaveNewGate = false;
    if (message?.customType !== NOTICE) return;
    mayHaveNewGate = true;
    link?.send({ host: "shown" });
  });
  pi.on("session_shutdown", (_, ctx) => {
    link?.close();
    link = undefined;
    ctx.ui.setWidget(NAME, undefined);
  });

  pi.registerTool({
    name: NAME,
    label: "Hyperchart",
    description: setup.description,
    parameters: setup.parameters,
    async execute(_id, params, signal, onUpdate, ctx) {
      await requireLeave(ctx, params, signal, mayHaveNewGate);
      /** @param {string} text */
      const result = (text) => ({ content: [{ type: "text", text }], details: {} });
      const { text, error } = await linked(ctx).ask({ tool: params }, (line) => onUpdate?.(result(line)), signal);
      if (error) throw new Error(error);
      mayHaveNewGate ||= ["run", "retry", "respond", "rewind"].includes(String(params.action));
      return result(text ?? "");
    },
  });

  pi.registerCommand(NAME, {
    description: "Run, resume, restart, steer, view, stop or delete a Hyperchart run, or see its status",
    getArgumentCompletions: (typed) =>
      COMMANDS.filter((name) => name.startsWith(typed)).map((name) => ({ value: name, label: name })),
    async handler(args, ctx) {
      /** @param {string} command */
      const execute = (command) => linked(ctx).ask({ command }, (line) => ctx.ui.setStatus(NAME, line.trim()));
      let answer = await execute(args);
      if (answer.onConfirm) {
        if (!(await ctx.ui.confirm("Hyperchart", answer.text ?? ""))) return;
        answer = await execute(answer.onConfirm);
      }
      ctx.ui.setStatus(NAME, undefined);
      ctx.ui.notify(answer.error ?? answer.text ?? "", answer.error ? "error" : "info");
    },
  });
}
