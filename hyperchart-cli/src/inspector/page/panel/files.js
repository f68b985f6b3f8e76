// What scripts printed, and the files that visits pinned.

/** @import { Session } from "../session.js" */
/** @import { Artifact, Visit } from "../types.js" */
import { coalesced } from "../base/api.js";
import { h, keepingEnd, renderEach } from "../base/dom.js";
import { readable, size } from "../base/format.js";
import { icon } from "../base/icons.js";
import { disclosure, sentence } from "../base/widgets.js";
import { text } from "./value.js";

/** How much of a growing output stays on the page, in characters. */
const KEPT_CHARS = 200_000;

/**
 * @param {string} href
 * @param {string} name
 */
function download(href, name) {
  return h(
    "a",
    { class: "button bare", href, download: name, title: "Download", "aria-label": `Download ${name}` },
    icon("download"),
  );
}

/**
 * The end of one output, which grows as it is written.
 * @param {Session} session
 * @param {number} visit
 * @param {string} file `<attempt>[.guard].<stream>.log`
 * @param {string} attempt
 */
function output(session, visit, file, attempt) {
  const [box, cut] = [h("pre", { class: "text code bounded", tabindex: 0 }), h("span", "doc")];
  let offset = 0;
  const fetchMore = async () => {
    const more = await session.get("output", { visit, file, offset });
    const all = (more.start === offset ? box.textContent : "") + more.text;
    if (more.start !== offset || all.length > KEPT_CHARS) cut.textContent = `the end of ${size(more.end)}`;
    if (more.text) keepingEnd(box, () => void (box.textContent = all.slice(-KEPT_CHARS)));
    offset = more.end;
  };
  const name = file.split(".").slice(1, -1).join(" ");
  const heading = h(
    "div",
    "file-heading",
    h("code", {}, name),
    h("span", "doc", attempt),
    cut,
    download(session.url("download", { visit, file }), file),
  );
  return {
    element: h("div", "file", heading, box),
    refresh: coalesced(fetchMore, (problem) => (cut.textContent = problem)),
  };
}

/** @param {Session} session */
export function outputs(session) {
  const element = h("div", "stack");
  /** @type {Map<string, ReturnType<typeof output>>} */
  const known = new Map();
  const attemptOf = (/** @type {string} */ file) => file.split(".")[0];
  const show = (/** @type {Visit} */ { visit, files }) => {
    const attempts = [...new Set(files.map(attemptOf))];
    const build = (/** @type {string} */ file) => {
      const made = output(
        session,
        visit,
        file,
        attempts.length > 1 ? `attempt ${attempts.indexOf(attemptOf(file)) + 1}` : "",
      );
      known.set(file, made);
      return made.element;
    };
    renderEach(element, files, build, (file) => [file, attempts.length > 1]);
    known.forEach((one) => one.refresh());
  };
  /** Only the last attempt's. */
  const showLast = (/** @type {Visit} */ visit) =>
    show({ ...visit, files: visit.files.filter((file) => attemptOf(file) === attemptOf(visit.files.at(-1) ?? "")) });
  return { element, show, showLast };
}

/** @param {{ sign: string, line: number, text: string }[][]} hunks */
function diff(hunks) {
  const kinds = /** @type {Record<string, "ins" | "del">} */ ({ "+": "ins", "-": "del" });
  const lines = (/** @type {(typeof hunks)[0]} */ hunk) =>
    hunk.map(({ sign, line, text }) =>
      h(kinds[sign] ?? "div", "diff-line", h("span", "gutter", line), h("span", "gutter", sign), h("span", {}, text)),
    );
  return h(
    "div",
    { class: "diff bounded", tabindex: 0 },
    hunks.map((hunk) => h("div", "hunk", lines(hunk))),
  );
}

/**
 * A pinned file. It opens on what changed, if it has an earlier revision.
 * @param {Session} session
 * @param {Artifact} file
 */
export function artifact(session, { path, hash, size: bytes = 0, earlier = [] }) {
  if (!hash) return h("div", "file", h("div", "file-heading", icon("file"), h("code", {}, path)));
  const build = () => {
    const body = h("div");
    const options = earlier.map((old) =>
      h("option", { value: old.hash }, `Changes since fact ${old.seq} (${readable(old.state)})`),
    );
    const against = h(
      "select",
      { "aria-label": "Compare with", hidden: earlier.length === 0 },
      options,
      new Option("The whole file", ""),
    );
    const fetchContent = async () => {
      const found = await session.get("artifact", { hash, against: against.value || undefined });
      const content = found.hunks
        ? diff(found.hunks)
        : found.text
          ? text(found.text, "code bounded")
          : h("p", "doc", bytes > 0 ? "This file is not text." : "This file is empty.");
      body.replaceChildren(
        content,
        found.truncated ? h("p", "doc", "This is only the start. Download the file for the rest.") : "",
      );
    };
    const load = coalesced(fetchContent, (problem) => body.replaceChildren(h("p", "problem", sentence(problem))));
    against.addEventListener("change", load);
    load();
    return [against, body];
  };
  const summary = [
    icon("file"),
    h("code", {}, path),
    h("span", "doc", size(bytes), earlier.length > 0 && " · revised"),
  ];
  return h(
    "div",
    "artifact",
    disclosure("file", summary, build),
    download(session.url("download", { hash }), path.split("/").at(-1) ?? path),
  );
}
