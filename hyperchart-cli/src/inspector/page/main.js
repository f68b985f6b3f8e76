// Shows the page that the URL's fragment names.

import { keepFocus } from "./base/focus.js";
import { isExact } from "./base/json.js";
import { route, useNavigation } from "./base/route.js";
import { Toasts } from "./base/toasts.js";
import { html, render } from "./base/ui.js";
import { Blank } from "./base/widgets.js";
import { ChartPage } from "./home/chart-page.js";
import { HomePage } from "./home/home-page.js";
import { InboxPage, InboxProvider } from "./home/inbox.js";
import { RunPage } from "./run/run-page.js";

/** @type {Record<string, (props: { name: string }) => unknown>} */
const PAGES = { runs: RunPage, charts: ChartPage, inbox: InboxPage };

function App() {
  useNavigation();
  const { page, key } = route();
  return html`<${InboxProvider}><${PAGES[page] ?? HomePage} key=${`${page}/${key}`} name=${key} /><${Toasts} /><//>`;
}

const tooOld = html`<${Blank} symbol="failed" title="This browser is too old">
  It would round large integers. Use Chrome 123, Firefox 135, Safari 18.4 or a later one.
<//>`;

keepFocus();
render(isExact ? html`<${App} />` : tooOld, /** @type {HTMLElement} */ (document.getElementById("page")));
