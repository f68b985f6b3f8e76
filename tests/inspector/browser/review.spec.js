// Reading a change, and deciding on it.

import { expect } from "@playwright/test";
import { awaitStatus, open, partsOf, press, state, test } from "./support.js";

const FILLER = Array.from({ length: 20 }, (_, line) => `// Line ${line + 1}\n`).join("");
const SOURCE = `${FILLER}fn limit() -> u32 {\n    let most = 10;\n    most\n}\n`;

test("a question shows its diff, and comments on lines go into the answer's notes", async ({ page, project }) => {
  const { panel } = partsOf(page);
  project.makeRepository({ "src/lib.rs": SOURCE, "src/gone.rs": "fn gone() {}\n", "docs/guide.md": "# Guide\n" });
  project.write(
    "edit.sh",
    `sed -i.bak 's/= 10;/= 25;/' src/lib.rs; rm -f src/gone.rs src/lib.rs.bak
     printf '# Guide\\n\\n<img src=x onerror="injected=1"> ![a](http://example.com/a.png) [b](javascript:c)\\n\\n| A |\\n|---|\\n| \\342\\200\\256B |\\n' > docs/guide.md`,
  );
  const run = project.run("change", "--detach", "command=sh edit.sh");
  await page.goto(`${await project.view()}#/inbox`);
  await expect(page.locator(".inbox-prompt")).toHaveText(/^The change is ready\. Shall I keep changes-\d+\.patch\?$/);
  await page.locator(".inbox-row").click();
  await expect(panel.locator(".question strong")).toHaveText("ready");
  await expect(panel.locator(".review-bar")).toContainText("3 files");
  await expect(panel.locator(".hidden-char")).toHaveText("U+202E");

  await page.getByRole("link", { name: "Review", exact: true }).click();
  await expect(page.getByRole("navigation", { name: "Changed files" }).getByRole("button")).toHaveText([/guide/, /gone/, /lib/]);
  const file = page.getByRole("region", { name: "src/lib.rs" });
  await page.getByRole("navigation", { name: "Changed files" }).getByRole("button", { name: "lib.rs" }).click();
  await expect(file.locator("mark")).toHaveText(["10", "25"]);
  await expect(file.locator("ins .hljs-keyword")).toHaveText("let");
  await file.getByRole("button", { name: "18 unchanged lines" }).click();
  await expect(file.getByText("// Line 1", { exact: true })).toBeVisible();

  await press(page.getByRole("region", { name: "docs/guide.md" }), "Preview");
  await expect(page.getByRole("columnheader", { name: "A" })).toBeVisible();
  await expect(page.locator(".document")).toContainText('<img src=x onerror="injected=1"> ![a](http://example.com/a.png) [b](javascript:c)');
  await expect(page.locator(".document :is(img, a)")).toHaveCount(0);

  await press(file, "Comment on line 22");
  await page.keyboard.type("Why 25?");
  await press(page, "Side by side");
  await expect(file.locator(".diff-pair:has(del):has(ins)")).toHaveCount(1);
  await page.reload();
  await expect(page.getByLabel("Comment on line 22 of src/lib.rs")).toHaveValue("Why 25?");
  await page.getByLabel("Notes").fill("Nearly.");
  await press(page, "Answer REVISE");
  await expect(state(page, "implement").locator(".times")).toHaveText("×2");
  const notes = "Nearly.\n\nsrc/lib.rs:22\n> let most = 25;\nWhy 25?";
  expect(project.command("hyperchart", "log", run)).toContain(JSON.stringify({ notes }));
});

test("a step's, an item's and the run's changes show, with the checkouts and the merge queue", async ({ page, project }) => {
  const { chip, panel, timeline } = partsOf(page);
  project.makeRepository({ "README.md": "A project\n" });
  await page.goto(await project.view(project.run("backlog", "--detach", `go=${project.dir}/go`)));
  const section = (/** @type {string} */ name) => panel.locator(".section", { has: page.getByRole("heading", { name }) });
  await expect(section("Merge queue").locator(".amount")).toHaveText(["its turn", "after 1 merge", "after 2 merges"]);
  await section("Checkouts").locator(".row", { hasText: "fixes#0" }).getByRole("link", { name: "Changes" }).click();
  const files = page.locator(".changed-file > .file-heading > code");
  await expect(files).toHaveText(["parser.txt"]);
  await page.getByRole("link", { name: "Show all" }).click();
  await expect(page.getByRole("heading", { name: "No change has landed yet" })).toBeVisible();
  await page.getByRole("link", { name: "fixes#1" }).click();
  await expect(files).toHaveText(["printer.txt"]);

  project.write("go", "");
  await expect(chip).toHaveText("Complete");
  await page.getByRole("link", { name: "Show all" }).click();
  await expect(files).toHaveText(["linker.txt", "parser.txt", "printer.txt"]);
  await page.getByLabel("Filter files").fill("pars");
  await expect(files).toHaveText(["parser.txt"]);

  await page.getByRole("link", { name: "Overview" }).click();
  await expect(state(page, "fixes")).toContainText("own checkout");
  await open(page, "fixes");
  await page.getByRole("tab", { name: "Definition" }).click();
  await expect(panel).toContainText("checkoutownprotecttests/**");
  await timeline.getByRole("link", { name: "fix linker" }).click();
  await expect(files).toHaveText(["linker.txt"]);
  await press(page, "Fill the window with the changes");
  await expect(page.locator(".review")).toHaveCSS("width", "1440px");
  await page.keyboard.press("Escape");
  await expect(page.locator(".review")).not.toHaveCSS("width", "1440px");

  await page.getByRole("link", { name: "Time and cost" }).click();
  await page.getByLabel("Order").selectOption("Dearest first");
  await expect(page.getByRole("table", { name: "By state" }).getByRole("row").nth(1)).toHaveText(/^fixes\.fix100%3.*\$0\.75$/);
  await expect(page.getByRole("group", { name: "Items" }).locator(".cost")).toHaveText(["$0.25", "$0.25", "$0.25"]);
});

