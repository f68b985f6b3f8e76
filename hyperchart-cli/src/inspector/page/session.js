// What the parts of a run's page share: the latest snapshot, its chart, and the way to ask for more.

/** @import { Chart, Query, Snapshot } from "./types.js" */
import { call, url } from "./base/api.js";
import { template } from "./base/route.js";
import { toast } from "./base/widgets.js";

export class Session {
  /**
   * @param {string} key
   * @param {Snapshot} run
   * @param {Chart} chart
   */
  constructor(key, run, chart) {
    this.path = `runs/${encodeURIComponent(key)}`;
    this.run = run;
    this.chart = chart;
  }

  /** Whether the snapshot is of an earlier record. */
  get isPast() {
    return this.run.at !== this.run.head;
  }

  /** The record that is being looked at, unless it is the head. */
  get at() {
    return this.isPast ? this.run.at : undefined;
  }

  /** Whether the run's clock is going. */
  get isLive() {
    return !this.run.outcome && !this.isPast && (this.run.state !== "stopped" || this.run.gateCount > 0);
  }

  /** Differs whenever a list of the run may. */
  get revision() {
    return [this.run.logLines, this.run.at, this.run.state].join();
  }

  /**
   * @param {string} part
   * @param {Query} query
   */
  url(part, query) {
    return url(`${this.path}/${part}`, { branch: this.run.branch, ...query });
  }

  /**
   * @param {string} part
   * @param {Query} query
   */
  get(part, query = {}) {
    return call(this.url(part, query));
  }

  /**
   * @param {string} action
   * @param {object} fields
   */
  async act(action, fields = {}) {
    const body = action === "stop" ? {} : { branch: this.run.branch, ...fields };
    const answer = await call(url(`${this.path}/${action}`), body);
    for (const note of answer.notes ?? []) toast(note, "failed");
    return answer;
  }

  /**
   * The chart's state at an instance or template path.
   * @param {string} path
   */
  state(path) {
    const bare = template(path);
    return this.chart.states.find((state) => state.path === bare);
  }

  /** @param {number} id */
  live(id) {
    return this.run.states.find((state) => state.id === id);
  }
}
