// Measures how long a run takes to show in the browser, and how smoothly it scrolls. `benches/inspector` runs it.

import { chromium } from "@playwright/test";
import { Project } from "./project.js";

/** With SCALE=100, every run is a hundredth of its size, and is opened once. */
const SCALE = Number(process.env.SCALE ?? 1);
const ROUNDS = SCALE === 1 ? 9 : 1;

const median = (/** @type {number[]} */ times) => Math.round(times.toSorted((a, b) => a - b)[times.length >> 1]);

/** Runs in the page: notes the frame in which the graph and the timeline's rows, or a diff's lines, are first there. */
function watchForRun() {
  const look = () =>
    (document.querySelector(".graph.of-run") && document.querySelector(".visit-row")) || document.querySelector("ins")
      ? performance.mark("shown")
      : requestAnimationFrame(look);
  look();
}

/** Runs in the page: the length of each frame while the timeline scrolls by two rows a frame. */
async function scroll() {
  const frames = [];
  for (let last = await new Promise(requestAnimationFrame); frames.length < 120;) {
    document.querySelector(".dock .list")?.scrollBy(0, -60);
    document.querySelector(".review-files")?.scrollBy(0, 60);
    const now = await new Promise(requestAnimationFrame);
    frames.push(now - last);
    last = now;
  }
  return frames;
}

const project = new Project(process.argv[2]);

/** @param {number} steps */
function runOfSteps(steps) {
  const chart = JSON.parse(project.read(project.scriptChart("true")));
  const action = { kind: "script", command: "true" };
  chart.states.work = { kind: "state", action, transitions: { DONE: { target: "work" } }, limit: { entries: steps, target: "done" } };
  project.write("shell.json", JSON.stringify(chart));
  return project.run("shell.json");
}

/**
 * In each file of 100 lines it changes 50, which makes 100 lines of the diff.
 * @param {number} files
 */
function runOfChanges(files) {
  const line = (/** @type {unknown} */ _, /** @type {number} */ at) => `let line_${at} = ${at % 10 < 5 ? "before" : "same"}(${at}, "text");\n`;
  const source = Array.from({ length: 100 }, line).join("");
  project.makeRepository(Object.fromEntries(Array.from({ length: files }, (_, at) => [`src/part_${at % 20}/file_${at}.rs`, source])));
  return project.run(project.scriptChart("perl -pi -e s/before/after/ src/*/*.rs"), "--checkout", "own");
}

const [steps, files] = [100_000 / SCALE, 500 / SCALE];
const runs = [
  { name: "one step", id: runOfSteps(1) },
  { name: `${steps} steps`, id: runOfSteps(steps) },
  { name: `${files} files, ${100 * files} lines`, id: runOfChanges(files), query: "?view=changes" },
].map((run) => ({ ...run, cold: Array(), warm: Array(), frames: Array() }));
for (const { name, id } of runs) {
  if (project.cli("status", id).state !== "complete") throw new Error(`the run of ${name} did not complete`);
}
const browser = await chromium.launch({ executablePath: process.env.CHROMIUM });

for (let round = 0; round < ROUNDS; round++) {
  for (const run of runs) {
    const page = await browser.newPage({ viewport: { width: 1440, height: 900 } });
    await page.addInitScript(watchForRun);
    const shownAt = async () => {
      await page.waitForFunction(() => performance.getEntriesByName("shown").length > 0);
      return page.evaluate(() => ({
        began: performance.timeOrigin,
        took: performance.getEntriesByName("shown")[0].startTime,
      }));
    };
    // From the command's start, with a browser that is already waiting for the URL.
    const started = Date.now();
    await page.goto(`${await project.view(run.id)}${run.query ?? ""}`);
    const { began, took } = await shownAt();
    run.cold.push(began + took - started);
    await page.reload();
    run.warm.push((await shownAt()).took);
    if (round < 3) run.frames.push(...(await page.evaluate(scroll)));
    await page.close();
    project.closeServers();
  }
}

console.table(
  runs.map(({ name, cold, warm, frames }) => ({
    run: name,
    "first open, ms": median(cold),
    "reload, ms": median(warm),
    "frame, ms": median(frames),
  })),
);
await browser.close();
await project.remove();
