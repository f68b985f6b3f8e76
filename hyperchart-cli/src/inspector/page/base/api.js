// Talks to the server. Paths are relative, so each one carries the token.

/** @import { Query } from "../types.js" */
import { parse, stringify } from "./json.js";

const UNREACHABLE = "The inspector is not answering. If it was closed, run hyperchart view again.";

/** Browsers allow few connections to a server, so a hidden tab only looks in this often. */
const HIDDEN_PAUSE = 5000;

/** @param {Query} query */
export function queryText(query) {
  const given = Object.entries(query).flatMap(([name, value]) => (value === undefined ? [] : [[name, `${value}`]]));
  return given.length > 0 ? `?${new URLSearchParams(given)}` : "";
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
 * @param {unknown} [body] makes it a POST
 */
export async function call(address, body) {
  const post = { method: "POST", headers: { "content-type": "application/json" }, body: stringify(body) };
  const response = await fetch(address, body === undefined ? {} : post).catch(() => {
    throw new Error(UNREACHABLE);
  });
  const text = await response.text();
  if (response.ok) return parse(text);
  throw new Error(response.headers.get("content-type") === "application/json" ? parse(text).error : text);
}

/**
 * Listens to a stream of events until the function that it gives is called.
 * @param {string} address
 * @param {(value: any) => void} onValue
 * @param {(problem: string) => void} onFault
 */
export function listen(address, onValue, onFault) {
  /** @type {EventSource | undefined} */
  let source;
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  let timer;
  const hangUp = () => {
    source?.close();
    clearTimeout(timer);
  };
  const restIfHidden = () => {
    if (!document.hidden) return;
    hangUp();
    timer = setTimeout(connect, HIDDEN_PAUSE);
  };
  const connect = () => {
    hangUp();
    source = new EventSource(address);
    source.addEventListener("message", (event) => (restIfHidden(), onValue(parse(event.data))));
    source.addEventListener("fault", (event) => (restIfHidden(), onFault(parse(event.data).error)));
    source.addEventListener("error", () => onFault(UNREACHABLE));
  };
  document.addEventListener("visibilitychange", connect);
  connect();
  return () => {
    document.removeEventListener("visibilitychange", connect);
    hangUp();
  };
}

/**
 * Runs `work` when asked, one at a time. Asking while it runs has it run once more.
 * @param {() => Promise<unknown>} work
 * @param {(problem: string) => void} onFault
 */
export function coalesced(work, onFault) {
  let [isRunning, isWanted] = [false, false];
  return async () => {
    isWanted = true;
    if (isRunning) return;
    for (isRunning = true; isWanted;) {
      isWanted = false;
      await work().catch((error) => onFault(error.message));
    }
    isRunning = false;
  };
}
