// Talks to the server. Paths are relative, so each one carries the token.
//
// The page polls and holds no connection open, since a browser allows only six to one server for all its windows.

/** @import { Refusal } from "../api.js" */
import { parse, stringify } from "./json.js";
import { useLayoutEffect, useRef, useState } from "./ui.js";

/** @typedef {Record<string, string | number | boolean | undefined>} Query */

const UNREACHABLE = "The inspector is not answering. If it was closed, run hyperchart view again.";
/** In milliseconds: how long a reading may take, and the longest wait before one is tried again. */
const PATIENCE = 30_000;
const LONGEST_PAUSE = 3000;
const SENDINGS = 3;

export class RequestError extends Error {
  /**
   * @param {number} status 0 if no answer came
   * @param {Refusal} refusal
   */
  constructor(status, refusal) {
    super(refusal.error);
    this.status = status;
    this.refusal = refusal;
  }
}

/** @param {Query} query */
export function queryText(query) {
  const given = Object.entries(query).filter(([, value]) => value !== undefined && value !== "");
  return given.length > 0 ? `?${new URLSearchParams(given.map(([name, value]) => [name, `${value}`]))}` : "";
}

/**
 * @param {string} path
 * @param {Query} query
 */
export function url(path, query = {}) {
  return `api/${path}${queryText(query)}`;
}

/**
 * @param {string} address
 * @param {RequestInit} options
 */
async function request(address, options) {
  const unreachable = () => Promise.reject(new RequestError(0, { error: UNREACHABLE }));
  const response = await fetch(address, options).catch(unreachable);
  const text = await response.text().catch(unreachable);
  const isJson = response.headers.get("content-type") === "application/json";
  if (!response.ok) throw new RequestError(response.status, isJson ? parse(text) : { error: text });
  if (response.status === 204) return undefined;
  return isJson ? parse(text) : text;
}

/**
 * @param {string} address
 * @param {AbortSignal[]} signals
 */
export function get(address, ...signals) {
  return request(address, { signal: AbortSignal.any([...signals, AbortSignal.timeout(PATIENCE)]) });
}

export function newRequestName() {
  return crypto.getRandomValues(new Uint32Array(4)).join("-");
}

/**
 * Asks for an action, and asks again if no answer comes. The server does it once for each `name`.
 * @param {string} path
 * @param {object} body
 */
export async function post(path, body, name = newRequestName()) {
  const options = { method: "POST", headers: { "content-type": "application/json" }, body: stringify(body) };
  for (let sent = 1; ; sent++) {
    try {
      return await request(url(path, { request: name }), options);
    } catch (error) {
      if (sent === SENDINGS || !(error instanceof RequestError) || error.status !== 0) throw error;
      await new Promise((resolve) => setTimeout(resolve, 300 * sent));
    }
  }
}

/**
 * Runs `read` now and whenever `revision` changes, one reading at a time, and gives its last error.
 *
 * It is run again after as many milliseconds as it gives, and after a failure that may pass. Another `subject` abandons
 * the reading that is under way.
 * @param {string | undefined} subject nothing is read without one
 * @param {unknown} revision
 * @param {(signal: AbortSignal) => Promise<number | void>} read
 * @param {boolean} insists whether a refusal is tried again too
 */
export function useReading(subject, revision, read, insists = false) {
  const latest = useRef(read);
  latest.current = read;
  const wake = useRef(() => {});
  const [failure, setFailure] = useState(/** @type {{ subject: string, error: RequestError } | undefined} */ (undefined));

  useLayoutEffect(() => {
    wake.current = () => {};
    if (subject === undefined) return undefined;
    const abandoned = new AbortController();
    /** @type {ReturnType<typeof setTimeout> | undefined} */
    let timer;
    let isReading = false;
    let isWanted = false;
    let failures = 0;

    const attempt = async () => {
      try {
        const pause = await latest.current(abandoned.signal);
        failures = 0;
        setFailure(undefined);
        return pause;
      } catch (error) {
        if (!(error instanceof RequestError)) throw error;
        if (!abandoned.signal.aborted) setFailure({ subject, error });
        const mayPass = insists || error.status === 0 || error.status >= 500;
        return mayPass ? Math.min(LONGEST_PAUSE, 200 * 2 ** failures++) : undefined;
      }
    };
    const run = async () => {
      isWanted = isReading;
      if (isReading) return;
      clearTimeout(timer);
      isReading = true;
      const pause = await attempt();
      isReading = false;
      if (abandoned.signal.aborted) return;
      if (isWanted) run();
      else if (typeof pause === "number") timer = setTimeout(run, pause);
    };

    wake.current = run;
    // A hidden window's timers are slowed down, so it may be behind.
    const catchUp = () => !document.hidden && timer !== undefined && run();
    document.addEventListener("visibilitychange", catchUp, { signal: abandoned.signal });
    return () => {
      abandoned.abort();
      clearTimeout(timer);
    };
  }, [subject]);
  useLayoutEffect(() => void wake.current(), [subject, revision]);

  return failure?.subject === subject ? failure?.error : undefined;
}

/**
 * What is at `address`, fetched again whenever `revision` changes.
 * @param {string | undefined} address
 * @param {unknown} [revision]
 * @param {{ every?: number, keeps?: boolean, whenMissing?: () => Promise<unknown> }} options
 *   `every` also fetches it again after so many milliseconds.
 *   `keeps` goes on giving what was at the last address until the new one has answered.
 *   `whenMissing` is done if nothing is there, which is then asked for once more.
 * @returns {{ data: any, error: RequestError | undefined }}
 */
export function useFetch(address, revision, { every, keeps = false, whenMissing } = {}) {
  const [found, setFound] = useState({ address, data: undefined });
  const read = async (/** @type {AbortSignal} */ signal) => {
    const began = performance.now();
    const fetchIt = () => get(address ?? "", signal);
    const data = await fetchIt().catch((error) => (error.status === 404 && whenMissing ? whenMissing().then(fetchIt) : Promise.reject(error)));
    if (!signal.aborted) setFound({ address, data });
    return every && Math.max(every, 3 * (performance.now() - began));
  };
  const error = useReading(address, [revision, every].join(), read, every !== undefined);
  return { data: found.address === address || (keeps && !error) ? found.data : undefined, error };
}
