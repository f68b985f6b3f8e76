// The tree of a run's branches.

/** @import { Session } from "../session.js" */
/** @import { Branch, Part } from "../types.js" */
import { coalesced } from "../base/api.js";
import { h, render } from "../base/dom.js";
import { icon } from "../base/icons.js";
import { leadsTo } from "../base/route.js";
import { runChip, sentence } from "../base/widgets.js";

/**
 * @param {Session} session
 * @returns {Part}
 */
export function branchTree(session) {
  const element = h("div", "branches");
  /**
   * @param {Map<string | undefined, Branch[]>} bySource
   * @param {string | undefined} source
   * @returns {HTMLElement | false}
   */
  const forksOf = (bySource, source) => {
    const forks = (bySource.get(source) ?? []).map(({ branchId, state, forkedAt, metadata }) => {
      const row = h(
        "a",
        {
          class: "row",
          "aria-current": branchId === session.run.branch && "true",
          ...leadsTo({ branch: branchId, at: undefined, visit: undefined }),
        },
        icon("branch"),
        h("code", {}, branchId),
        h("span", "doc grow", [forkedAt && `from fact ${forkedAt}`, metadata?.reason].filter(Boolean).join(" · ")),
        runChip(state),
      );
      return h("li", {}, row, forksOf(bySource, branchId));
    });
    return forks.length > 0 && h("ul", {}, forks);
  };
  const fetchAll = async () => {
    const all = /** @type {Branch[]} */ (await session.get("branches"));
    const hint =
      all.length === 1 && h("p", "list-note", "To try another way, move the slider to an earlier fact and fork there.");
    render(
      element,
      all.map(({ branchId, state }) => [branchId, state]),
      () => [
        forksOf(
          Map.groupBy(all, (branch) => branch.source),
          undefined,
        ),
        hint,
      ],
    );
  };
  const refresh = coalesced(fetchAll, (problem) =>
    render(element, problem, () => h("p", "problem", sentence(problem))),
  );
  let known = "";
  const update = () => {
    // Listing the branches folds each of them, so it is not done for every fact.
    const { branches, state, locked } = session.run;
    const facts = JSON.stringify([branches, state, locked]);
    if (facts !== known) refresh();
    known = facts;
  };
  return { element, update };
}
