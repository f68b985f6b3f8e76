// Stopping, resuming, retrying, forking and rewinding.

/** @import { Child } from "./base/dom.js" */
/** @import { Session } from "./session.js" */
import { h } from "./base/dom.js";
import { count } from "./base/format.js";
import { go } from "./base/route.js";
import { button, form, toast } from "./base/widgets.js";

/** @param {Session} session */
export function retryButton(session) {
  return button("Retry", () => session.act("retry"), { symbol: "retry", kind: "primary" });
}

/** @param {Session} session */
export function resumeButton(session, kind = "") {
  return button("Resume", () => session.act("resume"), { symbol: "play", kind });
}

/**
 * What can be done to the branch as it stands. A runner may be busy with another of the run's branches.
 * @param {Session} session
 */
export function runButtons(session) {
  const { run } = session;
  const isOurs = !["stopped", "complete", "failed"].includes(run.state);
  if (run.state === "waiting" || (run.locked && (isOurs || run.branches.length > 1))) {
    return button(isOurs ? "Stop" : "Stop other branches", () => session.act("stop"), { symbol: "stop" });
  }
  return run.state === "stopped" && !session.isPast && resumeButton(session);
}

/**
 * Asks before a change to the history. Those need a stopped run, so it stops a live one first.
 * @param {Session} session
 * @param {string} title
 * @param {string} verb
 * @param {Child} fields
 * @param {() => Promise<void>} change
 */
function confirm(session, title, verb, fields, change) {
  const locked = session.run.locked || session.run.state === "waiting";
  const submit = async () => {
    if (locked) await session.act("stop");
    await change();
    dialog.close();
  };
  const warning =
    locked &&
    h("p", "caution", "The run is live, and is stopped first. Work under way is interrupted until you resume.");
  const buttons = [
    button("Cancel", () => dialog.close()),
    h("button", "button primary", locked ? `Stop and ${verb.toLowerCase()}` : verb),
  ];
  /** @type {HTMLDialogElement} */
  const dialog = h(
    "dialog",
    { "aria-label": title },
    form("dialog-form", submit, [h("h2", {}, title), ...[fields].flat(2), warning], buttons),
  );
  dialog.addEventListener("close", () => dialog.remove());
  document.body.append(dialog);
  dialog.showModal();
}

/**
 * @param {Session} session
 * @param {number} at the last record that the new branch shares
 */
export function askToFork(session, at) {
  const { branches, branch } = session.run;
  const free = branches.map((_, number) => `fork-${number + 1}`).find((name) => !branches.includes(name));
  const [name, reason] = [
    h("input", { required: true, value: free, autofocus: true, spellcheck: "false" }),
    h("input"),
  ];
  const fields = [
    h(
      "p",
      {},
      "The new branch shares the history so far, and works in a directory of its own with the files that were pinned then. ",
      h("code", {}, branch),
      " stays as it is.",
    ),
    h("label", "field", h("span", "field-name", "Name"), name),
    h("label", "field", h("span", "field-name", "Reason", h("small", {}, "optional")), reason),
  ];
  confirm(session, `Fork after fact ${at}`, "Fork", fields, async () => {
    const moved = await session.act("fork", { name: name.value.trim(), at, reason: reason.value.trim() || undefined });
    go({ branch: moved.branchId, at: undefined, state: undefined, visit: undefined });
    toast(`Made the branch ${moved.branchId}.`);
  });
  name.select();
}

/**
 * @param {Session} session
 * @param {number} at
 * @param {boolean} after whether that record is kept
 */
export function askToRewind(session, at, after) {
  const { runId, branch, head } = session.run;
  const flag = branch !== "main" && ` --branch='${branch.replaceAll("'", "'\\''")}'`;
  const words = [
    h(
      "p",
      {},
      h("code", {}, branch),
      " goes back to this point, and the files that were pinned then are put back. Whatever they replace is saved first.",
    ),
    h("p", {}, "Later facts stay in the log. This undoes the rewind:"),
    h("pre", "text code", `hyperchart rewind ${runId} --at ${head} --after`, flag),
  ];
  confirm(session, `Rewind to ${after ? "" : "before "}fact ${at}`, "Rewind", words, async () => {
    // The record on show may be about to leave the branch.
    go({ at: undefined, state: undefined, visit: undefined });
    const { displaced } = await session.act("rewind", { at, after });
    toast(displaced.length > 0 ? `Rewound, and put back ${count(displaced.length, "file")}.` : "Rewound.");
  });
}
