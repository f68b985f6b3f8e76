// What the page says of a run is so.

import { expect } from "@playwright/test";
import fs from "node:fs";
import path from "node:path";
import { awaitStatus, button, open, partsOf, press, state, test } from "./support.js";

test("each item of a map shows its own status and content, and can be found by how it ended", async ({ page, project }) => {
  const { panel } = partsOf(page);
  await page.goto(`${await project.view(project.run("triage", "fails=true"))}?state=each`);
  const items = page.getByRole("group", { name: "Items" }).getByRole("link");
  await items.nth(4).click();
  await expect(panel.locator(".visit-summary .chip")).toHaveText("Failed");
  await expect(panel.locator(".literal")).toHaveText("4");

  await page.goBack();
  await page.getByRole("button", { name: "1 with an error caught" }).click();
  await expect(items).toHaveText([/^2error caughtfixed/]);
  await items.click();
  await page.goBack();
  await expect(items).toHaveCount(1);
  await page.getByRole("button", { name: "1 with an error caught" }).click();
  await page.getByRole("button", { name: "1 in skipped" }).click();
  await expect(items).toHaveText([/^3skipped/]);
  await page.getByRole("button", { name: "1 in skipped" }).click();
  await page.getByLabel("Find an item").fill("failed");
  await expect(items).toHaveText([/^4route/]);

  await page.getByRole("group", { name: "Timeline" }).getByRole("link", { name: "choose" }).last().click();
  await expect(panel.locator(".visit-summary .chip")).toHaveText("Done");
  await expect(panel.locator(".happening").last()).toContainText("Went on toskipped");
});

test("an item whose failure its map catches has failed, and a race has a winner", async ({ page, project }) => {
  const run = project.run("siblings", "--detach", "command=true");
  await awaitStatus(project, run, (status) => status.needsAnswer);
  project.cli("respond", run, "SAY", "--output", '"yes"');
  const home = await project.view();
  await page.goto(`${home}#/runs/${run}?state=each%231`);
  await expect(page.locator(".visit-summary .chip")).toHaveText("Failed");
  await expect(state(page, "each.inner")).toHaveAttribute("data-status", "failed");
  await page.getByRole("link", { name: "Show all items" }).click();
  await expect(state(page, "each")).toContainText("1 failed 2 cancelled");
  await expect(state(page, "each.inner.try_it")).toHaveAttribute("data-status", "failed");

  await page.goto(`${home}#/runs/${project.run("contest")}`);
  await expect(state(page, "tries")).toHaveAttribute("data-status", "done");
  await expect(state(page, "tries")).toContainText("1 done 1 failed 1 cancelled");
});

test("a run that is stopped or killed with a question open says so, and its clock stands", async ({ page, project }) => {
  const { chip, controls, panel } = partsOf(page);
  const run = project.run("siblings", "--detach", "command=sleep 600");
  await page.goto(await project.view(run));
  await expect(chip).toHaveText("Needs you");
  await expect(panel).toContainText("Under way");

  await button(controls, "Stop").dblclick();
  await expect(chip).toHaveText("Stopped");
  await expect(panel).toContainText("Interrupted");
  await expect(panel).toContainText("An answer resumes the run");
  await expect(state(page, "both.asking.ask")).toHaveAttribute("data-status", "stopped");
  await expect(button(controls, "Stop")).toBeDisabled();
  expect(project.cli("status", run).state).toBe("stopped");

  await press(controls, "Resume");
  await expect(chip).toHaveText("Needs you");
  process.kill(JSON.parse(project.read(`home/runs/${run}/status.json`)).pid, "SIGKILL");
  await expect(chip).toHaveText("Stopped");
  await expect(panel).toContainText("Its runner died.");
  const worked = () => page.evaluate(async (id) => (await (await fetch(`api/runs/${id}`)).json()).workedMs, run);
  expect(await worked()).toBe(await worked());
  await page.getByRole("link", { name: "All runs" }).click();
  await expect(page.locator(".run-row .chip")).toHaveText("Stopped");
});

test("a run that its budget has stopped says why, and goes on with a larger one", async ({ page, project }) => {
  const { chip, controls, panel, dialog } = partsOf(page);
  const run = project.run("spend", "--detach", "--budget-usd", "0.2");
  await page.goto(await project.view(run));
  await expect(chip).toHaveText("Stopped");
  await expect(panel.locator(".callout").first()).toContainText("budget");
  await press(controls, "Resume");
  await expect(dialog).toContainText("spent $0.25 of its budget of $0.20");
  await dialog.getByLabel("New budget").press("ControlOrMeta+a");
  await page.keyboard.type("5");
  await press(dialog, "Resume");
  await expect(chip).toHaveText("Needs you");
  await expect(state(page, "both.working")).toHaveAttribute("data-status", /running|done/);
  expect(JSON.parse(project.read(`home/runs/${run}/runner.config.json`)).agents.budgetUsd).toBe(5);
});

