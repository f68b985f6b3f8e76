// The page keeps up with a run, and keeps the person's place.

import { expect } from "@playwright/test";
import { button, lose, open, partsOf, press, state, test } from "./support.js";

test("output goes on after a lost request, keeps a selection, follows its end, and has no debris", async ({ page, project }) => {
  const wait = (/** @type {string} */ file) => `until test -e ${file}; do sleep 0.05; done`;
  const command = `seq 60; printf 'first \\033[3'; ${wait("one")}; printf '1msecond\\033[0m\\n'; ${wait("two")}; seq 100 160; sleep 600`;
  await page.goto(`${await project.view(project.run(project.scriptChart(command), "--detach"))}?state=work`);
  const output = page.locator(".output pre");
  await expect(output).toContainText("first");
  await output.evaluate((box) => getSelection()?.selectAllChildren(box.children[0]));
  const selected = await page.evaluate(() => `${getSelection()}`);
  await (await lose(page, "/output"))();
  await (await lose(page, "unless="))();
  project.write("one", "");
  await expect(output).toHaveText(/60\sfirst second\s*$/);
  expect(await page.evaluate(() => `${getSelection()}`)).toBe(selected);
  await expect(page.locator(".trouble")).toHaveCount(0);

  await page.getByRole("tab", { name: "Definition" }).click();
  await page.getByRole("tab", { name: "Visit", exact: true }).click();
  await expect(output).toContainText("second");
  project.write("two", "");
  await expect(output).toContainText("160");
  await expect.poll(() => output.evaluate((box) => box.scrollHeight - box.scrollTop - box.clientHeight)).toBeLessThan(8);
});

test("a long timeline gets over a lost request, fills the window, and has its longest step first", async ({ page, project }) => {
  const { timeline } = partsOf(page);
  const run = project.run("long", "steps=600");
  await page.goto(await project.view(run));
  await expect(timeline.getByText("visit 600")).toBeInViewport();
  const lost = await lose(page, "/visits");
  await timeline.evaluate((list) => list.scrollTo(0, 30 * 299));
  await lost();
  await expect(timeline.getByText("visit 300")).toBeInViewport();

  await press(page, "Fill the window with the history");
  await expect(timeline.getByText("visit 320")).toBeInViewport();
  await page.getByLabel("Order of the steps").selectOption("Longest first");
  const all = await page.evaluate(async (id) => (await (await fetch(`api/runs/${id}/visits?limit=1000`)).json()).rows, run);
  const longest = all.reduce((/** @type {any} */ most, /** @type {any} */ row) => (row.durationMs > most.durationMs ? row : most));
  await expect(timeline.getByRole("link").first()).toHaveAttribute("href", new RegExp(`visit=${longest.visit}(&|$)`));
  await page.getByLabel("Find a step").fill("enough");
  await expect(timeline.getByRole("link")).toHaveText([/visit 600/]);
});

test("the keyboard's focus is never dropped", async ({ page, project }) => {
  const { timeline, panel } = partsOf(page);
  const run = project.run("long", "steps=3");
  project.cli("fork", run, "other", "--at", "3");
  await page.goto(`${await project.view(run)}?branch=main`);
  const hasFocus = () => expect.poll(() => page.evaluate(() => document.activeElement?.tagName)).not.toBe("BODY");

  await timeline.getByRole("link").nth(1).press("Enter");
  await expect(panel).toContainText("Visit 2");
  await expect(timeline.getByRole("link").nth(1)).toBeFocused();
  await page.getByRole("link", { name: "Later visit" }).press("Enter");
  await expect(panel).toContainText("Visit 3");
  await expect(page.getByRole("link", { name: "Later visit" })).toBeFocused();
  await page.getByRole("link", { name: "Back to the overview" }).press("Enter");
  await expect(panel).toContainText("About this run");
  await hasFocus();

  await page.getByRole("tab", { name: "Facts" }).press("Enter");
  const fact = page.getByRole("group", { name: "Facts" }).getByRole("link").nth(2);
  await fact.press("Enter");
  await expect(button(page, "Back to now")).toBeVisible();
  await expect(fact).toBeFocused();
  await button(page, "Back to now").press("Enter");
  await expect(button(page, "Back to now")).toHaveCount(0);
  await hasFocus();

  await page.getByRole("tab", { name: "Branches" }).press("Enter");
  const branch = page.locator(".branches .row", { hasText: "other" });
  await branch.press("Enter");
  await expect(branch).toHaveAttribute("aria-current", "true");
  await expect(branch).toBeFocused();
});

