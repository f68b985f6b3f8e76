// What is sent is what the person saw, it goes where they meant it to, and what they typed is not lost.

import { expect } from "@playwright/test";
import { awaitStatus, button, lose, open, partsOf, press, state, test } from "./support.js";

test("a form with defaults and a flattened enum sends just what it shows", async ({ page, project }) => {
  const { chip, panel } = partsOf(page);
  const run = project.run("configure", "--detach");
  await page.goto(await project.view(run));
  await expect(page.getByLabel("Retries")).toHaveValue("3");
  await page.getByLabel("Retries").fill("");
  await page.getByLabel("Limit").fill("");
  await press(page, "Remove 1 of Labels");
  await press(page, "Give Range");
  await page.getByLabel("Range, part 1").fill("1");
  await page.getByLabel("Range, part 2").fill("2");
  await page.getByLabel("Kind").selectOption("Mail");
  await page.getByLabel("To", { exact: true }).fill("ops");
  await press(page.getByRole("group", { name: "Ports" }), "Add");
  await page.keyboard.type("80");
  await page.keyboard.press("Enter");
  await expect(panel.getByRole("alert")).toHaveCount(0);

  await press(page, "Answer SAVE");
  await expect(panel.getByRole("alert")).toHaveText("Title: this must not be empty");
  await expect(page.getByLabel("Title")).toBeFocused();
  await page.keyboard.type("A title");
  await press(page, "Answer SAVE");
  await expect(panel.getByRole("alert")).toHaveText("Retries: this must not be empty");
  await page.getByLabel("Retries").fill("0");
  await press(page, "Answer SAVE");
  await expect(chip).toHaveText("Complete");
  const sent = { title: "A title", retries: 0, limit: null, labels: [], ports: [80], range: [1, 2], via: "Mail", to: "ops" };
  expect(project.cli("status", run).output).toEqual(sent);
});

test("an answer that its guard rejects comes back with the reason", async ({ page, project }) => {
  const { chip, panel } = partsOf(page);
  project.write("strict", "");
  await page.goto(await project.view(project.run("configure", "--detach")));
  await page.getByLabel("Title").fill("My words");
  await page.getByLabel("Kind").selectOption("Pager");
  await press(page, "Answer SAVE");
  await expect(panel.getByRole("alert")).toContainText("Not on a Friday.");
  await expect(page.getByLabel("Title")).toHaveValue("My words");
  await expect(page.locator(".receipt, .toast")).toHaveCount(0);
  await expect(chip).toHaveText("Needs you");
});

test("a question that is answered elsewhere stays in its place, with what was typed", async ({ page, project }) => {
  const run = project.run("rollout", "--detach", 'services=["a","b","c"]');
  await page.goto(await project.view(run));
  const cards = page.locator(".questions .callout");
  await expect(cards).toHaveCount(3);
  const gates = project.cli("status", run).pending.map((/** @type {{ gate: number }} */ { gate }) => `${gate}`);
  const places = () => cards.evaluateAll((all) => all.map((card) => card.getBoundingClientRect().top));
  const before = await places();

  await button(cards.first(), "Answer HOLD").hover();
  project.cli("respond", run, "HOLD", "--gate", gates[0]);
  await expect(cards.first()).toContainText("was answered elsewhere, with HOLD");
  expect(await places()).toEqual(before);
  await page.mouse.down();
  await page.mouse.up();

  await cards.nth(1).getByRole("radio", { name: "SHIP" }).check();
  await cards.nth(1).getByLabel("Version, part 2").fill("my words");
  project.cli("respond", run, "HOLD", "--gate", gates[1]);
  await expect(cards.nth(1)).toContainText("was answered elsewhere, with HOLD");
  await expect(cards.nth(1).getByLabel("Version, part 2")).toHaveValue("my words");
  await expect(state(page, "each")).toContainText("2 done 1 asking");
});

test("an answer that loses to another says so, and keeps its text", async ({ page, project }) => {
  const run = project.run("siblings", "--detach", "command=sleep 600");
  await page.goto(await project.view(run));
  await page.getByRole("textbox", { name: "Answer" }).fill("mine");
  // The page hears nothing until it has sent its own.
  await lose(page, "unless=", "request", 1e6);
  await expect(page.locator(".trouble")).toBeVisible();
  project.cli("respond", run, "SAY", "--output", '"theirs"');
  await press(page, "Answer SAY");
  await expect(page.locator(".answer").getByRole("alert")).toContainText(/already been answered.*theirs/);
  await expect(page.getByRole("textbox", { name: "Answer" })).toHaveValue("mine");
});

