import js from "@eslint/js";
import globals from "globals";

const page = "hyperchart-cli/src/inspector/page/**";

export default [
  js.configs.recommended,
  { rules: { eqeqeq: "error", "no-var": "error", "prefer-const": "error", "no-eval": "error" } },
  { ignores: [page], languageOptions: { globals: globals.node } },
  // Browser tests hand functions to the page.
  { files: [page, "tests/inspector/browser/**"], languageOptions: { globals: globals.browser } },
  {
    files: [page],
    rules: {
      "no-restricted-properties": [
        "error",
        ...["innerHTML", "outerHTML", "insertAdjacentHTML"].map((property) => ({
          property,
          message: "What a run says is text: build elements with html`…`.",
        })),
      ],
      "no-restricted-syntax": [
        "error",
        { selector: "TemplateElement[value.raw=/dangerouslySetInnerHTML/]", message: "What a run says is text." },
      ],
    },
  },
];
