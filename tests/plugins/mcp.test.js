// Every tool, through the official MCP client library.

import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import assert from "node:assert/strict";
import { existsSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { ANSWER, HELD, Project, THINKING, eventually, program } from "./support.js";

test("a call that waits gives the run's id before a stock client gives up on it", async (t) => {
  const project = new Project(t);
  const client = new Client({ name: "stock", version: "1" });
  await client.connect(new StdioClientTransport({ command: program, args: ["mcp"], cwd: project.dir, env: project.env }));
  t.after(() => client.close());
  const args = { before: HELD, question: "Ship it?", after: "true" };
  const result = await client.callTool({ name: "hyperchart_run", arguments: { chartPath: "ask", args, wait: true } });
  const { runId, next } = JSON.parse(/** @type {{text: string}[]} */ (result.content)[0].text);
  assert.match(next, /still running/);
  project.hyperchart("stop", runId);
});

test("a stock client calls every tool", async (t) => {
  const project = new Project(t);
  project.hyperchart("install", "claude");
  await project.mockModel([{ when: "Make it odd", text: "Seven.", usage: { input: 1_000_000 } }, THINKING]);
  const client = new Client({ name: "stock", version: "1" });
  await client.connect(new StdioClientTransport({ command: program, args: ["mcp"], cwd: project.dir, env: project.env }));
  t.after(() => client.close());
  const uncalled = new Set((await client.listTools()).tools.map((tool) => tool.name));
  /** @type {(string | undefined)[]} */
  const progress = [];

  /**
   * @param {string} tool
   * @param {Record<string, unknown>} params
   */
  const call = async (tool, params) => {
    const name = `hyperchart_${tool}`;
    uncalled.delete(name);
    const result = await client.callTool({ name, arguments: params }, undefined, {
      onprogress: ({ message }) => progress.push(message),
      resetTimeoutOnProgress: true,
    });
    const [{ text }] = /** @type {{text: string}[]} */ (result.content);
    assert(!result.isError, text);
    return JSON.parse(text);
  };

  assert.equal((await call("list", {})).charts.length, 2);
  const hold = { kind: "state", action: { kind: "wait" }, transitions: { GO: "done" } };
  const listen = { id: "listen", initial: "hold", signals: { GO: {} }, states: { hold, done: { kind: "final" } } };
  writeFileSync(join(project.dir, ".hypercharts/listen.json"), JSON.stringify(listen));
  assert.equal((await call("inspect", { chartPath: "ask" })).chartId, "ask");
  const args = { before: "true", question: "Ship it?", after: "[ -e go ]" };
  const { runId: runDir, gate } = await call("run", { chartPath: "ask", args, wait: true });
  assert.equal(gate.prompt, "Ship it?");
  assert.deepEqual((await call("stop", { runDir })).stopped, [runDir]);
  assert.equal((await call("fork", { runDir, fromSeqId: gate.seqId, branchId: "other" })).branchId, "other");
  assert.equal((await call("branches", { runDir })).branches.length, 2);
  assert.equal((await call("respond", { ...ANSWER, wait: true })).state, "failed");
  project.release();
  assert.equal((await call("retry", { runDir, wait: true })).state, "complete");
  await call("rewind", { runDir, branchId: "main", seqId: gate.seqId, mode: "after" });
  assert.equal((await call("run_inspect", { runDir, branchId: "main" })).gate.seqId, gate.seqId);
  for (const subject of [{}, { runDir, branchId: "other" }, { chartPath: "ask" }]) {
    assert.equal((await fetch((await call("view", { ...subject, open: false })).url)).status, 200);
  }

  await call("run", { chartPath: "listen" });
  assert.equal((await call("signal", { runDir: "last", name: "GO", wait: true })).state, "complete");

  // The run's own agent is a Claude Code, with the plugin installed and a gate open in the project.
  await call("run", { chartPath: "think", agent: "claude", budgetUsd: 0.5 });
  assert.doesNotMatch((await project.told("Think of a number.")).all, /from Hyperchart, not|Write and run Hyperchart/);
  const [{ actionKey }] = (await call("run_inspect", { runDir: "last" })).pending;
  await call("steer", { runDir: "last", branchId: "main", actionKey, message: "Make it odd" });
  const spent = await call("run", { runDir: "last", wait: true });
  assert.match(`${spent.state}: ${spent.stopReason} ${spent.next}`, /^stopped: .*budget.*budgetUsd/);

  rmSync(join(project.dir, "go"));
  project.writeProgram("building", `echo 'half way' >&2; ${HELD}; cat .hypercharts/ask.json`);
  const inspected = call("inspect", { chartPath: "./building" });
  await eventually("a build's progress", () => progress.includes("half way"));
  project.release();
  await inspected;

  project.execute("git", ["init", "--quiet"]);
  const edit = { kind: "state", action: { kind: "script", command: "touch", args: ["made"] }, transitions: { DONE: "done" } };
  const chart = { id: "edit", initial: "edit", states: { edit, done: { kind: "final" } } };
  writeFileSync(join(project.dir, ".hypercharts/edit.json"), JSON.stringify(chart));
  const edited = (await call("run", { chartPath: "edit", checkout: "own", wait: true })).runId;
  assert.equal((await call("diff", { runDir: edited })).files[0].path, "made");
  assert(!existsSync(join(project.dir, "made")));
  await call("stop", { runDir: edited });
  await call("apply", { runDir: edited });
  assert(existsSync(join(project.dir, "made")));

  assert.deepEqual([...uncalled], []);
});
