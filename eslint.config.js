import js from "@eslint/js";
import { defineConfig, globalIgnores } from "eslint/config";
import globals from "globals";

export default defineConfig([
  globalIgnores([".venv/", "dist/"]),
  {
    files: ["gd_app/**/*.js"],
    extends: [js.configs.recommended],
    languageOptions: { globals: globals.browser },
    rules: {
      eqeqeq: "error",
      "no-var": "error",
      "prefer-const": "error",
      // There is no bundler, and player/scripts.py embeds only relative imports.
      "no-restricted-imports": ["error", { patterns: [{ regex: "^[^.]", message: "Use a relative path." }] }],
    },
  },
]);
