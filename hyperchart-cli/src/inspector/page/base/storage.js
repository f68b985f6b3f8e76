// State that outlasts its component and a reload: drafts for as long as the tab lives, and preferences for good.

import { useLayoutEffect, useState } from "./ui.js";

/** @type {Map<string, unknown>} */
const values = new Map();
const changes = new EventTarget();

/**
 * A framed page may be denied storage, and storage may be full. Values then last only until a reload.
 * @template T
 * @param {() => T} use
 */
function ifAllowed(use) {
  try {
    return use();
  } catch (error) {
    if (error instanceof DOMException || error instanceof SyntaxError) return undefined;
    throw error;
  }
}

/**
 * @template T
 * @param {() => Storage} storage
 * @param {string} key
 * @param {T} initial
 * @returns {[T, (value: T | undefined) => void]}
 */
function useStored(storage, key, initial) {
  const [, redraw] = useState({});
  useLayoutEffect(() => {
    const listener = () => redraw({});
    changes.addEventListener(key, listener);
    return () => changes.removeEventListener(key, listener);
  }, [key]);

  if (!values.has(key)) {
    const stored = ifAllowed(() => JSON.parse(storage().getItem(key) ?? "null"));
    values.set(key, stored);
  }
  const set = (/** @type {T | undefined} */ value) => {
    values.set(key, value);
    ifAllowed(() => (value === undefined ? storage().removeItem(key) : storage().setItem(key, JSON.stringify(value))));
    changes.dispatchEvent(new Event(key));
  };
  return [/** @type {T | undefined} */ (values.get(key)) ?? initial, set];
}

/**
 * Something that the person is writing. Setting it to `undefined` forgets it.
 * @template T
 * @param {string} key
 * @param {T} initial
 */
export function useDraft(key, initial) {
  return useStored(() => sessionStorage, key, initial);
}

/**
 * @template T
 * @param {string} key
 * @param {T} initial
 */
export function usePreference(key, initial) {
  return useStored(() => localStorage, key, initial);
}
