// Short news in a corner of the window.

/** @import { Status } from "./types.js" */
import { sentence } from "./format.js";
import { html, useState } from "./ui.js";
import { Button, StatusIcon } from "./widgets.js";

/** @typedef {{ text: string, status: Status }} Toast */

/** @type {(change: (toasts: Toast[]) => Toast[]) => void} */
let update = () => {};

const dismiss = (/** @type {Toast} */ gone) => update((toasts) => toasts.filter((other) => other !== gone));

/** @param {string} text */
export function toast(text) {
  /** @type {Toast} */
  const news = { text, status: "done" };
  update((toasts) => [...toasts, news]);
  setTimeout(() => dismiss(news), 4000);
}

/**
 * Shows what the server says that a person should know, until it is dismissed.
 * @param {{ notes?: string[] }} answer
 */
export function showNotes({ notes = [] }) {
  update((toasts) => [...toasts, ...notes.map((text) => /** @type {Toast} */ ({ text, status: "timeout" }))]);
}

export function Toasts() {
  const [toasts, setToasts] = useState(/** @type {Toast[]} */ ([]));
  update = setToasts;
  const one = (/** @type {Toast} */ news) =>
    html`<div class="toast" key=${news}>
      <${StatusIcon} status=${news.status} /><span>${sentence(news.text)}</span>
      <${Button} label="Dismiss" symbol="close" kind="bare" onClick=${() => dismiss(news)} />
    </div>`;
  return html`<div id="toasts" role="status">${toasts.map(one)}</div>`;
}
