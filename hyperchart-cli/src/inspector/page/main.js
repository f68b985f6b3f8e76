// Shows the page that the URL's fragment names.

/** @import { Screen } from "./types.js" */
import { find } from "./base/dom.js";
import { isExact } from "./base/json.js";
import { route } from "./base/route.js";
import { blank } from "./base/widgets.js";
import { chartPage } from "./chart-page.js";
import { homePage } from "./home-page.js";
import { runPage } from "./run-page.js";

/** @type {{ name: string, screen: Screen } | undefined} */
let shown;

function show() {
  const now = route();
  const name = JSON.stringify([now.page, now.key, now.branch]);
  if (shown?.name !== name) {
    shown?.screen.close();
    const screen = now.page === "runs" ? runPage(now) : now.page === "charts" ? chartPage(now) : homePage();
    shown = { name, screen };
    find("#page").replaceChildren(screen.element);
  }
  shown.screen.navigate(now);
}

if (isExact) {
  addEventListener("hashchange", show);
  show();
} else {
  const needs = "It would round large integers. Use Chrome 123, Firefox 135, Safari 18.4 or a later one.";
  find("#page").replaceChildren(blank("failed", "This browser is too old", needs));
}
