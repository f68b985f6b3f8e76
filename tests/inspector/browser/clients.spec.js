// A real agent client on the mock model. This runs only under .ci/isolated, where nothing else can be reached.

import { expect } from "@playwright/test";
import { spawn } from "node:child_process";
import { once } from "node:events";
import path from "node:path";
import readline from "node:readline";
import { partsOf, press, test } from "./support.js";

const MOCK = path.resolve(import.meta.dirname, "../../mock-model/mock_model.py");

test("Pi's transcript shows as it goes, and it is steered", async ({ page, project }) => {
  const read = { name: "read", input: { path: "notes.txt" } };
  const turns = [
    { when: "Keep it short", times: -1, tools: [{ name: "finish", input: { event: "DONE" } }] },
    { times: -1, delay: 0.5, text: "Reading the **notes**.", tools: [read] },
  ];
  project.write("turns.json", JSON.stringify(turns));
  project.write("notes.txt", "some \u001b[31mnotes");
  const model = spawn("python3", [MOCK, "turns.json"], { cwd: project.dir, stdio: ["ignore", "pipe", "ignore"] });
  try {
    const [url] = await once(readline.createInterface(model.stdout), "line");
    const mock = { baseUrl: `${url}/v1`, api: "openai-completions", apiKey: "dummy", models: [{ id: "m1" }] };
    project.write("pi/models.json", JSON.stringify({ providers: { mock } }));
    project.options.env = { ...process.env, ...project.options.env, PI_CODING_AGENT_DIR: path.join(project.dir, "pi") };
    const chart = JSON.parse(project.read(project.scriptChart("true")));
    chart.states.work.action = { kind: "agent", name: "default", task: "Read the notes." };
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
  } finally {
    model.kill();
  }
});
