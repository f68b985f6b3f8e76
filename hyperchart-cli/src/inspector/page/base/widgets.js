// Small pieces that every page uses.

/** @import { Status, Summary } from "./types.js" */
/** @import { Children } from "./ui.js" */
import { sentence } from "./format.js";
import { Icon } from "./icons.js";
import { html, useEffect, useState } from "./ui.js";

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
  notBegun: "Not begun",
};

/** @param {{ status: Status }} props */
export function StatusIcon({ status }) {
  return html`<span class="status" data-status=${status} role="img" aria-label=${STATUS_WORDS[status]}>
    <${Icon} name=${status} />
  </span>`;
}

/** @param {{ status: Status, word?: string }} props */
export function Chip({ status, word = STATUS_WORDS[status] }) {
  return html`<span class="chip" data-status=${status}><${Icon} name=${status} />${word}</span>`;
}

/** @type {Record<Summary["state"], Status>} */
const RUN_STATUSES = {
  starting: "running",
  running: "running",
  stopping: "running",
  waiting: "waiting",
  stopped: "stopped",
  complete: "done",
  failed: "failed",
  damaged: "failed",
};

/**
 * How a branch stands, as a chip shows it.
 * @param {Summary} run
 * @returns {{ status: Status, word: string }}
 */
export function runStatus({ state, needsAnswer, stopCause }) {
  if (needsAnswer) return { status: "asking", word: STATUS_WORDS.asking };
  if (stopCause === "leftToWait") return { status: "waiting", word: STATUS_WORDS.waiting };
  return { status: RUN_STATUSES[state], word: sentence(state) };
}

/**
 * A disabled one stays where it is and keeps the focus. The kind `bare` shows only the symbol.
 * @param {{ label: string, onClick?: (event: MouseEvent) => unknown, symbol?: string, kind?: string, title?: string,
 *   disabled?: boolean, busy?: boolean, pressed?: boolean }} props
 */
export function Button({ label, onClick, symbol, kind = "", title, disabled, busy, pressed }) {
  const isBare = kind.includes("bare");
  return html`<button
    type="button"
    class="button ${kind}"
    aria-label=${isBare ? label : undefined}
    title=${title ?? (isBare ? label : undefined)}
    aria-disabled=${disabled ? "true" : undefined}
    aria-busy=${busy ? "true" : undefined}
    aria-pressed=${pressed}
    onClick=${(/** @type {MouseEvent} */ event) => !disabled && !busy && onClick?.(event)}
  >
    ${symbol && html`<${Icon} name=${symbol} />`}${!isBare && label}
  </button>`;
}

/**
 * An error. One of several lines, such as a compiler's, keeps its columns.
 * @param {{ error: Error | undefined }} props
 */
export function Problem({ error }) {
  if (!error) return null;
  const text = error.message.trim();
  return text.includes("\n")
    ? html`<pre class="text code report" role="alert" tabindex="0">${text}</pre>`
    : html`<p class="problem" role="alert">${sentence(text)}</p>`;
}

/**
 * What stands where there is nothing else to show.
 * @param {{ symbol: string, title: string, error?: Error, children?: Children }} props
 */
export function Blank({ symbol, title, error, children }) {
  return html`<div class="blank blank-${symbol}">
    <${Icon} name=${symbol} />
    <h2>${title}</h2>
    <${Problem} error=${error} />
    <p>${children}</p>
  </div>`;
}

/** @param {{ title: string, tools?: Children, children?: Children }} props */
export function Section({ title, tools, children }) {
  return html`<section class="section">
    <div class="section-heading"><h3>${title}</h3>${tools}</div>
    ${children}
  </section>`;
}

/**
 * The card in which the page tells or asks the person something.
 * @param {{ status: Status, title: Children, tools?: Children, children?: Children }} props
 */
export function Callout({ status, title, tools, children }) {
  return html`<section class="callout" data-status=${status} tabindex="-1">
    <div class="callout-heading"><${Icon} name=${status} /><h2>${title}</h2>${tools}</div>
    <div class="callout-body">${children}</div>
  </section>`;
}

