// Amounts, times and names in words.

/** @import { Usage } from "../api.js" */
import { html, useEffect, useMemo, useState } from "./ui.js";

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });

export const number = new Intl.NumberFormat("en").format;
export const clock = new Intl.DateTimeFormat(undefined, { timeStyle: "medium", hourCycle: "h23" }).format;
export const date = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium", hourCycle: "h23" })
  .format;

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
  if (bytes < 1000) return `${bytes} B`;
  return bytes < 1e6 ? `${(bytes / 1000).toFixed(1)} kB` : `${(bytes / 1e6).toFixed(1)} MB`;
}

/** @param {number} dollars */
export function money(dollars) {
  return `$${dollars.toFixed(dollars > 0 && dollars < 0.1 ? 4 : 2)}`;
}

/**
 * The tokens that were spent, or nothing if there were none.
 * @param {Usage} usage
 */
export function tokens(usage) {
  const sent = Number(usage.inputTokens) + Number(usage.cacheTokens);
  return sent + Number(usage.outputTokens) > 0
    ? `${compact.format(sent)} tokens in, ${compact.format(usage.outputTokens)} out`
    : "";
}

/**
 * Tokens and cost, or nothing if none were spent.
 * @param {Usage | undefined} usage
 */
export function spending(usage) {
  if (!usage || (!tokens(usage) && usage.costUsd === 0)) return [];
  const unpriced = usage.unpricedCalls > 0 ? ` + ${count(usage.unpricedCalls, "unpriced call")}` : "";
  return [tokens(usage), money(usage.costUsd) + unpriced].filter(Boolean);
}

/**
 * A path with its item keys as they were written.
 * @param {string} path
 */
export function readable(path) {
  return path.replace(/#[^.]*/g, (key) => new URLSearchParams(`key=${key}`).get("key") ?? key);
}

/** @param {string} text */
export function sentence(text) {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

/**
 * The present time. While it `ticks`, its component is drawn again each second.
 * @param {boolean} ticks
 */
export function useNow(ticks) {
  const [, redraw] = useState(0);
  useEffect(() => {
    const timer = ticks ? setInterval(() => redraw(Date.now()), 1000) : undefined;
    return () => clearInterval(timer);
  }, [ticks]);
  return Date.now();
}

/**
 * A length of time that the server has measured, and the time since it said so if that `grows`.
 * @param {number} millis
 * @param {boolean} grows
 */
export function useGrowing(millis, grows) {
  const heardAt = useMemo(() => Date.now(), [millis, grows]);
  const now = useNow(grows);
  return grows ? millis + now - heardAt : millis;
}

/** @param {{ millis: number, grows?: boolean }} props */
export function Elapsed({ millis, grows = false }) {
  const total = useGrowing(millis, grows);
  if (!grows) return duration(total);
  return total < 1000 ? "0 s" : duration(total - (total % 1000));
}

/** @param {{ time: number }} props */
export function Ago({ time }) {
  const age = useNow(true) - time;
  const words = age < 60_000 ? "just now" : `${duration(age).split(" ", 2).join(" ")} ago`;
  return html`<time title=${date(time)}>${words}</time>`;
}

/**
 * A name that loses its middle where there is no room, since names that begin alike differ at their ends.
 * @param {{ text: string }} props
 */
export function Name({ text }) {
  const TAIL = 14;
  const chars = [...text];
  if (chars.length <= TAIL + 8) return html`<span class="name-short">${text}</span>`;
  const [head, tail] = [chars.slice(0, -TAIL).join(""), chars.slice(-TAIL).join("")];
  return html`<span class="name-long" title=${text}><span>${head}</span><span>${tail}</span></span>`;
}
