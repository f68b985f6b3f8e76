// Small pieces that every page uses.

/** @import { Child } from "./dom.js" */
/** @import { Status } from "../types.js" */
import { find, h } from "./dom.js";
import { icon } from "./icons.js";

/** @type {Record<Status, string>} */
export const STATUS_WORDS = {
  done: "Done",
  running: "Running",
  asking: "Needs you",
  waiting: "Waiting",
  stopped: "Stopped",
  failed: "Failed",
  cancelled: "Cancelled",
  timeout: "Timed out",
};

/** @type {Record<string, Status>} */
const RUN_STATUSES = { complete: "done", starting: "running", stopping: "running", damaged: "failed" };

/** @param {Status} status */
export function statusIcon(status) {
  return h(
    "span",
    { class: "status", "data-status": status, role: "img", "aria-label": STATUS_WORDS[status] },
    icon(status),
  );
}

/**
 * @param {Status} status
 * @param {string} word
 */
export function chip(status, word = STATUS_WORDS[status]) {
  return h("span", { class: "chip", "data-status": status }, icon(status), word);
}

/**
 * @param {string} state how a run stands
 * @param {boolean} asks whether a gate is open
 */
export function runChip(state, asks = false) {
  const status = RUN_STATUSES[state] ?? /** @type {Status} */ (state);
  return asks ? chip("asking") : chip(status, state[0].toUpperCase() + state.slice(1));
}

/**
 * A button that is busy while its work goes on, and says so if that fails.
 * @param {string} label
 * @param {() => unknown} work
 * @param {{ symbol?: string, kind?: string }} look the kind `bare` shows only the symbol
 */
export function button(label, work, { symbol, kind = "" } = {}) {
  const isBare = kind.includes("bare");
  const attributes = { type: "button", class: `button ${kind}`, "aria-label": isBare && label, title: isBare && label };
  const element = h("button", attributes, symbol && icon(symbol), !isBare && label);
  element.addEventListener("click", () => busy(element, work, (problem) => toast(problem, "failed")));
  return element;
}

/**
 * @param {HTMLElement} element
 * @param {() => unknown} work
 * @param {(problem: string) => void} onFault
 */
async function busy(element, work, onFault) {
  if (element.ariaBusy) return;
  element.ariaBusy = "true";
  try {
    await work();
  } catch (error) {
    onFault(error instanceof Error ? error.message : `${error}`);
  }
  element.ariaBusy = null;
}

/**
 * A form that shows why it was refused, and keeps what was typed. Ctrl+Enter submits it.
 * @param {string} kind
 * @param {() => unknown} submit
 * @param {Child} fields
 * @param {Child} buttons
 */
export function form(kind, submit, fields, buttons) {
  const problem = h("p", { class: "problem", role: "alert" });
  const element = h("form", kind, fields, problem, h("div", "buttons", buttons));
  element.addEventListener("submit", (event) => {
    event.preventDefault();
    problem.textContent = "";
    busy(element, submit, (text) => (problem.textContent = sentence(text)));
  });
  element.addEventListener(
    "keydown",
    (event) => event.key === "Enter" && (event.ctrlKey || event.metaKey) && element.requestSubmit(),
  );
  return element;
}

/** @param {string} text */
export function sentence(text) {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

/**
 * @param {string} text
 * @param {Status} status
 */
export function toast(text, status = "done") {
  const element = h("div", "toast", statusIcon(status), h("span", {}, sentence(text)));
  find("#toasts").append(element);
  element.addEventListener("click", () => element.remove());
  setTimeout(() => element.remove(), status === "failed" ? 12_000 : 4000);
}

/**
 * What stands where there is nothing else to show.
 * @param {string} symbol
 * @param {string} title
 * @param {Child[]} words
 */
export function blank(symbol, title, ...words) {
  return h("div", `blank blank-${symbol}`, icon(symbol), h("h2", {}, title), h("p", {}, ...words));
}

/**
 * @param {string} title
 * @param {Child[]} content
 */
export function section(title, ...content) {
  return h("section", "section", h("h3", {}, title), ...content);
}

/**
 * A row of tabs. `choose` is called with the first at once, and with each that is picked.
 * @param {string[]} names
 * @param {(name: string) => void} choose
 */
export function tabs(names, choose) {
  const pick = (/** @type {number} */ at) => {
    all.forEach((tab, other) =>
      Object.assign(tab, { ariaSelected: `${other === at}`, tabIndex: other === at ? 0 : -1 }),
    );
    choose(names[at]);
  };
  const all = names.map((name, at) => {
    const keydown = (/** @type {KeyboardEvent} */ event) => {
      const step = { ArrowLeft: names.length - 1, ArrowRight: 1 }[event.key];
      if (!step) return;
      pick((at + step) % names.length);
      all[(at + step) % names.length].focus();
    };
    return h("button", { type: "button", role: "tab", click: () => pick(at), keydown }, name);
  });
  pick(0);
  return h("div", { class: "tabs", role: "tablist" }, all);
}

/**
 * A disclosure whose content is built when it is first opened.
 * @param {string} kind
 * @param {Child} summary
 * @param {() => Child} build
 */
export function disclosure(kind, summary, build, open = false) {
  const element = h("details", { class: kind, open }, h("summary", {}, icon("right"), summary));
  const fill = () => element.open && element.children.length === 1 && element.append(h("div", "disclosed", build()));
  element.addEventListener("toggle", fill);
  fill();
  return element;
}