test("the time between a failure and its retry, or a step and its fork, is not counted", async ({ page, project }) => {
  const { chip, dialog, timeline } = partsOf(page);
  const run = project.run(project.scriptChart(`echo "try $$"; test -e ${project.dir}/go`));
  // The run is moved three hours into the past.
  const dir = path.join(project.dir, "home/runs", run);
  const earlier = (/** @type {string} */ text) => text.replace(/\b1\d{12}\b/g, (time) => `${Number(time) - 3 * 3_600_000}`);
  const unsealed = (/** @type {string} */ line) => {
    const entry = JSON.parse(line);
    return JSON.stringify({ ...entry, crc32: undefined, version: undefined });
  };
  const log = fs.readFileSync(path.join(dir, "log.jsonl"), "utf8").trim().split("\n");
  fs.writeFileSync(path.join(dir, "log.jsonl"), earlier(`${log.map(unsealed).join("\n")}\n`));
  fs.writeFileSync(path.join(dir, "status.json"), earlier(fs.readFileSync(path.join(dir, "status.json"), "utf8")));

  project.write("go", "");
  await page.goto(await project.view(run));
  await press(page, "Retry");
  await expect(chip).toHaveText("Complete");
  const shortTime = /^[\d.]+ m?s$/;
  await expect(timeline.locator(".length")).toHaveText(shortTime);
  await expect(page.locator(".run-toolbar .amounts")).toHaveText(shortTime);

  await timeline.getByRole("link").click();
  await expect(page.locator(".output pre")).toHaveText(/^try \d+\s+Started again at [\d:]+try \d+\s*$/);
  await page.getByRole("tab", { name: "Facts" }).click();
  await page.getByRole("link", { name: "script started" }).click();
  await press(page, "Fork here");
  await dialog.getByLabel("Run it now").check();
  await press(dialog, "Fork");
  await expect(page.getByLabel("Branch", { exact: true })).toHaveValue("fork-1");
  await expect(chip).toHaveText("Complete");
  await expect(page.locator(".run-toolbar .amounts")).toHaveText(shortTime);
});

test("a stopped step keeps the time that it had worked", async ({ page, project }) => {
  const { chip, controls, timeline } = partsOf(page);
  await page.goto(await project.view(project.run(project.scriptChart("sleep 600"), "--detach")));
  await expect(timeline.locator(".length")).toHaveText(/^[1-9]\d* s$/);
  await press(controls, "Stop");
  await expect(chip).toHaveText("Stopped");
  await expect(page.locator(".run-toolbar .amounts")).toHaveText(/^[\d.]+ s$/);
});

test("a file that a later visit leaves as it was is unchanged, and a visit has not begun before it does", async ({ page, project }) => {
  const { panel, timeline } = partsOf(page);
  const picture = '<svg xmlns="http://www.w3.org/2000/svg" width="%s0" height="20"><script>parent.injected=1</script></svg>';
  const command = `printf '# Page\\n\\nVersion %s\\n' $(($0 > 1)) > page.md; printf '${picture}' $0 > picture.svg`;
  await page.goto(await project.view(project.run("pages", "--detach", `command=${command}`)));
  await expect(panel.getByRole("heading", { name: "Page", exact: true })).toBeVisible();
  await press(page, "Answer AGAIN");
  await expect(panel.locator(".receipt")).toHaveCount(1);
  await expect(panel.locator(".artifact summary")).toContainText("Revised");
  await expect(panel.locator("ins")).toContainText("Version 1");
  await press(page, "Answer AGAIN");
  await expect(panel.locator(".receipt")).toHaveCount(2);
  await expect(panel.locator(".artifact summary")).toContainText("Unchanged");
  await expect(panel.locator("ins")).toHaveCount(0);

  await timeline.getByRole("link", { name: "write" }).last().click();
  await panel.locator(".artifact summary", { hasText: "picture.svg" }).click();
  await expect(panel.locator("figcaption")).toHaveText(["Before20 × 20", "After30 × 20"]);
  await page.getByRole("slider").press("Home");
  await expect(panel.locator(".visit-summary .chip")).toHaveText("Not begun");
  await expect(panel.locator(".happening")).toHaveCount(0);
});

test("a stopped run's question says that its deadline has passed, and a fork asks it afresh", async ({ page, project }) => {
  const { chip, panel, dialog, timeline } = partsOf(page);
  const run = project.run("timed", "--detach", "deadline=3s");
  await awaitStatus(project, run, (status) => status.needsAnswer);
  project.cli("stop", run);
  await page.goto(await project.view(run));
  await expect(panel).toContainText("Its deadline has passed");
  await expect(chip).toHaveText("Stopped");
  await expect(button(page, "Answer YES")).toHaveCount(0);

  await timeline.getByRole("link").click();
  await press(page, "Fork");
  await dialog.getByText("Change its arguments").click();
  await dialog.getByLabel("Deadline").fill("1h");
  await dialog.getByLabel("Run it now").check();
  await press(dialog, "Fork");
  await expect(chip).toHaveText("Needs you");
  await press(page, "Answer YES");
  await expect(state(page, "done")).toHaveAttribute("data-status", "done");
});

