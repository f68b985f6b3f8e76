// The bar at the top of every page, and the choice of theme.

/** @import { Child } from "./base/dom.js" */
import { h } from "./base/dom.js";
import { button } from "./base/widgets.js";

const root = document.documentElement;

/**
 * A framed page may be denied storage, and then only forgets the theme.
 * @param {(storage: Storage) => void} use
 */
function remembering(use) {
  try {
    use(localStorage);
  } catch (error) {
    if (!(error instanceof DOMException)) throw error;
  }
}

remembering((storage) => (root.dataset.theme = storage.getItem("theme") ?? ""));

function switchTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const next = (root.dataset.theme || system) === "dark" ? "light" : "dark";
  const theme = (root.dataset.theme = next === system ? "" : next);
  remembering((storage) => storage.setItem("theme", theme));
}

/**
 * @param {Child} title
 * @param {Child} [tools]
 */
export function masthead(title, tools) {
  const home = h(
    "a",
    { class: "home", href: "#/", title: "All runs" },
    h("img", { src: "icon.svg", alt: "All runs", width: 26, height: 26 }),
  );
  return h(
    "header",
    "masthead",
    home,
    title,
    h("div", "tools", tools, button("Switch theme", switchTheme, { symbol: "theme", kind: "bare" })),
  );
}
