// Measures how long a run takes to show in the browser, and how smoothly its timeline scrolls.
//
//     cargo build --release -p hyperchart-inspector-tests && .ci/js/install
//     CHROMIUM=$(command -v chromium) node tests/inspector/browser/open-time.js

import { chromium } from "@playwright/test";
import { Project } from "./project.js";

/** With SCALE=100, every run is a hundredth of its size, and the debug build is used. */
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

const project = new Project(SCALE === 1 ? "release" : "debug");
project.makeRepository();
const edit = `command=mkdir src; seq ${50_000 / SCALE} | sed 's/.*/let line = &;/' | split -l 100 --additional-suffix .rs - src/`;
const browser = await chromium.launch({ executablePath: process.env.CHROMIUM });
const runs = [
  { name: "one step", id: project.run("long", "steps=1") },
  { name: "100,000 steps", id: project.run("long", `steps=${100_000 / SCALE}`) },
  { name: "10,000 items", id: project.run("wide", `items=${10_000 / SCALE}`) },
  { name: "500 files, 50,000 lines", id: project.run("change", "--no-wait", edit), query: "?view=changes" },
].map((run) => ({ ...run, cold: Array(), warm: Array(), frames: Array() }));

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
    project.closeViews();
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
project.remove();
