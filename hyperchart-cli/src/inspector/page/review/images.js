// An image, or two versions of one beside each other.

import { html, useState } from "../base/ui.js";

/** @param {string} path */
export function isImage(path) {
  return /\.(png|jpe?g|gif|webp|avif|ico|svg)$/i.test(path);
}

/** @param {string} path */
export function isMarkdown(path) {
  return /\.(md|markdown)$/i.test(path);
}

/** @param {{ caption: string, src: string }} props */
function Version({ caption, src }) {
  const [note, setNote] = useState("");
  const onLoad = (/** @type {{ currentTarget: HTMLImageElement }} */ { currentTarget: image }) =>
    setNote(`${image.naturalWidth} × ${image.naturalHeight}`);
  return html`<figure>
    <figcaption><strong>${caption}</strong><span class="doc">${note}</span></figcaption>
    <img src=${src} alt=${caption} onLoad=${onLoad} onError=${() => setNote("This is no image that the browser can show.")} />
  </figure>`;
}

/** @param {{ before?: string, after?: string }} props the addresses of the versions that there are */
export function Images({ before, after }) {
  return html`<div class="images">
    ${before && html`<${Version} key=${before} caption="Before" src=${before} />`}
    ${after && html`<${Version} key=${after} caption=${before ? "After" : "Image"} src=${after} />`}
  </div>`;
}
