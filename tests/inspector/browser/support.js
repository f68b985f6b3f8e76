// Gives each test a project, and fails it if the page throws, breaks its policy or calls anyone else.

/** @import { Page } from "@playwright/test" */
import { test as plain, expect } from "@playwright/test";
import { Project } from "./project.js";

/** @type {import("@playwright/test").Fixtures<{ project: Project }, {}, { page: Page }>} */
const fixtures = {
  async project({ page }, use) {
    const project = new Project();
    /** @type {string[]} */
    const faults = [];
    page.on("pageerror", (error) => faults.push(error.stack ?? error.message));
    page.on(
      "console",
      (message) => /Content Security Policy|Trusted/.test(message.text()) && faults.push(message.text()),
    );
    page.on("request", (request) => {
      if (new URL(request.url()).hostname !== "127.0.0.1") faults.push(`a request for ${request.url()}`);
      if (request.headers().referer) faults.push(`a referrer on ${request.url()}`);
    });
    await use(project);
    project.remove();
    expect(faults).toEqual([]);
  },
};

export const test = plain.extend(fixtures);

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
 * @param {Page} page
 * @param {string} name
 */
export function press(page, name) {
  return page.getByRole("button", { name, exact: true }).click();
}
