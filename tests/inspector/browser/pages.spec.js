// The list of runs, a chart with no run, long lists, and the page in other hands and sizes.

import { expect } from "@playwright/test";
import { once } from "node:events";
import http from "node:http";
import { open, press, state, test } from "./support.js";

test("the list is live, and a run can be answered with the keyboard alone", async ({ page, project }) => {
  await page.goto(await project.view());
  await expect(page.getByRole("heading", { name: "No runs yet" })).toBeVisible();
  project.run("office", "--detach");
  project.run("long", "steps=1");
  await expect(page.locator(".run-row .chip")).toHaveText(["Needs you", "Complete"]);

  await page.locator(".run-row").first().press("Enter");
  await expect(state(page, "@clerk")).toContainText("1 in hand · 2 messages in the mailbox");
  await page.getByRole("region", { name: "Chart" }).focus();
  await page.keyboard.press("Tab");
  await page.keyboard.press("Enter");
  await expect(page).toHaveURL(/state=rehearse$/);
  await state(page, "@clerk").press("Enter");
  await expect(page.locator(".panel .card .grow").filter({ visible: true })).toHaveText([
    '"Lease"',
    '"Invoice"',
    '"Contract"',
  ]);
  await page.getByRole("tab", { name: "Mailbox" }).press("ArrowLeft");
  await expect(page.getByRole("heading", { name: "Messages" })).toBeVisible();
  await page.keyboard.press("Escape");
  await page.getByRole("button", { name: "Answer SIGNED" }).press("Enter");
  await expect(page.locator(".question").last()).toHaveText("Sign Invoice at the front desk?");

  project.closeServers();
  await expect(page.locator(".trouble")).toContainText("not answering");
});

test("a narrow window has the question on its first screen, in either theme @chromium", async ({ page, project }) => {
  await page.setViewportSize({ width: 390, height: 700 });
  await page.emulateMedia({ colorScheme: "dark" });
  await page.goto(await project.view(project.run("office", "--no-wait")));
  await expect(page.getByRole("button", { name: "Answer SIGNED" })).toBeInViewport({ ratio: 1 });
  expect(await page.locator("html, .workspace").evaluateAll((boxes) => boxes.map((box) => box.scrollWidth))).toEqual([
    390, 390,
  ]);
  await expect(page.locator(".masthead")).toHaveCSS("background-color", "rgb(21, 24, 31)");
  await press(page, "Switch theme");
  await page.reload();
  await expect(page.locator(".masthead")).toHaveCSS("background-color", "rgb(255, 255, 255)");
});

test("a long question has its choices in sight, and a form for values of every shape", async ({ page, project }) => {
  const run = project.run("rollout", "--detach", `notes=${"A line.\n".repeat(200)}The end.`);
  await page.goto(await project.view(run));
  await expect(page.locator(".callout h2")).toContainText("billing");
  await expect(page.getByRole("radiogroup")).toBeInViewport({ ratio: 1 });
  await page.getByRole("radio", { name: "SHIP" }).check();
  const field = (/** @type {string} */ name) => page.getByLabel(name, { exact: true });
  await expect(field("Window")).toBeInViewport();
  await expect(page.locator(".answer")).toContainText("Open until");

  await field("Window").selectOption("At");
  await page.getByLabel("Hour").fill("9");
  await field("Channel").selectOption("Mail");
  await page.getByLabel("To", { exact: true }).fill("ops");
  for (const value of ["1", "2"]) {
    await press(page, "Add");
    await page.getByLabel("Key").last().fill("__proto__");
    await page.getByLabel("Value").last().fill(value);
  }
  await page.getByLabel("Part 1").fill("3");
  await page.getByLabel("Part 2").fill("beta");
  await press(page, "Answer SHIP");
  await expect(page.locator(".answer .problem")).toContainText("given twice");
  await page.getByLabel("Key").last().fill("tier");
  await press(page, "Answer SHIP");
  await expect(page.locator(".masthead .chip")).toHaveText("Complete");
  expect(project.command("hyperchart", "log", run)).toContain(
    '{"window":{"At":{"hour":9}},"channel":{"via":"Mail","to":"ops"},"labels":{"__proto__":1,"tier":2},"version":[3,"beta"]}',
  );
});

