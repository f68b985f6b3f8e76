import { defineConfig } from "@playwright/test";
import path from "node:path";
import { TARGET } from "./project.js";

const CLIENTS = "**/clients.spec.js";

export default defineConfig({
  outputDir: path.join(TARGET, "browser-results"),
  // A test spends much of its time waiting for the page's next poll.
  workers: 2,
  reporter: "list",
  ...(process.env.HYPERCHART_ISOLATED ? { testMatch: CLIENTS } : { testIgnore: CLIENTS }),
  // Only a test that is failing waits this long.
  timeout: 240_000,
  expect: { timeout: Number(process.env.PATIENCE ?? 30_000) },
  use: {
    actionTimeout: Number(process.env.PATIENCE ?? 30_000),
    viewport: { width: 1440, height: 900 },
    screenshot: "only-on-failure",
  },
  projects: [
    {
      name: "chromium",
      use: { contextOptions: { reducedMotion: "reduce" }, launchOptions: { executablePath: process.env.CHROMIUM } },
    },
    {
      // The stock browser, over WebDriver BiDi.
      name: "firefox",
      grepInvert: /@chromium/,
      use: { browserName: "firefox", channel: "moz-firefox", launchOptions: { executablePath: process.env.FIREFOX } },
    },
  ],
});
