// Smithers, on Bun: compute tasks through `runWorkflow`, on its default SQLite store.
import fs from "node:fs";
import { Effect } from "effect";
import { createElement as h } from "react";
import { createSmithers, Loop, Parallel, runWorkflow, Sequence } from "smithers-orchestrator";
import { z } from "zod";

const [workload, count, dir] = process.argv.slice(2);
const n = Number(count);
const mark = (name) => { fs.writeSync(1, `${name}\n`); fs.readSync(0, Buffer.alloc(1)); };

let steps = 0;
function step(i) {
  if (workload === "replay") {
    if (i !== n + 1) throw new Error(`resumed at step ${i}`);
    mark("end");
  }
  if (i > n) process.exit(0);
  if (++steps % 10 === 0) fs.writeSync(1, `at ${steps}\n`);
  return { i, text: "x".repeat(80) };
}

const { Workflow, Task, smithers, outputs } = createSmithers(
  { input: z.object({}), value: z.object({ i: z.number().int(), text: z.string() }) },
  { dbPath: `${dir}/smithers.db` },
);
const task = (id, i) => h(Task, { id, key: id, output: outputs.value }, () => step(i));

function fanout() {
  const items = Array.from({ length: n }, (_, k) => task(`item-${k + 1}`, k + 1));
  return h(Sequence, null, h(Parallel, { maxConcurrency: 64 }, items), task("join", n));
}

function chain(ctx) {
  const last = workload === "prepare" || workload === "replay" ? n + 1 : n;
  const done = ctx.latest(outputs.value, "step")?.i ?? 0;
  return h(Loop, { id: "loop", until: done >= last, maxIterations: last + 1 }, task("step", done + 1));
}

const body = { fanout, hello: () => task("step", 1) }[workload] ?? chain;
const workflow = smithers((ctx) => h(Workflow, { name: "peer" }, body(ctx)));
// Without `force`, a resume is refused until the dead process's heartbeat is stale.
const resuming = workload === "replay" ? { resume: true, force: true } : {};
mark("begin");
const result = await Effect.runPromise(runWorkflow(workflow, { input: {}, runId: "run", ...resuming }));
if (result.status !== "finished" || steps !== (workload === "fanout" ? n + 1 : n)) {
  throw new Error(`${result.status} after ${steps} steps: ${JSON.stringify(result.error)}`);
}
mark("end");
process.exit(0);