test("an answer that is held for a program that is gone shows as held", async ({ page, project }) => {
  const { chip, panel } = partsOf(page);
  const run = project.run("timed", "--no-wait", "deadline=1h");
  fs.rmSync(path.join(project.dir, "timed"));
  await page.goto(await project.view(run));
  await press(page, "Answer YES");
  await expect(panel).toContainText("It has the answer YES, which is kept until the run is resumed.");
  await expect(chip).not.toHaveText("Needs you");
});

test("an edited chart shows on a reload, and a retry offers to use it", async ({ page, project }) => {
  const { chip, dialog } = partsOf(page);
  const file = project.scriptChart("exit 3");
  const run = project.run(file);
  const url = await project.view(file);
  await page.goto(url);
  await open(page, "work");
  await expect(page.locator(".panel")).toContainText("exit 3");
  project.scriptChart("exit 0");
  await page.reload();
  await expect(page.locator(".panel")).toContainText("exit 0");

  await page.goto(url.replace(/#.*/, `#/runs/${run}`));
  await press(page, "Retry");
  await expect(dialog).toContainText("shell.json has been edited");
  await press(dialog, "Retry");
  await expect(chip).toHaveText("Complete");
});

test("a report of several lines keeps its columns, and a deleted run loses its buttons", async ({ page, project }) => {
  const file = project.scriptChart("exit 3", ".hypercharts/shell.json");
  const run = project.run(file);
  const home = await project.view();
  project.write(file, project.read(file).replace('"target":"done"', '"target":"nowhere"').replace('"initial":"work"', '"initial":"missing"'));
  await page.goto(`${home}#/charts/shell`);
  await expect(page.getByRole("alert")).toContainText("nowhere");
  await expect(page.getByRole("alert")).toHaveCSS("white-space", "pre");
  await expect(page.getByRole("alert")).toHaveCSS("text-align", "left");

  await page.goto(`${home}#/runs/${run}`);
  await press(page, "Retry");
  await expect(page.getByRole("dialog").locator("pre[role=alert]")).toContainText("nowhere");
  await press(page, "Close");
  project.cli("delete", run, "--yes");
  await expect(page.getByRole("heading", { name: "This run cannot be shown" })).toBeVisible();
  await expect(button(page, "Retry")).toHaveCount(0);
});

test("a visit names its client and model, and the one that it fell back from", async ({ page, project }) => {
  const { panel } = partsOf(page);
  project.write(".hypercharts/settings.json", JSON.stringify({ roles: { judging: [{ model: "spent" }, { model: "spare" }] } }));
  project.write(".agents/critic.md", "---\nname: critic\nrole: judging\n---\nBe fair.\n");
  await page.goto(await project.view(project.run("critique", "--key", "pull-7")));
  await expect(panel).toContainText("keypull-7");
  await expect(state(page, "judge")).toContainText("agent · writer · critic");

  await open(page, "judge");
  await expect(panel.locator(".visit-summary .amounts")).toContainText("writerspare");
  await expect(panel.locator(".happening").first()).toContainText(/Fell back.*writer with spare takes over.*The quota is spent/);
  await expect(panel.locator(".happening").first()).not.toContainText("next attempt");
  await page.getByRole("tab", { name: "Definition" }).click();
  await expect(panel).toContainText("clientwriter");
  await expect(panel).toContainText("sandboxnetwork: example.com");
  await open(page, "tell");
  await expect(panel).toContainText("signalJUDGED");
});

test("each item says which worker has it, or that it waits for one", async ({ page, project }) => {
  const { chip, panel } = partsOf(page);
  project.usePostgres();
  project.makeRepository({ "README.md": "A project\n" });
  const first = project.startWorker("spread");
  await page.goto(await project.view(project.run("spread", "--detach", "--checkout", "own", `go=${project.dir}/go`)));
  const places = panel.locator(".section", { has: page.getByRole("heading", { name: "Under way" }) }).locator(".activity");
  await expect(places.filter({ hasText: new RegExp(`^on .*:${first}$`) })).toHaveCount(1);
  await expect(places.filter({ hasText: "waits for a worker" })).toHaveCount(1);

  const second = project.startWorker("spread");
  await expect(places.filter({ hasText: new RegExp(`^on .*:${second}$`) })).toHaveCount(1);
  project.write("go", "");
  await expect(chip).toHaveText("Complete");
});
