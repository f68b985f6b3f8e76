// The plugin, as `hyperchart install claude` leaves it, in the real Claude Code.

import assert from "node:assert/strict";
import { once } from "node:events";
import { test } from "node:test";
import { ANSWER, Agent, ENDING, GATE, HELD, Project, START, aWhile, converse, eventually } from "./support.js";

const FAILURE = "A run has failed.";
const PREFIX = "mcp__plugin_hyperchart_hyperchart";

/**
 * @param {string} when
 * @param {string} tool
 * @param {object} input
 */
const calls = (when, tool, input) => ({ when_new: when, tools: [{ name: `${PREFIX}__hyperchart_${tool}`, input }] });

/**
 * @param {Project} project
 * @param {string[]} more
 */
function claude(project, ...more) {
  const fixed = "-p --input-format stream-json --output-format stream-json --verbose".split(" ");
  const agent = new Agent(project.start("claude", [...fixed, ...more]));
  return {
    agent,
    /** @param {string} content */
    say: (content) => agent.send({ type: "user", message: { role: "user", content } }),
    turnEnds: () => agent.expect((line) => line.type === "result"),
  };
}

test("the plugin is valid, and wakes Claude Code for a gate and for the end", async (t) => {
  const project = new Project(t);
  const { dir } = project.hyperchart("install", "claude");
  assert.match(project.execute("claude", ["plugin", "validate", "--strict", dir]), /Validation passed/);
  await project.mockModel([calls("Start the chart.", "run", START), calls("Yes, ship it.", "respond", ANSWER)]);
  const { agent, say, turnEnds } = claude(project, "--allowedTools", PREFIX);

  // The MCP server outlasts this, and still has the first conversation's id in its environment.
  say("Hello.");
  await turnEnds();
  say("/clear");
  const { session_id } = await turnEnds();
  await converse(project, say, turnEnds);
  assert.equal(project.hyperchart("list")[0].owner, `claude:${session_id}`);
  assert.match(project.requests()[0].all, /Write and run Hyperchart charts/);
  agent.child.stdin.end();
  assert.deepEqual(await once(agent.child, "exit"), [0, null]);
});

test("where a person is there, an answer needs their leave even if the tools are allowed", async (t) => {
  const project = new Project(t);
  project.hyperchart("install", "claude");
  const eager = calls(GATE, "respond", ANSWER);
  await project.mockModel([calls("Start the chart.", "run", START), eager, calls("Yes, ship it.", "respond", ANSWER)]);
  // This is how an application with a window of its own runs Claude Code.
  project.env.CLAUDE_CODE_ENTRYPOINT = "claude-desktop";
  const { agent, say, turnEnds } = claude(project, "--allowedTools", PREFIX, "--permission-prompt-tool", "stdio");
  /** @param {object} response */
  const decide = async (response) => {
    const { request_id, request } = await agent.expect((line) => line.request?.subtype === "can_use_tool");
    assert.equal(request.tool_name, `${PREFIX}__hyperchart_respond`);
    const decision = { updatedInput: request.input, ...response };
    agent.send({ type: "control_response", response: { subtype: "success", request_id, response: decision } });
    await turnEnds();
  };
  say("Start the chart.");
  await turnEnds();
  project.release();
  await decide({ behavior: "deny", message: "That is not my answer." });
  assert.deepEqual(project.hyperchart("list")[0].gates, [ANSWER.seqId]);
  say("Yes, ship it.");
  await decide({ behavior: "allow" });
  assert.deepEqual(project.hyperchart("list")[0].gates, []);
  project.hyperchart("stop", "last");
});

test("an ending does not come again after Claude Code died in the turn that it began", async (t) => {
  const project = new Project(t);
  project.hyperchart("install", "claude");
  const failing = { chartPath: "ask", args: { ...START.args, before: `${HELD}; exit 1` } };
  await project.mockModel([calls("Start the chart.", "run", failing), { when_new: FAILURE, delay: 600 }]);
  const first = claude(project, "--allowedTools", PREFIX);
  first.say("Start the chart.");
  const { session_id } = await first.turnEnds();
  project.release();
  await project.told(FAILURE);
  first.agent.child.kill("SIGKILL");

  const second = claude(project, "--resume", session_id);
  await aWhile();
  second.say("Hello again.");
  await project.told("Hello again.");
  await second.turnEnds();
  await aWhile();
  assert(project.requests().every(({ all }) => all.split(FAILURE).length <= 2));
});

test("a new conversation learns of a gate, and a resumed one of an ending that it missed", async (t) => {
  const project = new Project(t);
  project.hyperchart("install", "claude");
  await project.mockModel([calls("Start the chart.", "run", START), calls("Answer it.", "respond", ANSWER)]);
  const first = claude(project, "--allowedTools", PREFIX);
  first.say("Start the chart.");
  const { session_id } = await first.turnEnds();
  first.agent.child.kill("SIGKILL");
  project.release();
  await eventually("the gate", () => project.hyperchart("list")[0].gates.length);

  // Nothing in the plugin lets a tool be used without the person's leave.
  const second = claude(project);
  second.say("Answer it.");
  assert.equal((await second.turnEnds()).permission_denials.length, 1);
  assert.match((await project.told("are waiting for the person")).fresh, /Ship it\?/);

  project.hyperchart("respond", "last", "YES", "--output", '{"count":1}');
  project.release();
  await eventually("the end", () => project.hyperchart("list")[0].state === "complete");
  await claude(project, "--resume", session_id).turnEnds();
  await aWhile();
  assert.deepEqual([project.timesTold(GATE), project.timesTold(ENDING)], [0, 1]);
});
