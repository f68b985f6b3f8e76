// What the parts of a run's page share: the latest snapshot, its chart, and the way to ask for more.

/** @import { Drawing, RunSnapshot } from "../api.js" */
/** @import { Query } from "../base/api.js" */
/** @import { Children } from "../base/ui.js" */
import { post, url } from "../base/api.js";
import { template } from "../base/route.js";
import { createContext, useContext } from "../base/ui.js";

export class Session {
  /**
   * @param {string} path of the run in the API
   * @param {RunSnapshot} run
   * @param {Drawing} chart
   * @param {{ refresh(): void, showDialog(dialog: Children): void }} page
   */
  constructor(path, run, chart, page) {
    this.path = path;
    this.run = run;
    this.chart = chart;
    this.page = page;
  }

  /** Whether the snapshot is of an earlier record. */
  get isPast() {
    return this.run.at !== this.run.head;
  }

  /** The record that is being looked at, unless it is the head. */
  get at() {
    return this.isPast ? this.run.at : undefined;
  }

  /** Whether a runner or the workers have the run, so that it must be stopped before its history can change. */
  get isTaken() {
    return this.run.locked || this.run.state === "waiting";
  }

  /** Differs whenever a list of the run may. */
  get revision() {
    const { logLines, at, state, needsAnswer, stopCause } = this.run;
    return [logLines, at, state, needsAnswer, stopCause].join();
  }

  /**
   * Whether the length of a visit grows as the person watches.
   * @param {{ status: string }} visit
   */
  isGoing({ status }) {
    return !this.isPast && (status === "running" || status === "asking");
  }

  /**
   * Names a visit among all runs and branches, for what is being written to it.
   * @param {number} visit
   */
  nameOf(visit) {
    return `${this.path} ${this.run.branch} ${visit}`;
  }

  /**
   * Every request names its branch, since another may have been driven last by the time that it arrives.
   * @param {string} part
   * @param {Query} query
   */
  url(part, query = {}) {
    return url(`${this.path}/${part}`, { branch: this.run.branch, ...query });
  }

  /**
   * @param {string} action
   * @param {object} fields
   * @param {string} [request] names it, so that it is done once however often it is sent
   */
  async act(action, fields = {}, request) {
    const body = action === "stop" ? {} : { branch: this.run.branch, ...fields };
    try {
      return await post(`${this.path}/${action}`, body, request);
    } finally {
      this.page.refresh();
    }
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
  progress(id) {
    return this.run.states.find((state) => state.id === id);
  }
}

export const SessionContext = createContext(/** @type {Session | undefined} */ (undefined));

export function useSession() {
  return /** @type {Session} */ (useContext(SessionContext));
}
