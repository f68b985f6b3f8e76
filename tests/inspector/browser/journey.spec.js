// One live run from start to end, with text that would do harm as markup in every field.

import { expect } from "@playwright/test";
import { open, press, state, test } from "./support.js";

const HOSTILE = `<img src=x onerror="window.injected=1"></pre><script>window.injected=1</script>&amp; [a](javascript:b) #.%`;
const LARGEST = "18446744073709551615";
const ODD = "9007199254740993";

test("a run is steered, answered, retried, scrubbed, forked and rewound", async ({ page, project }) => {
  project.write("note.txt", HOSTILE);
  const run = project.run("journey", "--detach", `note=${HOSTILE}`, `serial=${LARGEST}`);
  await page.goto(await project.view(run));
  const [panel, chip, timeline] = [
    page.locator(".panel"),
    page.locator(".masthead .chip"),
    page.getByRole("group", { name: "Timeline" }),
  ];
  const showsAsText = async (/** @type {string} */ selector) => {
    await expect(page.locator(selector).filter({ hasText: HOSTILE, visible: true }).first()).toBeVisible();
    await expect(page.locator("body script, body img:not(.home img), a[href^=javascript]")).toHaveCount(0);
    expect(await page.evaluate(() => "injected" in window)).toBe(false);
  };

  await test.step("the arguments and the agent's activity are on the first screen", async () => {
    await expect(state(page, "draft")).toHaveAttribute("data-status", "running");
    await expect(panel.locator(".literal")).toHaveText(LARGEST);
    await showsAsText(".pairs dd");
    await showsAsText(".activity");
  });

  await test.step("the transcript has the newest 120 messages, and more on request", async () => {
    await open(page, "draft");
    await showsAsText(".said-text");
    await expect(page.locator(".messages > *")).toHaveCount(120);
    await press(page, "Show earlier messages");
    await expect(page.getByText("Message 1.", { exact: true })).toBeAttached();
    await page.locator(".tool > summary").click();
    await showsAsText(".tool .code");
    await expect(panel).toContainText(`Write page ${LARGEST} about ${HOSTILE}`);
  });

  await test.step("steering reaches the agent, and the guard's verdicts and the file's changes show", async () => {
    await page.getByLabel("Message to the agent").fill(`Say ${HOSTILE}`);
    await page.keyboard.press("Control+Enter");
    await showsAsText(".said-steer");
    await expect(panel.locator(".happening-title strong")).toHaveText([
      "Replied",
      "The guard rejected it",
      "Replied",
      "The guard accepted it",
    ]);
    await expect(panel.locator(".visit-summary")).toContainText("12.4K tokens in, 900 out");
    await expect(panel.locator(".visit-summary")).toContainText("$0.25");
    await showsAsText(".happening .code");
    await panel.locator(".artifact summary").last().click();
    await showsAsText("del.diff-line");
    await expect(panel.locator("ins.diff-line")).toContainText("Revised.");
  });

  await test.step("the question has a form, which keeps what was typed when it is refused", async () => {
    await page.locator("a.reminder").click();
    await expect(panel.locator(".question")).toHaveText(`Publish ${HOSTILE} as page ${LARGEST}? See draft.md.`);
    await expect(panel.locator(".callout .artifact")).toContainText("draft.md");
    await page.getByRole("radio", { name: "APPROVE" }).check();
    await page.getByLabel("Ticket").fill("18446744073709551616");
    await page.getByLabel("Audience").selectOption("Everyone");
    await page.getByLabel("Urgent").check();
    await press(page, "Add");
    await page.getByLabel("Tags, item 1").fill(HOSTILE);
    await press(page, "Answer APPROVE");
    await expect(panel.getByRole("alert")).toContainText("ticket");
    await open(page, "review");
    await page.keyboard.press("Escape");
    await page.getByLabel("Ticket").fill(ODD);
    await press(page, "Answer APPROVE");
  });

  await test.step("a failed map shows as failed, with the output of its item", async () => {
    await expect(chip).toHaveText("Failed");
    await expect(state(page, "publish.checks")).toHaveAttribute("data-status", "failed");
    await expect(state(page, "publish.checks")).toContainText("1 failed");
    await showsAsText(".callout .file pre");
    await open(page, "publish.checks");
    await showsAsText(".item-row");
    await panel.locator(".item-row", { hasText: "Links resolve" }).click();
    await expect(page.locator(".focus")).toContainText("publish.checks#links");
    await page.keyboard.press("Escape");
  });

  await test.step("a retry completes it, and the integer is exact in the log", async () => {
    project.write("fixed", "");
    await press(page, "Retry");
    await expect(chip).toHaveText("Complete");
    await expect(panel.locator(".callout .literal").first()).toHaveText(ODD);
    const approval = `{"ticket":${ODD},"audience":"Everyone","urgent":true,"tags":[${JSON.stringify(HOSTILE)}],"remark":null}`;
    expect(project.command("hyperchart", "status", run)).toContain(`"output":${approval}`);
  });

  await test.step("the scrubber shows the run at an earlier fact, and so does its link", async () => {
    await page.getByRole("slider").press("Home");
    await page.getByRole("slider").press("ArrowRight");
    await expect(page.locator(".past")).toContainText("draft: agent started");
    await page.reload();
    await expect(state(page, "draft")).toHaveAttribute("data-status", "running");
    await expect(state(page, "done")).toHaveAttribute("data-status", "");
    await expect(timeline.getByRole("link")).toHaveCount(1);
    await page.getByRole("tab", { name: "Facts" }).click();
    await showsAsText(".dock .row");
    await page.locator(".dock .row", { hasText: "review: " }).first().click();
    await expect(state(page, "review")).toHaveAttribute("data-status", "asking");
  });

  await test.step("a fork goes on from there, and can be stopped and resumed", async () => {
    await press(page, "Fork here");
    await page.getByLabel("Name").fill("<b>other");
    await page.getByLabel("Reason").fill(HOSTILE);
    await press(page.getByRole("dialog"), "Fork");
    await expect(page.getByLabel("Branch", { exact: true })).toHaveValue("<b>other");
    await page.getByRole("tab", { name: "Branches" }).click();
    await showsAsText(".branches ul ul .row");
    await press(page.locator(".controls"), "Resume");
    await page.getByLabel("Notes").fill("Shorter.");
    await press(page, "Answer REVISE");
    await expect(state(page, "draft").locator(".times")).toHaveText("×2");
    await press(page, "Stop");
    await expect(page.locator(".masthead").locator(".chip")).toHaveText("Stopped");
  });

  await test.step("a rewind takes main back", async () => {
    await page.locator(".branches .row", { hasText: "main" }).click();
    await expect(chip).toHaveText("Complete");
    await page.getByRole("tab", { name: "Timeline" }).click();
    await timeline.getByRole("link", { name: "review" }).click();
    await press(page, "Rewind");
    await page.getByRole("dialog").getByRole("button", { name: "Rewind" }).click();
    await expect(chip).toHaveText("Stopped");
    await expect(timeline.getByRole("link")).toHaveCount(1);
    expect(JSON.parse(project.command("hyperchart", "status", run)).active).toEqual(["review"]);
  });
});