test("any of many questions can be answered, and a double click answers only one", async ({ page, project }) => {
  const services = Array.from({ length: 60 }, (_, number) => `service-${number}`);
  await page.goto(await project.view(project.run("rollout", "--detach", `services=${JSON.stringify(services)}`)));
  await expect(state(page, "each")).toContainText("60 asking");
  const { x = 0, y = 0 } = (await page.getByRole("button", { name: "Answer HOLD" }).first().boundingBox()) ?? {};
  await page.mouse.click(x + 9, y + 9);
  await expect(page.locator(".receipt")).toHaveCount(1);
  await page.mouse.down({ clickCount: 2 });
  await page.mouse.up({ clickCount: 2 });

  await page.getByRole("group", { name: "Timeline" }).getByText("service-59").click();
  await expect(page.locator(".chosen .question")).toContainText("service-59");
  await press(page, "Answer HOLD");
  await expect(page.locator(".chosen .happening")).toContainText("HOLD");
  await expect(state(page, "each")).toContainText("2 done 58 asking");
});

test("a chart with no run shows its arguments, agents and contracts", async ({ page, project }) => {
  await page.goto(await project.view("./journey"));
  await expect(page.locator(".section", { hasText: "Arguments" }).locator("dt")).toHaveText(["note", "serial"]);
  await expect(page.locator(".section", { hasText: "Agents" })).toContainText("default agent");
  await open(page, "draft");
  await expect(page.locator(".lede")).toContainText("<img src=x");
  await expect(page.locator(".hole")).toHaveText(["{serial}", "{note}", "{notes}"]);
  await open(page, "review");
  await expect(page.locator(".section", { hasText: "Reply" })).toContainText("Team | Everyone");
});

test("a wide map and a long timeline hold only the rows in sight", async ({ page, project }) => {
  const url = await project.view(project.run("wide", "items=3000"));
  await page.goto(`${url}?state=each`);
  await expect(state(page, "each")).toContainText("3,000 done");
  const items = page.getByRole("group", { name: "Items" });
  await expect(items.getByText("Chapter 0", { exact: true })).toBeVisible();
  await items.evaluate((list) => list.scrollTo(0, list.scrollHeight));
  await expect(items.getByText("Chapter 2999")).toBeInViewport();
  await expect(page.getByRole("group", { name: "Timeline" }).getByText("Chapter 2999")).toBeInViewport();
  expect(await page.locator(".row").count()).toBeLessThan(80);
  await page.getByLabel("Find an item").fill("chapter 1234");
  await expect(items.getByRole("link")).toHaveCount(1);
});

test("no token, another host name and another origin are all refused", async ({ page, browser, project }) => {
  const run = project.run("office", "--no-wait");
  const url = new URL(await project.view());
  expect((await page.goto(url.origin))?.status()).toBe(403);
  expect((await page.goto(`${url.origin}/api/runs`))?.status()).toBe(403);
  expect((await page.request.get(url.href, { headers: { host: "other.example" } })).status()).toBe(403);

  const site = http
    .createServer((_, response) => response.setHeader("content-type", "text/html").end("Another site"))
    .listen(0, "127.0.0.1");
  await once(site, "listening");
  const origin = `http://127.0.0.1:${/** @type {import("node:net").AddressInfo} */ (site.address()).port}`;
  const other = await browser.newPage();
  await other.goto(origin);
  const answer = (/** @type {string} */ inspector) =>
    other.evaluate(
      (address) =>
        fetch(address, { method: "POST", body: '{"event":"SIGNED","resume":false}' }).then(
          ({ status }) => status,
          () => "blocked",
        ),
      `${inspector}api/runs/${run}/respond`,
    );
  expect(await answer(url.href)).toBe("blocked");
  expect(project.command("hyperchart", "status", run)).toContain("Sign Lease");

  const welcoming = await project.view("--allow-origin", origin);
  expect(await answer(welcoming)).toBe(200);
  await other.evaluate(
    (src) => document.body.append(Object.assign(document.createElement("iframe"), { src })),
    welcoming,
  );
  await expect(other.frameLocator("iframe").locator(".run-row")).toHaveCount(1);
  await other.close();
  site.close();
});
