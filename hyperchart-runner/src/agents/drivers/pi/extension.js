// Loaded into the Pi that runs one agent state. It adds the `finish` tool, keeps the file tools inside
// the working directory and the shell in the sandbox, asks the runner before each call, connects MCP servers,
// restates the task after a compaction, and keeps keys out of tool results and errors.

import { lstatSync, readFileSync, realpathSync } from "node:fs";
import { homedir } from "node:os";
import { basename, dirname, join, relative, resolve, sep } from "node:path";
import process from "node:process";
import { fileURLToPath } from "node:url";
// @ts-expect-error Pi provides this module to its extensions.
import { createBashTool } from "@earendil-works/pi-coding-agent";

/**
 * The parts of Pi's extension API that are used here.
 *
 * @typedef {{ type: string, text?: string }} Block
 * @typedef {{ path?: unknown, command?: unknown }} Input
 * @typedef {{ role: string, toolName: string, toolCallId: string, stopReason?: string }} Message
 * @typedef {{ toolName: string, toolCallId: string, input: Input, content: Block[], details?: unknown, message: Message,
 *   messages: Message[], headers?: Record<string, string> }} PiEvent
 * @typedef {{ input(title: string, placeholder: string): Promise<string | undefined>, notify(text: string): void }} Ui
 * @typedef {{ abort(): void, ui: Ui }} Context
 * @typedef {(id: string, args: unknown, signal: unknown, onUpdate: unknown, context: Context) => Promise<object>} Execute
 * @typedef {object} Pi
 * @property {(tool: Record<string, unknown> & { execute: Execute }) => void} registerTool
 * @property {(name: string, entry: object) => void} registerMcpServer
 * @property {(name: string, handler: (event: PiEvent, context: Context) => unknown) => void} on
 */

/**
 * @type {{ description: string, parameters: object, secretVariables: string[], projectDir: string | null,
 *   brief: string, shell: string | null, hasLaterHooks: boolean,
 *   protectedNames: string[], protectedPaths: string[], readableFolders: string[], hiddenPaths: string[],
 *   rules: { tool: string, pattern: string, written: string }[] }}
 */
const step = JSON.parse(readFileSync(process.env.HYPERCHART_PI_STEP ?? "", "utf8"));

const workDir = realpathSync(process.cwd());
const FILE_TOOLS = ["read", "write", "edit", "grep", "find", "ls"];

/** Files in these run as code later, outside the agent's confinement. */
const PROTECTED = [".git", ...step.protectedNames];

