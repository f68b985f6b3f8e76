// A project directory with runs of its own, and `hyperchart view` on it.

import { spawn, spawnSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import fs from "node:fs";
import path from "node:path";
import readline from "node:readline";

export const TARGET = path.resolve(import.meta.dirname, "../../..", process.env.CARGO_TARGET_DIR ?? "target");

/** The fixture is each of these programs under its name. */
const PROGRAMS = (
  "hyperchart journey office long wide rollout configure triage siblings timed pages change spend backlog land contest critique spread"
).split(" ");

export class Project {
  /** @type {import("node:child_process").ChildProcess[]} */
  #servers = [];
  /** @type {import("node:child_process").ChildProcess[]} */
  #workers = [];
  /** In milliseconds. A test's own timeout cannot end a command that it waits for. */
  #patience;

  /** @param {string} [program] a `hyperchart` to use in place of the fixture and its charts */
  constructor(program) {
    this.#patience = program ? undefined : 120_000;
    // Beside the fixture, so that it can be linked.
    fs.mkdirSync(TARGET, { recursive: true });
    this.dir = fs.mkdtempSync(path.join(TARGET, "browser-project-"));
    /** @type {{ cwd: string, env: NodeJS.ProcessEnv }} */
    this.options = {
      cwd: this.dir,
      // Git must not take the project for a part of the repository that it is tested in.
      env: { PATH: process.env.PATH, HYPERCHART_HOME: path.join(this.dir, "home"), GIT_CEILING_DIRECTORIES: TARGET },
    };
    fs.mkdirSync(path.join(this.dir, ".hypercharts"));
    if (program) fs.symlinkSync(path.resolve(program), path.join(this.dir, "hyperchart"));
    else for (const name of PROGRAMS) fs.linkSync(path.join(TARGET, "debug/inspector-fixture"), path.join(this.dir, name));
  }

  /** Keeps its runs in the database that the suite has started. */
  usePostgres() {
    if (!process.env.TEST_DATABASE_URL) throw new Error("run this through .ci/suites/browser");
    // Each schema is a store of its own, so tests that run together do not meet.
    this.options.env.HYPERCHART_STORE = `${process.env.TEST_DATABASE_URL}?schema=test_${randomBytes(8).toString("hex")}`;
  }

  /**
   * Starts a worker that takes one item at a time.
   * @param {string} chart
   * @returns {number | undefined} its process id
   */
  startWorker(chart) {
    const worker = spawn(path.join(this.dir, chart), ["worker", "--slots", "1"], { ...this.options, stdio: "ignore" });
    this.#workers.push(worker);
    return worker.pid;
  }

  /**
   * @param {string} name
   * @param {string} content
   */
  write(name, content) {
    fs.mkdirSync(path.dirname(path.join(this.dir, name)), { recursive: true });
    fs.writeFileSync(path.join(this.dir, name), content);
  }

  /** @param {string} name */
  read(name) {
    return fs.readFileSync(path.join(this.dir, name), "utf8");
  }

  /** @param {string} name */
  has(name) {
    return fs.existsSync(path.join(this.dir, name));
  }

  /**
   * Makes it a git repository with these files.
   * @param {Record<string, string>} files
   */
  makeRepository(files = {}) {
    spawnSync("git", ["init", "--quiet"], this.options);
    this.write(".git/info/exclude", [...PROGRAMS, "home", "pi", "go", "*.sh"].map((name) => `/${name}\n`).join(""));
    for (const [name, content] of Object.entries(files)) this.write(name, content);
  }

  /**
   * Writes a chart whose one script runs `command` in a shell, and gives its path.
   * @param {string} command
   */
  scriptChart(command, name = "shell.json") {
    const action = { kind: "script", command: "sh", args: ["-c", command] };
    const work = { kind: "state", action, transitions: { DONE: { target: "done" } } };
    this.write(name, JSON.stringify({ id: "shell", initial: "work", states: { work, done: { kind: "final" } } }));
    return name;
  }

  /**
   * What `hyperchart` answers.
   * @param {string[]} args
   */
  cli(...args) {
    return JSON.parse(this.command("hyperchart", ...args));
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
      timeout: this.#patience,
      killSignal: "SIGKILL",
    }).stdout;
  }

  /**
   * @param {string} chart
   * @param {string[]} args
   * @returns {string} the run's id
   */
  run(chart, ...args) {
    const answer = chart.endsWith(".json") ? this.cli("run", chart, ...args) : JSON.parse(this.command(chart, "run", ...args));
    if (!answer.runId) throw new Error(`${chart} did not start: ${answer.error}`);
    return answer.runId;
  }

  /**
   * Starts a program that prints its URL.
   * @param {string} program
   * @param {string[]} args
   * @returns {Promise<string>} the URL
   */
  async serve(program, ...args) {
    const server = spawn(program, args, { ...this.options, stdio: ["ignore", "pipe", "ignore"] });
    this.#servers.push(server);
    return (await once(readline.createInterface(server.stdout), "line"))[0];
  }

  /** @param {string[]} args */
  view(...args) {
    return this.serve(path.join(this.dir, "hyperchart"), "view", "--no-open", ...args);
  }

  closeServers() {
    this.#servers.splice(0).forEach((server) => server.kill());
  }

  async remove() {
    this.closeServers();
    for (const { runId } of this.cli("list")) this.cli("stop", runId);
    await Promise.all(this.#workers.map((worker) => worker.kill() && once(worker, "exit")));
    fs.rmSync(this.dir, { recursive: true, maxRetries: 5 });
  }
}
