// For the web page. `.ci/run` installs ESLint outside the project, and names that place in NODE_PATH.
import { createRequire } from "node:module";

const require = createRequire(import.meta.url);
const { configs } = require("@eslint/js");
const { browser } = require("globals");

const parsesHtml = ["innerHTML", "outerHTML", "insertAdjacentHTML", "srcdoc"].map(property => ({ property }));

export default [
  configs.recommended,
  {
    languageOptions: { globals: browser },
    rules: {
      eqeqeq: "error",
      "no-eval": "error",
      "no-implied-eval": "error",
      "no-restricted-properties": ["error", ...parsesHtml],
      "no-shadow": "error",
      "prefer-const": "error",
    },
  },
];