test("a draft outlasts a reload, Back and a sibling's failure", async ({ page, project }) => {
  const { chip } = partsOf(page);
  const run = project.run("siblings", "--detach", "command=until test -e go; do sleep 0.1; done; test -e fixed");
  await page.goto(await project.view(run));
  const answer = page.getByRole("textbox", { name: "Answer" });
  await answer.fill("half a thought");
  await page.reload();
  await expect(answer).toHaveValue("half a thought");
  await page.getByRole("link", { name: "All runs" }).click();
  await expect(page.locator(".run-row")).toHaveCount(1);
  await page.goBack();
  await expect(answer).toHaveValue("half a thought");

  project.write("go", "");
  await expect(chip).toHaveText("Failed");
  await expect(answer).toHaveValue("half a thought");
  project.write("fixed", "");
  await press(page, "Retry");
  await expect(chip).toHaveText("Needs you");
  await page.reload();
  await expect(answer).toHaveValue("half a thought");
});

test("a message reaches the visit that it was written to, once, or none", async ({ page, project }) => {
  const { panel } = partsOf(page);
  project.makeRepository();
  const run = project.run("change", "--detach", "command=wait");
  await page.goto(await project.view(run));
  await open(page, "implement");
  const message = page.getByLabel("Message to the agent");

  await test.step("one whose answer is lost is sent again, and arrives once", async () => {
    await message.fill("Be careful.");
    await page.reload();
    await lose(page, "/steer", "answer", 3);
    await press(page, "Steer");
    await expect(page.locator(".steer").getByRole("alert")).toContainText("not answering");
    await press(page, "Steer");
    await expect(message).toHaveValue("");
  });

  await test.step("a tool call that was opened while it ran shows its result, without colour codes", async () => {
    await page.locator(".tool > summary").click();
    await press(page, "Show all of it");
    await expect(button(page, "Show all of it")).toHaveCount(0);
    await message.fill("Too late.");
    project.cli("steer", run, "implement", "Go on.");
    await expect(page.locator(".tool .code")).toHaveText("The wait is over.");
    await expect(page.locator(".said-steer pre")).toHaveText(["Be careful.", "Go on."]);
    await expect(page.locator(".said-text strong").last()).toHaveText("done");
  });

  await test.step("one for a visit that has ended does not go to the next", async () => {
    await awaitStatus(project, run, (status) => status.needsAnswer);
    project.cli("respond", run, "REVISE", "--output", '{"notes":"Again."}');
    await expect(state(page, "implement").locator(".times")).toHaveText("×2");
    await press(page, "Steer");
    await expect(panel.getByRole("alert")).toContainText("was not sent");
    await expect(message).toHaveValue("Too late.");
    expect(project.command("hyperchart", "transcript", run, "implement")).not.toContain("Too late.");
  });
});

test("a signal is sent from the page, and a call shows its reply", async ({ page, project }) => {
  const { chip, panel, dialog } = partsOf(page);
  const run = project.run("land", "--no-wait");
  project.cli("signal", run, "CI", "--for", "other", "--data", '{"passed":false}', "--no-resume");
  await page.goto(await project.view(run));
  await expect(chip).toHaveText("Waiting");
  await expect(panel).toContainText("waits for CI for abc123");
  await expect(panel).toContainText("for other · kept until a state takes it");

  await press(panel, "Send");
  await expect(dialog.getByLabel("For")).toHaveValue("abc123");
  await dialog.getByLabel("Passed").check();
  await press(dialog, "Send");
  await expect(chip).toHaveText("Complete");
  expect(project.cli("status", run).output).toEqual({ passed: true });

  await open(page, "look_up");
  await expect(panel.locator(".reply")).toHaveText(/Reply\s*6/);
  await open(page, "@librarian");
  await page.getByRole("tab", { name: "Messages" }).click();
  await expect(panel.locator(".happening")).toContainText("abc123");
});
