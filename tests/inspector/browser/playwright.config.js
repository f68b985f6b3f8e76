import { defineConfig } from "@playwright/test";
import path from "node:path";
import { TARGET } from "./project.js";

export default defineConfig({
  outputDir: path.join(TARGET, "browser-results"),
  workers: 1,
  reporter: "list",
  // Only a test that is failing waits this long.
  timeout: 240_000,
  expect: { timeout: 30_000 },
  use: {
    actionTimeout: 30_000,
    viewport: { width: 1440, height: 900 },
    contextOptions: { reducedMotion: "reduce" },
    screenshot: "only-on-failure",
    launchOptions: { executablePath: process.env.CHROMIUM },
  },
});
