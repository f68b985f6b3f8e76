// Forks and rewinds, with a compiled chart, in files and in PostgreSQL.

import { expect } from "@playwright/test";
import { awaitStatus, button, partsOf, press, state, test } from "./support.js";

for (const store of ["files", "PostgreSQL"]) {
  test(`a rewind shows the files that it changes and can be undone, and a fork is made, in ${store}`, async ({ page, project }) => {
    const { chip, panel, dialog, timeline } = partsOf(page);
    if (store === "PostgreSQL") project.usePostgres();
    project.makeRepository({ "notes.txt": "old\n" });
    const run = project.run("change", "--no-wait", "command=echo new > notes.txt; echo more > more.txt");
    await page.goto(await project.view(run));
    await timeline.getByRole("link", { name: "implement" }).click();
    await press(page, "Rewind");
    await expect(dialog.getByRole("listitem")).toHaveText(["deletemore.txt", "restorenotes.txt"]);

    // What the person agreed to is no longer what would happen.
    project.write("notes.txt", "mine\n");
    await press(dialog, "Rewind");
    await expect(dialog).toContainText("edited since the run wrote it");
    expect(project.read("notes.txt")).toBe("mine\n");
    await press(dialog, "Rewind");
    await expect(panel).toContainText("It was rewound from fact");
    expect([project.read("notes.txt"), project.has("more.txt")]).toEqual(["old\n", false]);

    await page.reload();
    await page.getByRole("tab", { name: "Branches" }).click();
    await page.locator(".past-rewind summary").click();
    await expect(page.locator(".past-rewind li")).toHaveText([/more\.txt/, /notes\.txt/]);
    await press(page, "Undo the rewind");
    await press(dialog, "Undo");
    await expect(panel.locator(".question")).toContainText("The change is ready");
    expect([project.read("notes.txt"), project.read("more.txt")]).toEqual(["mine\n", "more\n"]);

    await state(page, "review").click();
    await press(page, "Fork");
    await press(dialog, "Fork");
    await expect(page.getByLabel("Branch", { exact: true })).toHaveValue("fork-1");
    await expect(chip).toHaveText("Stopped");
    expect(project.cli("branches", run)).toHaveLength(2);
  });
}

test("a live run is rewound from where it has got to, and the undo goes back there", async ({ page, project }) => {
  const { chip, dialog, timeline } = partsOf(page);
  const run = project.run("office", "--detach");
  await page.goto(await project.view(run));
  await expect(chip).toHaveText("Needs you");
  await timeline.getByRole("link", { name: "sign" }).click();
  await press(page, "Rewind");
  await expect(dialog).toContainText("No file changes.");
  project.cli("respond", run, "SIGNED");
  const { at } = await awaitStatus(project, run, (status) => JSON.stringify(status.pending).includes("Sign Invoice"));

  await press(dialog, "Stop and rewind");
  await press(page, "Undo the rewind");
  await press(dialog, "Undo");
  await expect(page.locator(".question")).toHaveText("Sign Invoice at the front desk?");
  expect(project.cli("status", run).at).toBe(at);
});

test("a dialog closes when Back leaves its run", async ({ page, project }) => {
  const { dialog, timeline } = partsOf(page);
  const runs = [project.run("long", "steps=1"), project.run("long", "steps=2")];
  await page.goto(await project.view(runs[0]));
  await expect(page).toHaveURL(/branch=main/);
  await page.evaluate((run) => (location.hash = `#/runs/${run}?branch=main&state=step&visit=2`), runs[1]);
  await press(page, "Rewind");
  await expect(dialog).toBeVisible();
  await page.goBack();
  await expect(timeline.getByRole("link")).toHaveCount(1);
  await expect(dialog).toHaveCount(0);
});

test("a refused fork leaves the run going, two branches run at once, and a link keeps its branch", async ({ page, project }) => {
  const { chip, controls, dialog, timeline, panel } = partsOf(page);
  const run = project.run("timed", "--detach", "deadline=1h");
  await page.goto(await project.view(run));
  await timeline.getByRole("link").click();
  await expect(page).toHaveURL(/branch=main.*visit=|visit=.*branch=main/);
  const kept = page.url();

  const { pid } = JSON.parse(project.read(`home/runs/${run}/status.json`));
  await press(page, "Fork");
  await dialog.getByLabel("Name").fill("main");
  await press(dialog, "Stop and fork");
  await expect(dialog.getByRole("alert")).toContainText("main");
  expect(JSON.parse(project.read(`home/runs/${run}/status.json`))).toMatchObject({ pid, state: "running" });

  await dialog.getByLabel("Name").fill("other");
  await press(dialog, "Stop and fork");
  await expect(page.getByLabel("Branch", { exact: true })).toHaveValue("other");
  await press(controls, "Resume");
  await expect(chip).toHaveText("Needs you");

  await page.goto(kept);
  await page.reload();
  await expect(page.getByLabel("Branch", { exact: true })).toHaveValue("main");
  await expect(panel.locator(".visit-summary .chip")).toHaveText("Stopped");
  await press(controls, "Resume");
  await expect(dialog).toContainText("It will run beside other");
  await press(dialog, "Resume");
  await expect(chip).toHaveText("Needs you");
  await expect(button(controls, "Resume")).toBeDisabled();
  await expect(page.locator(".inbox-count")).toHaveText("2");
  expect(project.cli("branches", run).map((/** @type {{ state: string }} */ branch) => branch.state)).toEqual(["running", "running"]);
});
