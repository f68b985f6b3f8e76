// Comments on lines, which are kept until they go into the notes of an answer.

/** @import { Input } from "../api.js" */
import { useDraft } from "../base/storage.js";
import { createContext, html, useContext, useLayoutEffect, useRef } from "../base/ui.js";
import { Button, typed } from "../base/widgets.js";
import { fieldTitle } from "../content/form.js";

/**
 * @typedef {object} Comment
 * @property {string} file
 * @property {number} line
 * @property {boolean} isRemoved whether `line` counts in the old file
 * @property {string} code the line itself
 * @property {string} text
 */

/** Names the question that comments are for. Where there is none, lines take no comments. */
export const CommentsFor = createContext(/** @type {string | undefined} */ (undefined));

/** @type {Comment[]} */
const NONE = [];

/** @param {string | undefined} question */
export function useCommentsFor(question) {
  const [comments, setComments] = useDraft(`comments ${question}`, NONE);
  return { comments, setComments, takesComments: question !== undefined };
}

export function useComments() {
  return useCommentsFor(useContext(CommentsFor));
}

/** @param {Comment[]} comments */
export function commentsAsText(comments) {
  const written = comments.filter(({ text }) => text.trim());
  const inOrder = written.toSorted((a, b) => a.file.localeCompare(b.file) || a.line - b.line);
  const paragraph = (/** @type {Comment} */ { file, line, isRemoved, code, text }) =>
    `${file}:${line}${isRemoved ? " (removed line)" : ""}\n> ${code.trim().slice(0, 200)}\n${text.trim()}`;
  return inOrder.map(paragraph).join("\n\n");
}

/**
 * The text field of a form that comments go into, and the way to add them to a draft.
 * @param {Input | null | undefined} form
 * @returns {{ title: string, index?: number, add(draft: any, text: string): unknown } | undefined}
 */
export function notesField(form) {
  const joined = (/** @type {string} */ notes, /** @type {string} */ text) => (notes.trim() ? `${notes.trimEnd()}\n\n${text}` : text);
  if (form?.kind === "text") return { title: "the answer", add: joined };
  if (form?.kind !== "group" || form.isOptional) return undefined;
  const texts = form.fields.filter(({ input }) => input.kind === "text");
  const named = texts.find(({ name }) => /note|comment|feedback|reason|review|remark|message|change/i.test(name ?? ""));
  const field = named ?? texts[0];
  if (!field) return undefined;
  const index = form.fields.indexOf(field);
  return { title: fieldTitle(field.name ?? ""), index, add: (draft, text) => draft.with(index, joined(draft[index], text)) };
}

/** @param {{ comment: Comment, change: (comment: Comment | undefined) => void }} props */
export function CommentBox({ comment, change }) {
  const area = useRef(/** @type {HTMLElement | null} */ (null));
  useLayoutEffect(() => {
    if (!comment.text) area.current?.focus();
  }, []);
  const onKeyDown = (/** @type {KeyboardEvent} */ event) => {
    if (event.key !== "Escape" || comment.text) return;
    event.preventDefault();
    change(undefined);
  };
  return html`<div class="comment">
    <textarea
      ref=${area}
      rows="2"
      aria-label="Comment on line ${comment.line} of ${comment.file}"
      placeholder="This goes into the notes of your answer."
      value=${comment.text}
      onInput=${typed((text) => change({ ...comment, text }))}
      onKeyDown=${onKeyDown}
    />
    <${Button} label="Remove the comment" symbol="close" kind="bare" onClick=${() => change(undefined)} />
  </div>`;
}
