// Preact, with templates in place of JSX. Whatever is put into a template is text, never markup.

import htm from "../vendor/htm.js";
import { h } from "../vendor/preact.js";

export { Fragment, createContext, render } from "../vendor/preact.js";
export { useContext, useEffect, useLayoutEffect, useMemo, useRef, useState } from "../vendor/hooks.js";

/** @typedef {import("../vendor/preact.js").ComponentChildren} Children */

/** @type {(strings: TemplateStringsArray, ...values: unknown[]) => Children} */
export const html = htm.bind(h);
