// The extension, as `hyperchart install pi` leaves it, in the real Pi.

import assert from "node:assert/strict";
import { once } from "node:events";
import { test } from "node:test";
import { ANSWER, Agent, ENDING, Project, START, THINKING, converse, eventually } from "./support.js";

/**
 * @param {string} when
 * @param {object} input
 */
const calls = (when, input) => ({ when_new: when, tools: [{ name: "hyperchart", input }] });

/** @param {Project} project */
function pi(project) {
  const agent = new Agent(project.start("pi", ["--mode", "rpc", "--offline"]));
  /** @param {string} message */
  const say = (message) => agent.send({ type: "prompt", message, streamingBehavior: "followUp" });
  return {
    agent,
    say,
    turnEnds: () => agent.expect((line) => line.type === "agent_settled"),
    /** @param {string} command */
    type: async (command) => {
      say(`/hyperchart ${command}`);
      return (await agent.expect((line) => line.method === "notify")).message;
    },
  };
}

test("the extension wakes Pi for a gate and for the end, and shows the run meanwhile", async (t) => {
  const project = new Project(t);
  project.hyperchart("install", "pi");
  await project.mockModel([
    calls("Start the chart.", { action: "run", ...START }),
    calls("Yes, ship it.", { action: "respond", ...ANSWER }),
    calls("Get it wrong.", { action: "inspect", chartPath: "./broken" }),
  ]);
  const { agent, say, turnEnds } = pi(project);
  await converse(project, say, turnEnds);
  assert.match(project.requests()[0].all, /Write and run Hyperchart charts/);
  const widgets = agent.heard.filter((line) => line.method === "setWidget").map((line) => line.widgetLines);
  assert.match(widgets.join("\n"), /asks: Ship it\?/);
  assert.equal(widgets.at(-1), undefined);

  // A compiler's errors have blank lines, and each line also travels as progress.
  project.writeProgram("broken", "printf 'one error\\n\\nand another\\n' >&2; false");
  say("Get it wrong.");
  assert.match((await project.told("one error")).fresh, /and another.*Next: /);
  await turnEnds();
  agent.child.stdin.end();
  assert.deepEqual(await once(agent.child, "exit"), [0, null]);
});

test("/hyperchart runs a chart on Pi, steers its agent, and views and deletes the run", async (t) => {
  const project = new Project(t);
  project.hyperchart("install", "pi");
  await project.mockModel([
    { when: "Make it odd", tools: [{ name: "finish", input: { event: "DONE" } }] },
    THINKING,
  ]);
  const { agent, say, type, turnEnds } = pi(project);
  assert.match(await type("run think"), /^started think/);
  const step = await project.told("Think of a number.");
  assert.doesNotMatch(step.all, /Write and run Hyperchart charts|Claude Code/);
  assert.equal(await type("steer last think Make it odd, won't you?"), "told the agent in `think`");
  await project.told(ENDING);
  await turnEnds();

  const url = await type("view last");
  assert.equal((await fetch(url)).status, 200);
  assert.match(await type("status last"), /^think is complete/);
  say("/hyperchart delete last");
  const { id } = await agent.expect((line) => line.method === "confirm");
  agent.send({ type: "extension_ui_response", id, confirmed: true });
  await agent.expect((line) => line.message?.startsWith?.("deleted run"));
  assert.deepEqual(project.hyperchart("list"), []);
});

test("a new session learns of a gate, and Pi with no UI still exits", async (t) => {
  const project = new Project(t);
  project.hyperchart("install", "pi");
  await project.mockModel([calls("Answer it.", { action: "respond", ...ANSWER })]);
  project.hyperchart("run", "ask", "before=true", "question=Ship it?", "after=sleep 60", "--detach");
  await eventually("the gate", () => project.hyperchart("list")[0].gates.length);
  const printing = project.start("pi", ["--offline", "-p", "Answer it."]);
  printing.stdin.end();
  assert.deepEqual(await once(printing, "exit"), [0, null]);
  assert.match((await project.told("are waiting for the person")).fresh, /Ship it\?/);
  await project.told("wait: true");
  project.hyperchart("stop", "last");
});

test("with no terminal, the model cannot answer a gate that opened in its own turn", async (t) => {
  const project = new Project(t);
  project.hyperchart("install", "pi");
  await project.mockModel([
    calls("Start the chart.", { action: "run", ...START, args: { before: "true", question: "Ship it?", after: "true" }, wait: true }),
    calls("Ship it?", { action: "respond", ...ANSWER }),
  ]);
  const printing = project.start("pi", ["--offline", "-p", "Start the chart."]);
  printing.stdin.end();
  await project.told("The person has not seen this question");
  assert.equal(project.hyperchart("list")[0].gates.length, 1);
  project.hyperchart("stop", "last");
});