/** One command, with nothing in it that a shell would chain, redirect or substitute. */
const SIMPLE_COMMAND = /^(?:[^;&|<>()$`\\#'"\n]|'[^'\n]*'|"[^"$`\\\n]*")*$/;

/**
 * The file that `path` leads to, or would create. It throws for a link that leads nowhere.
 *
 * @param {string} path An absolute path.
 * @returns {string}
 */
function destination(path) {
  const exists = lstatSync(path, { throwIfNoEntry: false }) !== undefined;
  return exists ? realpathSync(path) : join(destination(dirname(path)), basename(path));
}

/**
 * Every path that Pi may take `written` to mean: it tries other spellings of a name that it cannot find.
 *
 * @param {string} written
 * @returns {string[]}
 */
function spellings(written) {
  const path = written.startsWith("file://") ? fileURLToPath(written) : written.replace(/^~(?=$|\/)/, homedir);
  /** @type {((text: string) => string)[]} */
  const respellings = [
    (text) => text.replace(/(?! )\p{Zs}/gu, " "),
    (text) => text.replace(/ (?=[ap]m\.)/gi, "\u202f"),
    (text) => text.normalize("NFD"),
    (text) => text.replaceAll("'", "\u2019"),
  ];
  const all = respellings.reduce((found, respell) => [...new Set([...found, ...found.map(respell)])], [path]);
  const paths = all.map((spelling) => resolve(workDir, spelling));
  return paths.filter((other, at) => at === 0 || lstatSync(other, { throwIfNoEntry: false }));
}

/**
 * A leading `@` mentions a file, so it may not count as part of the name.
 *
 * @param {string} written
 */
function meanings(written) {
  return [written, written.replace(/^@/, "")].flatMap(spellings);
}

/**
 * The names from the working directory to where `path` leads, in lower case, as some file systems ignore case.
 *
 * @param {string} path An absolute path.
 */
function wayTo(path) {
  return relative(workDir, destination(path)).toLowerCase().split(sep);
}

/**
 * Why a file tool may not use `written`, if it may not.
 *
 * @param {string} tool
 * @param {string} written
 * @returns {string | undefined}
 */
function objection(tool, written) {
  const ways = meanings(written).map(wayTo);
  const isIn = (/** @type {string[]} */ place, /** @type {string[]} */ way) => place.every((name, at) => way[at] === name);
  const folders = [...(step.projectDir === null ? [] : [step.projectDir]), ...(["write", "edit"].includes(tool) ? [] : step.readableFolders)];
  const isInReach = (/** @type {string} */ path) => folders.some((folder) => relative(folder, destination(path)).split(sep)[0] !== "..");
  if (meanings(written).some((path) => wayTo(path)[0] === ".." && !isInReach(path))) {
    return `${written} is outside the working directory, ${workDir}.`;
  }
  const isEntered = (/** @type {string[]} */ place) => ways.some((way) => isIn(place, way));
  const isProtected = ways.flat().some((name) => PROTECTED.includes(name)) || step.protectedPaths.map(wayTo).some(isEntered);
  return isProtected && ["write", "edit"].includes(tool) ? `${written} is protected, and cannot be changed.` : undefined;
}

/**
 * Why a call breaks its tool's rules, if it does.
 *
 * @param {string} tool
 * @param {Input} input
 * @returns {string | undefined}
 */
function breach(tool, input) {
  const rule = step.rules.find((rule) => rule.tool === tool);
  if (rule === undefined) {
    return undefined;
  }
  const pattern = new RegExp(rule.pattern);
  if (tool === "bash") {
    const command = String(input.command).trim();
    const isAllowed = SIMPLE_COMMAND.test(command) && pattern.test(command);
    return isAllowed ? undefined : `bash runs only these, one at a time and with no shell syntax: ${rule.written}`;
  }
  const paths = meanings(String(input.path)).map((path) => `${relative(workDir, destination(path))}/`);
  return paths.every((path) => pattern.test(path)) ? undefined : `${tool} may use only these paths: ${rule.written}`;
}

/** @param {string} text */
function withoutSecrets(text) {
  return step.secretVariables.reduce((rest, name) => {
    const secret = process.env[name];
    return secret ? rest.replaceAll(secret, `[${name}]`) : rest;
  }, text);
}

/**
 * A copy of `value` with no secrets, if it has any.
 *
 * @param {object} value
 * @returns {object | undefined}
 */
function censored(value) {
  const shown = JSON.stringify(value);
  const hidden = JSON.parse(shown, (_key, part) => (typeof part === "string" ? withoutSecrets(part) : part));
  return JSON.stringify(hidden) === shown ? undefined : hidden;
}

/**
 * A search's result without the lines that come from files which must not be read.
 *
 * @param {Block[]} content
 * @param {string} searched The folder.
 * @returns {Block[]}
 */
function withoutHiddenFiles(content, searched) {
  const names = meanings(searched).flatMap((folder) => step.hiddenPaths.map((path) => relative(destination(folder), path)));
  const isHidden = (/** @type {string} */ line) => names.some((name) => line.startsWith(name) && /^(?:\/|[:-]\d+[:-])/.test(line.slice(name.length)));
  return content.map((block) => ({ ...block, text: block.text?.split("\n").filter((line) => !isHidden(line)).join("\n") }));
}

/**
 * Asks the runner, and gives what it has against a call.
 *
 * @param {Context} context
 * @param {string} question
 * @param {string} about
 * @returns {Promise<string | null>}
 */
async function ask(context, question, about) {
  return JSON.parse((await context.ui.input(question, about)) ?? '{"refusal":"The step was stopped."}').refusal;
}

/** @param {Pi} pi */
export default function (pi) {
  if (step.shell !== null) {
    pi.registerTool(createBashTool(workDir, { shellPath: step.shell }));
  }
  for (const [name, entry] of Object.entries(JSON.parse(process.env.HYPERCHART_PI_MCP_SECRET ?? "{}"))) {
    pi.registerMcpServer(name, { ...entry, exposure: "direct" });
  }

  let isFinished = false;
  /** @type {Set<string>} */
  const checked = new Set();

  /**
   * Has the runner check a call of `finish`, and gives the reason if it is refused.
   *
   * @param {string} id
   * @param {Context} context
   */
  async function check(id, context) {
    checked.add(id);
    const refusal = await ask(context, "finish", id);
    isFinished ||= refusal === null;
    return refusal;
  }

  pi.registerTool({
    name: "finish",
    label: "Finish",
    description: step.description,
    parameters: step.parameters,
    // Files that the same reply writes must be there before they are checked.
    executionMode: "sequential",
    async execute(id, _args, _signal, _onUpdate, context) {
      const refusal = await check(id, context);
      if (refusal !== null) {
        throw new Error(refusal);
      }
      return { content: [{ type: "text", text: "Accepted." }], details: {}, terminate: true };
    },
  });

  // Pi refuses by itself a call that misses the schema, but the runner has the last word.
  pi.on("message_end", async ({ message }, context) => {
    if (message.role !== "toolResult" || message.toolName !== "finish" || checked.has(message.toolCallId)) {
      return undefined;
    }
    const refusal = await check(message.toolCallId, context);
    return { message: { ...message, content: [{ type: "text", text: refusal ?? "Accepted." }], isError: refusal !== null } };
  });

  // Pi also blocks the call if this throws.
  pi.on("tool_call", async ({ toolName: tool, toolCallId: id, input }, context) => {
    if (isFinished || tool === "finish") {
      return isFinished ? { block: true, reason: "The step is over." } : undefined;
    }
    const own = (FILE_TOOLS.includes(tool) && objection(tool, String(input.path ?? "."))) || breach(tool, input);
    // The runner is told the file that Pi will take a path to mean.
    const path = FILE_TOOLS.includes(tool) && !own ? meanings(String(input.path ?? ".")).at(-1) : input.path;
    const reason = await ask(context, "before", JSON.stringify({ id, tool, input: { ...input, path }, objection: own }));
    return reason === null ? undefined : { block: true, reason };
  });

  pi.on("tool_result", async ({ toolName: tool, input, content: whole, details }, context) => {
    const isSearch = tool === "grep" && step.hiddenPaths.length > 0;
    const shown = isSearch ? withoutHiddenFiles(whole, String(input.path ?? ".")) : whole;
    const text = step.hasLaterHooks && tool !== "finish" ? await ask(context, "after", JSON.stringify({ tool, input })) : null;
    const result = { content: text === null ? shown : [...shown, { type: "text", text }], details: isSearch ? {} : details };
    return censored(result) ?? (result.content === whole ? undefined : result);
  });

  pi.on("context", ({ messages }) => {
    const brief = { role: "user", content: [{ type: "text", text: step.brief }], timestamp: 0 };
    const isSummary = (/** @type {Message} */ message) => message.role === "compactionSummary";
    return messages.some(isSummary) ? { messages: messages.flatMap((it) => (isSummary(it) ? [it, brief] : [it])) } : undefined;
  });

  pi.on("after_provider_response", ({ headers }, context) => context.ui.notify(`retry-after:${headers?.["retry-after"] ?? ""}`));

  // Pi keeps its history in the run's directory, and a provider's error may quote a key.
  pi.on("message_end", ({ message }) => (message.stopReason === "error" ? censored({ message }) : undefined));

  // `terminate` alone does not stop a reply that called other tools too.
  pi.on("turn_end", (_event, context) => {
    if (isFinished) {
      context.abort();
    }
  });
}
