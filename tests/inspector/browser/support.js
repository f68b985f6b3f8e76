// Gives each test a project, and fails it if the page throws, breaks its policy or calls anyone else.

/** @import { Locator, Page } from "@playwright/test" */
import { test as plain, expect } from "@playwright/test";
import path from "node:path";
import { Project } from "./project.js";

const PAGE_SOURCE = path.resolve(import.meta.dirname, "../../../hyperchart-cli/src/inspector/page");

/**
 * Runs in the page. `window.lose(pattern, how, times)` has the next requests that match fail as if the network had:
 * before they are sent, or after the server has acted on them.
 */
function addLosses() {
  const realFetch = fetch;
  /** @type {{ pattern: string, how: string, times: number }[]} */
  const losses = [];
  Object.assign(window, {
    losses,
    /** @type {typeof fetch} */
    fetch: async (address, options) => {
      const loss = losses.find(({ pattern, times }) => times > 0 && `${address}`.includes(pattern));
      if (!loss) return realFetch(address, options);
      loss.times--;
      if (loss.how === "answer") await realFetch(address, options);
      throw new TypeError("lost");
    },
  });
}

/** @import { Fixtures, PlaywrightTestArgs, PlaywrightWorkerArgs, PlaywrightWorkerOptions } from "@playwright/test" */
/** @type {Fixtures<{ project: Project }, {}, PlaywrightTestArgs, PlaywrightWorkerArgs & PlaywrightWorkerOptions>} */
const fixtures = {
  // Playwright has every context emulate a colour scheme, with a command that Firefox ESR lacks, and has no option
  // to leave that out.
  async browser({ browser, browserName }, use) {
    if (browserName === "firefox") {
      const session = /** @type {any} */ (browser)._connection.toImpl(browser)._browserSession;
      const send = session.send.bind(session);
      session.send = async (/** @type {string} */ command, /** @type {object} */ parameters) =>
        command === "emulation.setMediaFeaturesOverride" ? {} : send(command, parameters);
    }
    await use(browser);
  },

  async project({ page }, use) {
    const project = new Project();
    /** @type {string[]} */
    const faults = [];
    page.on("pageerror", (error) => faults.push(`${error.message}\n${error.stack}`));
    page.on("console", (message) => /Content.Security.Policy|Trusted/.test(message.text()) && faults.push(message.text()));
    page.on("request", (request) => {
      if (new URL(request.url()).hostname !== "127.0.0.1") faults.push(`a request for ${request.url()}`);
      if (request.headers().referer) faults.push(`a referrer on ${request.url()}`);
    });
    await page.addInitScript(addLosses);
    // For work on the page: its files come from the source, so that nothing need be compiled.
    if (process.env.PAGE_FROM_SOURCE) {
      await page.context().route(/\/[0-9a-f]{32}\/(?!api\/).*\.(js|css)$/, (route) =>
        route.fulfill({ path: path.join(PAGE_SOURCE, ...new URL(route.request().url()).pathname.split("/").slice(2)) }),
      );
    }
    await use(project);
    await project.remove();
    expect(faults).toEqual([]);
  },
};

export const test = plain.extend(fixtures);

/**
 * Has the page lose its next requests whose addresses hold `pattern`, or only their answers.
 * @param {Page} page
 * @param {string} pattern
 * @param {"request" | "answer"} how
 * @returns {Promise<() => Promise<void>>} waits until they have been lost
 */
export async function lose(page, pattern, how = "request", times = 1) {
  const index = await page.evaluate((loss) => /** @type {any} */ (window).losses.push(loss) - 1, { pattern, how, times });
  const left = () => page.evaluate((at) => /** @type {any} */ (window).losses[at].times, index);
  return () => expect.poll(left).toBe(0);
}

/**
 * @param {Page} page
 * @param {string} path
 */
export function state(page, path) {
  return page.locator(`.graph [data-path="${path}"]`);
}

/**
 * Clicks a state on its name, since the middle of a container is its children.
 * @param {Page} page
 * @param {string} path
 */
export function open(page, path) {
  return state(page, path).locator(".name").click();
}

/**
 * @param {Page | Locator} within
 * @param {string} name
 */
export function button(within, name) {
  return within.getByRole("button", { name, exact: true });
}

/**
 * Brings the mouse to a button from elsewhere, since the page ignores a click on what has come under a resting mouse.
 * @param {Page | Locator} within
 * @param {string} name
 */
export async function press(within, name) {
  const target = button(within, name);
  await target.page().mouse.move(0, 0);
  await target.click();
}

/**
 * The parts of a run's page.
 * @param {Page} page
 */
export function partsOf(page) {
  return {
    chip: page.locator(".masthead .chip"),
    controls: page.locator(".controls"),
    panel: page.locator(".panel"),
    timeline: page.getByRole("group", { name: "Timeline" }),
    dialog: page.getByRole("dialog"),
  };
}

/**
 * Waits until `hyperchart status` says something of a run, and gives all that it says.
 * @param {Project} project
 * @param {string} run
 * @param {(status: any) => unknown} holds
 */
export async function awaitStatus(project, run, holds) {
  await expect.poll(() => Boolean(holds(project.cli("status", run))), { intervals: [50] }).toBe(true);
  return project.cli("status", run);
}
