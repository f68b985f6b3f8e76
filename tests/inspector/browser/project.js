// A project directory with runs of its own, and `hyperchart view` on it.

import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import path from "node:path";
import readline from "node:readline";

export const TARGET = path.resolve(import.meta.dirname, "../../..", process.env.CARGO_TARGET_DIR ?? "target");

export class Project {
  /** @type {import("node:child_process").ChildProcess[]} */
  #views = [];

  /** @param {string} profile the build whose fixture is used */
  constructor(profile = "debug") {
    // Beside the fixture, so that it can be linked.
    this.dir = fs.mkdtempSync(path.join(TARGET, "browser-project-"));
    this.options = { cwd: this.dir, env: { PATH: process.env.PATH, HYPERCHART_HOME: path.join(this.dir, "home") } };
    fs.mkdirSync(path.join(this.dir, ".hypercharts"));
    for (const name of ["hyperchart", "journey", "office", "long", "wide", "rollout"]) {
      fs.linkSync(path.join(TARGET, profile, "inspector-fixture"), path.join(this.dir, name));
    }
  }

  /**
   * @param {string} name
   * @param {string} content
   */
  write(name, content) {
    fs.writeFileSync(path.join(this.dir, name), content);
  }

  /**
   * Gives the JSON that a command prints, as text.
   * @param {string} program
   * @param {string[]} args
   */
  command(program, ...args) {
    return spawnSync(path.join(this.dir, program), [...args, "--json"], {
      ...this.options,
      encoding: "utf8",
      maxBuffer: Infinity,
    }).stdout;
  }

  /**
   * @param {string} chart
   * @param {string[]} args
   * @returns {string} the run's id
   */
  run(chart, ...args) {
    return JSON.parse(this.command(chart, "run", ...args)).runId;
  }

  /**
   * @param {string[]} args
   * @returns {Promise<string>} the URL
   */
  async view(...args) {
    const view = spawn(path.join(this.dir, "hyperchart"), ["view", "--no-open", ...args], {
      ...this.options,
      stdio: ["ignore", "pipe", "ignore"],
    });
    this.#views.push(view);
    return (await once(readline.createInterface(view.stdout), "line"))[0];
  }

  closeViews() {
    this.#views.splice(0).forEach((view) => view.kill());
  }

  remove() {
    this.closeViews();
    for (const { runId } of JSON.parse(this.command("hyperchart", "list"))) this.command("hyperchart", "stop", runId);
    fs.rmSync(this.dir, { recursive: true, maxRetries: 5 });
  }
}
