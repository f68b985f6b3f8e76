// A project, a mock model, and a coding agent that is driven over its stdin and stdout.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { copyFileSync, existsSync, mkdirSync, mkdtempSync, readFileSync, realpathSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";

/** @import { TestContext } from "node:test" */

assert(process.env.HYPERCHART_ISOLATED, "these tests start real agents, so run them with .ci/suites/plugins");

/** @param {string} path */
const inRepository = (path) => fileURLToPath(new URL(`../../${path}`, import.meta.url));

export const program = process.env.HYPERCHART_PROGRAM ?? "hyperchart";

/** A step that goes on until `Project.release` is called. */
export const HELD = "until [ -e go ]; do sleep 0.05; done; rm go";

/**
 * @template T
 * @param {string} what
 * @param {() => T} look
 */
export async function eventually(what, look) {
  for (const began = Date.now(); Date.now() - began < 90_000; await sleep(50)) {
    const found = look();
    if (found) return found;
  }
  throw new Error(`gave up waiting for ${what}`);
}

/** Long enough for a notice that should not come to do so. */
export const aWhile = () => sleep(2000);

export class Project {
  /** @param {TestContext} test */
  constructor(test) {
    this.test = test;
    this.home = realpathSync(mkdtempSync(join(homedir(), "a home ")));
    this.dir = join(this.home, "work");
    /** @type {Record<string, string>} */
    this.env = { .../** @type {Record<string, string>} */ (process.env), HOME: this.home };
    mkdirSync(join(this.dir, ".hypercharts"), { recursive: true });
    copyFileSync(inRepository("tests/support/src/ask.json"), join(this.dir, ".hypercharts/ask.json"));
    const task = { kind: "template", strings: ["Think of a number."], refs: [] };
    const think = { kind: "state", action: { kind: "agent", task }, transitions: { DONE: "done" } };
    const chart = { id: "think", initial: "think", states: { think, done: { kind: "final" } } };
    writeFileSync(join(this.dir, ".hypercharts/think.json"), JSON.stringify(chart));
  }

  /**
   * @param {string} command
   * @param {string[]} args
   */
  execute(command, args) {
    return execFileSync(command, args, { cwd: this.dir, env: this.env, encoding: "utf8", stdio: "pipe" });
  }

  /** @param {string[]} args */
  hyperchart(...args) {
    return JSON.parse(this.execute(program, [...args, "--json"]));
  }

  /**
   * A shell script that passes for a chart's program.
   * @param {string} name
   * @param {string} script
   */
  writeProgram(name, script) {
    const mark = "\0a program that takes Hyperchart's commands\0";
    writeFileSync(join(this.dir, name), `#!/bin/sh\n${script}\nexit\n${mark}`, { mode: 0o755 });
  }

  release() {
    writeFileSync(join(this.dir, "go"), "");
  }

  /**
   * @param {string} command
   * @param {string[]} args
   */
  start(command, args) {
    const child = spawn(command, args, { cwd: this.dir, env: this.env, stdio: ["pipe", "pipe", "inherit"] });
    this.test.after(() => void child.kill());
    return child;
  }

  /**
   * Starts the model that both agents then use.
   * @param {object[]} turns
   */
  async mockModel(turns) {
    const [script, settings] = [join(this.home, "script.json"), join(this.home, ".pi/agent")];
    writeFileSync(script, JSON.stringify([...turns, { text: "Nothing more.", times: -1 }]));
    const args = [inRepository("tests/mock-model/mock_model.py"), script, "--log", join(this.home, "requests")];
    const [url] = await once(createInterface({ input: this.start("python3", args).stdout }), "line");
    this.env.ANTHROPIC_BASE_URL = url;
    const mock = { baseUrl: `${url}/v1`, api: "openai-completions", apiKey: "dummy", models: [{ id: "m1" }] };
    mkdirSync(settings, { recursive: true });
    writeFileSync(join(settings, "models.json"), JSON.stringify({ providers: { mock } }));
    const choices = { defaultProvider: "mock", defaultModel: "m1", cacheWarming: "off" };
    writeFileSync(join(settings, "settings.json"), JSON.stringify(choices));
  }

  /** What the model has been sent so far: each whole request, and what was new in it. */
  requests() {
    const log = join(this.home, "requests");
    const lines = existsSync(log) ? readFileSync(log, "utf8").split("\n").slice(0, -1) : [];
    const bodies = lines.map((line) => JSON.parse(line).body).filter((body) => body?.tools?.length);
    return bodies.map((body) => {
      const last = body.messages.findLastIndex((/** @type {{role: string}} */ { role }) => role === "assistant");
      return { all: JSON.stringify(body), fresh: JSON.stringify(body.messages.slice(last + 1)) };
    });
  }

  /**
   * How many requests have brought the model `text`.
   * @param {string} text
   */
  timesTold(text) {
    return this.requests().filter(({ fresh }) => fresh.includes(text)).length;
  }

  /** @param {string} text */
  told(text) {
    return eventually(`the model to be told "${text}"`, () => this.requests().find(({ fresh }) => fresh.includes(text)));
  }
}

export class Agent {
  /** @type {any[]} */
  heard = [];

  /** @param {ReturnType<Project["start"]>} child */
  constructor(child) {
    this.child = child;
    let rest = "";
    child.stdout.setEncoding("utf8").on("data", (text) => {
      const lines = (rest + text).split("\n");
      rest = lines.pop() ?? "";
      this.heard.push(...lines.map((line) => JSON.parse(line)));
    });
  }

  /** @param {object} message */
  send(message) {
    this.child.stdin.write(`${JSON.stringify(message)}\n`);
  }

  /**
   * Takes the first line that passes `test`, waiting for it if need be.
   * @param {(line: any) => unknown} test
   */
  async expect(test) {
    const line = await eventually(`a line for which ${test}`, () => this.heard.find(test));
    this.heard.splice(this.heard.indexOf(line), 1);
    return line;
  }
}

export const GATE = "A run has a question for the person.";
export const ENDING = "A run is complete.";

/** In `ask`, the gate's number. */
export const ANSWER = { runId: "last", branchId: "main", seqId: 4, event: "YES", output: { count: 1 } };

/** The agent of the chart `think` keeps at work, for nothing, until an earlier turn of the script takes over. */
export const THINKING = {
  when: "Think of a number.",
  times: -1,
  delay: 0.3,
  usage: { input: 0, output: 0 },
  tools: [{ name: "read", input: { path: "notes" } }],
};

export const START = { chartPath: "ask", args: { before: HELD, question: "Ship it?", after: HELD } };

/**
 * Starts a chart, is woken by its gate, answers it, and is woken by its end.
 * @param {Project} project
 * @param {(text: string) => void} say
 * @param {() => Promise<unknown>} turnEnds
 */
export async function converse(project, say, turnEnds) {
  say("Start the chart.");
  await turnEnds();
  await project.told("you will be told when it asks");
  project.release();
  assert.match((await project.told(GATE)).fresh, /Never answer it yourself.*Ship it\?/);
  await turnEnds();
  await aWhile();

  say("Yes, ship it.");
  await turnEnds();
  project.release();
  await project.told(ENDING);
  await turnEnds();
  await aWhile();
  assert.deepEqual([project.timesTold(GATE), project.timesTold(ENDING)], [1, 1]);
  assert.equal(project.hyperchart("status", "last").state, "complete");
}
