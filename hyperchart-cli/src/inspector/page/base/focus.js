// Keeps the keyboard's place, and a reader's place at the end of text that grows.

import { useLayoutEffect, useRef } from "./ui.js";

/** When the element that has the focus is removed, gives it to the nearest region around it that is left. */
export function keepFocus() {
  /** @type {EventTarget[]} */
  let trail = [];
  addEventListener("focusin", (event) => (trail = event.composedPath()));
  new MutationObserver(() => {
    const [focused] = trail;
    if (document.activeElement !== document.body || !(focused instanceof Element) || focused.isConnected) return;
    const region = trail.find((node) => node instanceof HTMLElement && node.isConnected && node.hasAttribute("tabindex"));
    if (region instanceof HTMLElement) region.focus({ preventScroll: true });
  }).observe(document.body, { childList: true, subtree: true });
}

/** @param {Element} box */
export function isAtEnd(box) {
  return box.scrollHeight - box.scrollTop - box.clientHeight < 8;
}

/** Gives the attributes of a box that stays at its end, unless the person has scrolled away or selected text in it. */
export function useFollowedEnd() {
  const ref = useRef(/** @type {HTMLElement | null} */ (null));
  const place = useRef({ follows: true, top: 0 });
  useLayoutEffect(() => {
    const box = ref.current;
    const selection = getSelection();
    const isSelected = selection && !selection.isCollapsed && box?.contains(selection.anchorNode);
    if (!box || !place.current.follows || isSelected) return;
    box.scrollTop = box.scrollHeight;
    place.current.top = box.scrollTop;
  });
  const onScroll = () => {
    const box = ref.current;
    if (!box) return;
    // The event of our own scrolling may come after more has been added, so only a move up ends the following.
    const follows = isAtEnd(box) || (place.current.follows && box.scrollTop >= place.current.top);
    place.current = { follows, top: box.scrollTop };
  };
  return { ref, onScroll };
}