test("twenty windows all stay live, and one of them stops the run", async ({ page, project }) => {
  const { chip, controls } = partsOf(page);
  const url = await project.view(project.run("timed", "--detach", "deadline=1h"));
  await page.goto(url);
  const others = [];
  for (let number = 1; number < 20; number++) {
    others.push(await page.context().newPage());
    await others.at(-1)?.goto(url);
  }
  for (const other of others) await expect(other).toHaveTitle(/^Needs you/);
  await page.bringToFront();
  await press(controls, "Stop");
  await expect(chip).toHaveText("Stopped");
  for (const other of others) await expect(other).toHaveTitle(/^Stopped/);
});

test("the filter of runs finds what the rows say, and is there after Back", async ({ page, project }) => {
  project.run("timed", "--no-wait", "deadline=1h");
  project.run("long", "steps=1");
  await page.goto(await project.view());
  await page.getByLabel("Filter runs").fill("needs you");
  await expect(page.locator(".run-row strong")).toHaveText(["timed"]);
  await page.locator(".run-row").click();
  await expect(page.locator(".question")).toBeVisible();
  await page.goBack();
  await expect(page.getByLabel("Filter runs")).toHaveValue("needs you");
  await expect(page.locator(".run-row")).toHaveCount(1);
});

test("a run is started from its chart's page, and its question comes to the inbox with a notice", async ({ page, project }) => {
  const { chip } = partsOf(page);
  await page.addInitScript(() => {
    const notices = /** @type {string[]} */ ([]);
    const Notification = class extends EventTarget {
      static permission = "granted";
      constructor(/** @type {string} */ title, /** @type {{ body: string }} */ { body }) {
        super();
        notices.push(`${title}: ${body}`);
      }
    };
    Object.assign(window, { Notification, notices });
  });
  project.run("timed", "--no-wait", "deadline=1h");
  await page.goto(await project.view("./rollout"));
  await expect(page.locator(".inbox-count")).toHaveText("1");
  await page.getByLabel("Services, item 1").fill("search");
  await page.getByLabel("Notes").fill("Mind the index.");
  await press(page, "Start a run");
  await expect(chip).toHaveText("Needs you");

  await page.getByRole("link", { name: "Inbox" }).click();
  await expect(page.locator(".inbox-prompt")).toHaveText(["In time?", "Ship search? Mind the index."]);
  expect(await page.evaluate("notices")).toEqual(["rollout needs you: Ship search? Mind the index."]);
  await page.locator(".inbox-row").last().click();
  await press(page, "Answer HOLD");
  await expect(chip).toHaveText("Complete");
  await expect(page.locator(".inbox-count")).toHaveText("1");
});

test("a chart.json is started, and its schedule is listed, paused and run", async ({ page, project }) => {
  project.scriptChart("echo ran >> runs.txt", ".hypercharts/shell.json");
  project.cli("schedule", "add", "nightly", "shell", "--cron", "0 3 * * *", "--tz", "UTC");
  await page.goto(await project.view());
  const schedule = page.locator(".schedule-row");
  await expect(schedule).toContainText("0 3 * * * · UTCNext:");
  await press(schedule, "Pause");
  await expect(schedule).toContainText("Paused");
  await press(schedule, "Run now");
  await expect(page.locator(".run-row .chip")).toHaveText("Complete");

  await page.locator(".chart-card", { hasText: /^shell/ }).click();
  await press(page, "Start a run");
  await expect(partsOf(page).chip).toHaveText("Complete");
  expect(project.read("runs.txt")).toBe("ran\nran\n");
});

test("a large graph folds, finds a state, lights its arrows, and cuts no name", async ({ page, project }) => {
  const long = "check_that_the_release_notes_mention_every_change_in_";
  const chart = JSON.parse(project.read(project.scriptChart("true")));
  const step = (/** @type {string} */ target) => ({ ...chart.states.work, parent: "checks", transitions: { DONE: { target } } });
  chart.initial = "checks";
  Object.assign(chart.states, {
    checks: { kind: "compound", initial: `${long}one`, onDone: "work" },
    [`checks.${long}one`]: step(`${long}two`),
    [`checks.${long}two`]: step("end"),
    "checks.end": { kind: "final", parent: "checks" },
  });
  project.write("shell.json", JSON.stringify(chart));
  await page.goto(await project.view(project.run("shell.json")));
  await expect(state(page, `checks.${long}two`).locator(".name")).toHaveText(`${long}two`);

  await press(page, "Fold checks");
  await expect(page.locator(".graph .state")).toHaveCount(3);
  await open(page, "work");
  await expect(page.locator(".edge.lit")).toHaveCount(2);
  await page.getByLabel("Find a state").fill("in_two");
  await page.keyboard.press("Enter");
  await expect(state(page, `checks.${long}two`)).toHaveAttribute("aria-current", "true");
  await press(page, "Fill the window with the chart");
  await expect(page.locator(".stage")).toHaveCSS("width", "1440px");
});
