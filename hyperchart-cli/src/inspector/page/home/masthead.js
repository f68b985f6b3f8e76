// The bar at the top of every page, and the choice of theme.

/** @import { Children } from "../base/ui.js" */
import { number, sentence } from "../base/format.js";
import { Icon } from "../base/icons.js";
import { usePreference } from "../base/storage.js";
import { createContext, html, useContext, useLayoutEffect } from "../base/ui.js";
import { Button } from "../base/widgets.js";

/** Every question that waits, once they have been read. */
export const InboxContext = createContext(/** @type {{ inbox?: import("../api.js").Inbox, error?: Error }} */ ({}));

/** @param {string} title */
export function useTitle(title) {
  useLayoutEffect(() => void (document.title = [title, "Hyperchart"].filter(Boolean).join(" · ")), [title]);
}

function ThemeButton() {
  const [theme, setTheme] = usePreference("chosen theme", "");
  useLayoutEffect(() => void (document.documentElement.dataset.theme = theme), [theme]);
  const switchTheme = () => {
    const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
    const next = (theme || system) === "dark" ? "light" : "dark";
    setTheme(next === system ? undefined : next);
  };
  return html`<${Button} label="Switch theme" symbol="theme" kind="bare" onClick=${switchTheme} />`;
}

/** @param {{ children?: Children }} props */
export function Masthead({ children }) {
  const total = useContext(InboxContext).inbox?.total ?? 0;
  return html`<header class="masthead">
    <a class="home" href="#/" title="All runs"><img src="icon.svg" alt="All runs" width="26" height="26" /></a>
    ${children ?? html`<strong class="brand">Hyperchart</strong>`}
    <div class="tools">
      <a class="inbox-link" href="#/inbox" aria-label="Inbox" title="Every question that waits for you">
        <${Icon} name="inbox" /><span class="inbox-word">Inbox</span>${total > 0 && html`<span class="inbox-count">${number(total)}</span>`}
      </a>
      <${ThemeButton} />
    </div>
  </header>`;
}

/**
 * Says that what is on the screen may be out of date. It lies over the page, so that nothing moves.
 * @param {{ error?: Error }} props
 */
export function Trouble({ error }) {
  return error && html`<div class="trouble" role="alert"><${Icon} name="failed" />${sentence(error.message)}</div>`;
}
