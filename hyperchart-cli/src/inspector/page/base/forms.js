// Sending something: a form that keeps what was typed when it is refused, and a dialog around one.

/** @import { Children } from "./ui.js" */
import { RequestError } from "./api.js";
import { html, useLayoutEffect, useRef, useState } from "./ui.js";
import { Button, Problem } from "./widgets.js";

/** What the mouse was last moved over. Whatever slides under a mouse that rests has not been aimed at. */
let aimedAt = /** @type {EventTarget[]} */ ([]);
addEventListener("pointermove", (event) => (aimedAt = event.composedPath()), { capture: true });
let isMouse = false;
addEventListener("pointerdown", (event) => (isMouse = event.pointerType === "mouse"), { capture: true });

/**
 * Whether a click was meant for its button. A second click, or one on a button that has just moved there, was not.
 * @param {MouseEvent} event
 */
export function isMeant(event) {
  // The keyboard's clicks have no count.
  if (event.detail === 0) return true;
  const wasAimed = !isMouse || aimedAt.includes(/** @type {EventTarget} */ (event.currentTarget));
  aimedAt = event.composedPath();
  return wasAimed && event.detail === 1;
}

/** Runs one piece of work at a time, and keeps the reason if it fails. */
export function useAction() {
  const isRunning = useRef(false);
  const [state, setState] = useState(/** @type {{ busy: boolean, error?: RequestError }} */ ({ busy: false }));
  const run = async (/** @type {() => unknown} */ work) => {
    if (isRunning.current) return;
    isRunning.current = true;
    setState({ busy: true });
    try {
      await work();
      setState({ busy: false });
    } catch (error) {
      if (!(error instanceof RequestError)) throw error;
      setState({ busy: false, error });
    } finally {
      isRunning.current = false;
    }
  };
  return { ...state, run, clear: () => setState({ busy: isRunning.current }) };
}

/** @typedef {ReturnType<typeof useAction>} Action */

/**
 * Ctrl+Enter sends it, and Enter in a field does not.
 * @param {{ kind: string, action: Action, submit: () => unknown, children?: Children }} props
 */
export function Form({ kind, action, submit, children }) {
  const form = useRef(/** @type {HTMLFormElement | null} */ (null));
  useLayoutEffect(() => {
    const wrong = action.error && form.current?.querySelector("[aria-invalid]");
    if (wrong instanceof HTMLElement) wrong.focus();
  }, [action.error]);
  const onSubmit = (/** @type {Event} */ event) => {
    event.preventDefault();
    action.run(submit);
  };
  const onKeyDown = (/** @type {KeyboardEvent} */ event) => {
    if (event.key !== "Enter" || event.isComposing) return;
    const sends = event.ctrlKey || event.metaKey;
    if (sends || (event.target instanceof HTMLInputElement && !event.target.dataset.sends)) event.preventDefault();
    if (sends && !event.repeat) form.current?.requestSubmit();
  };
  return html`<form class=${kind} ref=${form} aria-busy=${action.busy ? "true" : undefined} onSubmit=${onSubmit} onKeyDown=${onKeyDown}>
    ${children}
  </form>`;
}

/** @param {{ disabled?: boolean, children?: Children }} props */
export function Submit({ disabled, children }) {
  const onClick = (/** @type {MouseEvent} */ event) => (disabled || !isMeant(event)) && event.preventDefault();
  return html`<button class="button primary" title="Ctrl+Enter" aria-disabled=${disabled ? "true" : undefined} onClick=${onClick}>
    ${children}
  </button>`;
}

/** @param {{ name: string, optional?: boolean, children?: Children }} props */
export function Labelled({ name, optional, children }) {
  return html`<label class="field"><span class="field-name">${name}${optional && html`<small>optional</small>`}</span>${children}</label>`;
}

/**
 * Asks before something is done. It closes when the person goes elsewhere, since it is about what was on the screen.
 * @param {{ title: string, verb?: string, action: Action, submit: () => unknown, close: () => void, disabled?: boolean,
 *   children?: Children }} props without a `verb` it only tells
 */
export function Dialog({ title, verb, action, submit, close, disabled, children }) {
  const dialog = useRef(/** @type {HTMLDialogElement | null} */ (null));
  useLayoutEffect(() => {
    const element = dialog.current;
    element?.showModal();
    addEventListener("hashchange", close);
    return () => {
      removeEventListener("hashchange", close);
      // This gives the focus back to where it was.
      element?.close();
    };
  }, []);
  return html`<dialog ref=${dialog} aria-label=${title} onCancel=${close}>
    <${Form} kind="dialog-form" action=${action} submit=${() => !disabled && submit()}>
      <h2>${title}</h2>
      ${children}
      <${Problem} error=${action.error} />
      <div class="buttons">
        <${Button} label=${verb ? "Cancel" : "Close"} onClick=${close} />
        ${verb && html`<${Submit} disabled=${disabled}>${verb}<//>`}
      </div>
    <//>
  </dialog>`;
}