test("two branches show side by side, and a fork's work is applied", async ({ page, project }) => {
  const { dialog } = partsOf(page);
  project.makeRepository({ "answer.txt": "The answer is unknown\n" });
  const run = project.run("change", "--no-wait", "--checkout", "own", "command=echo The answer is quick > answer.txt");
  project.cli("fork", run, "careful", "--state", "implement", "command=echo The answer is careful > answer.txt", "model=slow");
  project.cli("resume", run, "--branch", "careful", "--no-wait");
  await awaitStatus(project, run, (status) => status.state === "stopped");
  await page.goto(`${await project.view(run)}?branch=careful&view=changes`);
  await page.getByLabel("Compare with").selectOption("Beside main");
  await expect(page.locator(".diff-pair mark")).toHaveText(["quick", "careful"]);
  await expect(page.getByRole("region", { name: "Branch main" })).toContainText("modelquick");
  await expect(page.getByRole("region", { name: "Branch careful" })).toContainText("modelslow");

  await press(page, "Apply…");
  await press(dialog, "Apply");
  await expect(page.locator(".toast")).toContainText("Changed 1 file.");
  expect(project.read("answer.txt")).toBe("The answer is careful\n");
});

test("of a diff of 500 files only those near the screen are fetched", async ({ page, project }) => {
  project.makeRepository();
  const command = "mkdir src; seq 50000 | split -l 100 -a 3 - src/file-";
  await page.goto(`${await project.view(project.run("change", "--no-wait", `command=${command}`))}?view=changes`);
  await expect(page.locator(".review-bar")).toContainText("500 files+50,000");
  await expect(page.locator("ins").first()).toBeVisible();
  await page.getByRole("navigation", { name: "Changed files" }).getByRole("button").last().click();
  await expect(page.locator(".changed-file").last().getByText("49901", { exact: true })).toBeInViewport();
  expect(await page.locator("ins").count()).toBeLessThan(1000);
});

test("a diff's lines still come after the server has forgotten its list @chromium", async ({ page, project }) => {
  project.makeRepository({ "lib.rs": SOURCE });
  const run = project.run("change", "--no-wait", "command=echo more >> lib.rs");
  const url = await project.view(run);
  await page.goto(`${url}?view=changes`);
  await expect(page.locator("ins")).toContainText("more");

  // The same page goes on with a server that has listed nothing.
  const other = new URL(await project.view());
  await page.route("**/api/**", async (route) => {
    const { pathname, search } = new URL(route.request().url());
    const answer = await fetch(new URL(`${pathname.slice(pathname.indexOf("api/"))}${search}`, other));
    await route.fulfill({ status: answer.status, contentType: "application/json", body: await answer.text() });
  });
  await press(page, "Show the whole of lib.rs");
  await expect(page.getByText("// Line 1", { exact: true })).toBeVisible();
  await page.unrouteAll({ behavior: "wait" });
});

test("a phone shows a diff in one column, and no icon lacks its colour @chromium", async ({ page, project }) => {
  await page.setViewportSize({ width: 390, height: 700 });
  project.makeRepository({ "answer.txt": "unknown\n" });
  await page.addInitScript(() => localStorage.setItem("split diffs", "true"));
  const home = await project.view();
  await page.goto(`${home}#/runs/${project.run("change", "--no-wait", "command=echo known > answer.txt")}?view=changes`);
  await expect(page.locator("ins")).toContainText("known");
  await expect(page.locator(".diff-pair")).toHaveCount(0);

  await page.goto(`${home}#/runs/${project.run("land", "--no-wait")}`);
  await expect(state(page, "ci").locator(".tile")).not.toHaveCSS("fill", "rgb(0, 0, 0)");
});