/** @param {{ rows: [Children, Children][], kind?: string }} props */
export function Pairs({ rows, kind = "" }) {
  return html`<dl class="pairs ${kind}">${rows.map(([name, content]) => html`<dt>${name}</dt><dd>${content}</dd>`)}</dl>`;
}

/** @param {{ names: string[], chosen: string, choose: (name: string) => void }} props */
export function Tabs({ names, chosen, choose }) {
  const onKeyDown = (/** @type {KeyboardEvent & { currentTarget: HTMLElement }} */ event) => {
    const step = { ArrowLeft: names.length - 1, ArrowRight: 1 }[event.key];
    if (!step) return;
    const next = (names.indexOf(chosen) + step) % names.length;
    choose(names[next]);
    event.currentTarget.querySelectorAll("button")[next].focus();
  };
  const tab = (/** @type {string} */ name) =>
    html`<button
      key=${name}
      type="button"
      role="tab"
      aria-selected=${name === chosen}
      tabindex=${name === chosen ? 0 : -1}
      onClick=${() => choose(name)}
    >
      ${name}
    </button>`;
  return html`<div class="tabs" role="tablist" onKeyDown=${onKeyDown}>${names.map(tab)}</div>`;
}

/** @param {{ label: string, options: [value: string, name: string][], value?: string, choose: (value: string) => void }} props */
export function Select({ label, options, value = "", choose }) {
  const onChange = (/** @type {{ currentTarget: HTMLSelectElement }} */ event) => choose(event.currentTarget.value);
  return html`<select aria-label=${label} onChange=${onChange}>
    ${options.map(([option, name]) => html`<option key=${option} value=${option} selected=${option === value}>${name}</option>`)}
  </select>`;
}

/**
 * A handler that gives `use` what has been typed.
 * @param {(text: string) => void} use
 */
export function typed(use) {
  return (/** @type {{ currentTarget: HTMLInputElement }} */ event) => use(event.currentTarget.value);
}

/** @param {{ label: string, value?: string, search: (text: string) => void }} props */
export function Search({ label, value = "", search }) {
  return html`<input type="search" placeholder=${label} aria-label=${label} value=${value} onInput=${typed(search)} />`;
}

/** @param {{ label: Children, checked: boolean, set: (checked: boolean) => void }} props */
export function Checkbox({ label, checked, set }) {
  return html`<label class="check"><input type="checkbox" checked=${checked} onChange=${() => set(!checked)} />${label}</label>`;
}

/**
 * Its content is drawn only while it is open.
 * @param {{ kind: string, summary: Children, open?: boolean, children?: Children }} props
 */
export function Disclosure({ kind, summary, open = false, children }) {
  const [isOpen, setOpen] = useState(open);
  const onToggle = (/** @type {{ currentTarget: HTMLDetailsElement }} */ event) => setOpen(event.currentTarget.open);
  return html`<details class=${kind} open=${isOpen} onToggle=${onToggle}>
    <summary><${Icon} name="right" />${summary}</summary>
    ${isOpen && html`<div class="disclosed">${children}</div>`}
  </details>`;
}

/**
 * Lets a pane fill the window until Esc is pressed.
 * @param {string} name what the pane is called
 * @returns {[string, Children]} the pane's class, and its button
 */
export function useFill(name) {
  const [fills, setFills] = useState(false);
  useEffect(() => {
    if (!fills) return undefined;
    const leave = (/** @type {KeyboardEvent} */ event) => {
      if (event.key !== "Escape" || document.querySelector("dialog[open]")) return;
      event.preventDefault();
      setFills(false);
    };
    document.addEventListener("keydown", leave);
    return () => document.removeEventListener("keydown", leave);
  }, [fills]);
  const button = html`<${Button}
    label=${fills ? `Put ${name} back (Esc)` : `Fill the window with ${name}`}
    symbol=${fills ? "shrink" : "expand"}
    kind="bare fill"
    onClick=${() => setFills(!fills)}
  />`;
  return [fills ? "fills" : "", button];
}

/** @param {{ href: string, name: string }} props */
export function Download({ href, name }) {
  return html`<a class="button bare" href=${href} download=${name} title="Download" aria-label="Download ${name}">
    <${Icon} name="download" />
  </a>`;
}
