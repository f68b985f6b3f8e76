// A real agent client on the mock model. This runs only under .ci/isolated, where nothing else can be reached.

/** @import { Project } from "./project.js" */
import { expect } from "@playwright/test";
import path from "node:path";
import { partsOf, press, test } from "./support.js";

const MOCK = path.resolve(import.meta.dirname, "../../mock-model/mock_model.py");

/**
 * Points Pi's model `mock/m1` at a mock that takes these turns.
 * @param {Project} project
 * @param {object[]} turns
 */
async function mockPi(project, turns) {
  project.write("pi/turns.json", JSON.stringify(turns));
  const url = await project.serve("python3", MOCK, "pi/turns.json");
  const mock = { baseUrl: `${url}/v1`, api: "openai-completions", apiKey: "dummy", models: [{ id: "m1" }] };
  project.write("pi/models.json", JSON.stringify({ providers: { mock } }));
  project.options.env = { ...process.env, ...project.options.env, PI_CODING_AGENT_DIR: path.join(project.dir, "pi") };
}

test("Pi's transcript shows as it goes, and it is steered", async ({ page, project }) => {
  const read = { name: "read", input: { path: "notes.txt" } };
  await mockPi(project, [
    { when: "Keep it short", times: -1, tools: [{ name: "finish", input: { event: "DONE" } }] },
    { times: -1, delay: 0.5, text: "Reading the **notes**.", tools: [read] },
  ]);
  project.write("notes.txt", "some \u001b[31mnotes");
  const chart = JSON.parse(project.read(project.scriptChart("true")));
  chart.states.work.action = { kind: "agent", task: { kind: "template", strings: ["Read the notes."], refs: [] } };
  project.write("shell.json", JSON.stringify(chart));

  const run = project.run("shell.json", "--detach", "--agent", "pi", "--model", "mock/m1");
  await page.goto(`${await project.view(run)}?state=work`);
  await expect(page.locator(".said-text .markdown strong").first()).toHaveText("notes");
  await page.locator(".tool > summary").first().click();
  await expect(page.locator(".tool .code")).toHaveText("some notes");
  await page.getByLabel("Message to the agent").fill("Keep it short.");
  await press(page, "Steer");
  await expect(page.locator(".said-steer")).toContainText("Keep it short.");
  await expect(partsOf(page).chip).toHaveText("Complete");
});

test("a ready-made chart is started from the list, on the client that the form names", async ({ page, project }) => {
  const { chip, panel, timeline } = partsOf(page);
  await mockPi(project, [{ times: -1, tools: [{ name: "finish", input: { event: "REVIEWED", output: [] } }] }]);
  project.makeRepository({ "notes.txt": "some notes\n" });
  await page.goto(await project.view());
  const cards = page.locator(".group", { hasText: "Ready-made charts" }).locator(".chart-card");
  await expect(cards.locator("strong")).toHaveText(["backlog", "best-of", "fix-tests", "review", "until-done"]);
  await cards.nth(3).click();
  for (const number of [4, 3, 2]) await press(page, `Remove ${number} of Focus`);
  await page.getByText("Options", { exact: true }).click();
  await page.getByLabel("Agent client").fill("pi");
  await page.getByLabel("Model").fill("mock/m1");
  await press(page, "Start a run");
  await expect(chip).toHaveText("Complete");

  await timeline.getByRole("link", { name: "find" }).click();
  await expect(panel.locator(".visit-summary .amounts")).toContainText("pimock/m1");
  const [{ runId }] = project.cli("list");
  expect(JSON.parse(project.read(`home/runs/${runId}/runner.config.json`)).agents.budgetUsd).toBe(20);
});
