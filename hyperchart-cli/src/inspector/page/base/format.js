// Amounts, times and names in words.

/** @import { Usage } from "../types.js" */
import { h } from "./dom.js";

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });
const grouped = new Intl.NumberFormat("en");
const timeOfDay = new Intl.DateTimeFormat(undefined, { timeStyle: "medium", hourCycle: "h23" });
const dateAndTime = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium", hourCycle: "h23" });

export const number = grouped.format;
export const clock = timeOfDay.format;
export const date = dateAndTime.format;

/**
 * @param {number} amount
 * @param {string} noun
 */
export function count(amount, noun) {
  return `${number(amount)} ${noun}${amount === 1 ? "" : "s"}`;
}

/** @param {number} millis */
export function duration(millis) {
  const seconds = Math.floor(millis / 1000);
  if (millis < 1000) return `${Math.max(0, Math.round(millis))} ms`;
  if (seconds < 60) return `${seconds < 10 ? Math.floor(millis / 100) / 10 : seconds} s`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)} min ${seconds % 60} s`;
  if (seconds < 86400) return `${Math.floor(seconds / 3600)} h ${Math.floor(seconds / 60) % 60} min`;
  return `${Math.floor(seconds / 86400)} d ${Math.floor(seconds / 3600) % 24} h`;
}

/** @param {number} bytes */
export function size(bytes) {
  return bytes < 1000
    ? `${bytes} B`
    : bytes < 1e6
      ? `${(bytes / 1000).toFixed(1)} kB`
      : `${(bytes / 1e6).toFixed(1)} MB`;
}

/** @param {number} dollars */
export function money(dollars) {
  return `$${dollars.toFixed(dollars < 0.1 ? 4 : 2)}`;
}

/**
 * Tokens and cost, or nothing if none were spent.
 * @param {Usage | undefined} usage
 */
export function spending(usage) {
  const sent = usage ? Number(usage.inputTokens) + Number(usage.cacheTokens) : 0;
  if (!usage || sent + Number(usage.outputTokens) + usage.costUsd === 0) return [];
  const unpriced = usage.unpricedCalls > 0 ? ` + ${count(usage.unpricedCalls, "unpriced call")}` : "";
  return [
    `${compact.format(sent)} tokens in, ${compact.format(usage.outputTokens)} out`,
    money(usage.costUsd) + unpriced,
  ];
}

/**
 * A path with its item keys as they were written.
 * @param {string} path
 * @param {number} most the length of the longest key, so that the state's own name stays in sight
 */
export function readable(path, most = 32) {
  return path.replace(/#[^.]*/g, (key) => cut(new URLSearchParams(`key=${key}`).get("key") ?? key, most));
}

/**
 * @param {string} text
 * @param {number} most
 */
export function cut(text, most) {
  const chars = [...text];
  return chars.length > most ? `${chars.slice(0, most - 1).join("")}…` : text;
}

/**
 * A doc comment, with what is between backticks as code.
 * @param {string} doc
 */
export function prose(doc) {
  return h(
    "p",
    "lede",
    doc
      .replace(/(?<!\n)\n(?![\n\-*])/g, " ")
      .split(/`([^`]+)`/)
      .map((part, at) => (at % 2 ? h("code", {}, part) : part)),
  );
}

const ticking = {
  since: (/** @type {number} */ millis) => (millis < 1000 ? "0 s" : duration(millis - (millis % 1000))),
  ago: (/** @type {number} */ millis) =>
    millis < 60_000 ? "just now" : `${duration(millis).split(" ", 2).join(" ")} ago`,
};

/**
 * A time that keeps itself up to date.
 * @param {keyof typeof ticking} kind
 * @param {number} time
 */
export function live(kind, time) {
  return h("time", { "data-tick": kind, "data-time": time, title: date(time) }, ticking[kind](Date.now() - time));
}

setInterval(() => {
  for (const element of document.querySelectorAll("time")) {
    const tick = ticking[/** @type {keyof typeof ticking} */ (element.dataset.tick)];
    if (tick) element.textContent = tick(Date.now() - Number(element.dataset.time));
  }
}, 1000);
