// Loaded into the opencode that runs one agent state. It tells the runner what the protocol leaves out, as messages on
// stdout, and takes the runner's answers from the files beside it.

import { existsSync, readFileSync, rmSync } from "node:fs";
import process from "node:process";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath, URL } from "node:url";

/**
 * The parts of opencode's events that are used here.
 *
 * @typedef {object} Properties
 * @property {{ type: string, tokens?: object, cost?: number }} [part]
 * @property {{ type: string, message?: string, next?: number }} [status]
 * @property {{ data?: { statusCode?: number } }} [error]
 */

const POLL_MS = 5;

/** @param {string} name */
const beside = (name) => fileURLToPath(new URL(name, import.meta.url));

/** @type {{ instructions: string, brief: string, method: string, paused: string }} */
const step = JSON.parse(readFileSync(beside("step.json"), "utf8"));

/** @param {object} params */
function tell(params) {
  process.stdout.write(`${JSON.stringify({ jsonrpc: "2.0", method: step.method, params })}\n`);
}

/** @param {() => boolean} isSo */
async function until(isSo) {
  for (let wait = POLL_MS; !isSo(); wait = Math.min(wait * 2, 20 * POLL_MS)) {
    await sleep(wait);
  }
}

export default async function plugin() {
  let waiters = 0;
  let isCompacted = false;
  tell({ type: "loaded" });
  return {
    /** @param {{ model: { providerID: string, id: string } }} request */
    async "chat.params"({ model }) {
      await until(() => !existsSync(beside("busy")));
      if (existsSync(beside("pause"))) {
        throw new Error(step.paused);
      }
      tell({ type: "request", model: `${model.providerID}/${model.id}` });
    },

    /**
     * @param {unknown} _request
     * @param {{ system: string[] }} prompt
     */
    async "experimental.chat.system.transform"(_request, { system }) {
      system.push(...[step.instructions, isCompacted ? step.brief : ""].filter(Boolean));
    },

    /**
     * @param {{ tool: string, callID: string }} call
     * @param {{ args: unknown }} given
     */
    async "tool.execute.before"({ tool, callID }, { args }) {
      const waiter = ++waiters;
      const verdict = beside(`verdict-${waiter}`);
      tell({ type: "call", id: callID, tool, input: args, waiter });
      await until(() => existsSync(verdict));
      const refusal = readFileSync(verdict, "utf8");
      rmSync(verdict);
      if (refusal) {
        throw new Error(refusal);
      }
    },

    /** @param {{ event: { type: string, properties: Properties } }} news */
    async event({ event }) {
      const { part, status, error } = event.properties;
      isCompacted ||= event.type === "session.compacted";
      if (part?.type === "step-start") {
        tell({ type: "reply" });
      } else if (part?.type === "step-finish") {
        tell({ type: "usage", tokens: part.tokens, cost: part.cost });
      } else if (event.type === "session.status" && status?.type === "retry") {
        tell({ type: "retry", message: status.message, next: status.next });
      } else if (event.type === "session.error") {
        tell({ type: "error", status: error?.data?.statusCode });
      }
    },
  };
}
