import js from "@eslint/js";
import globals from "globals";
import typescript from "typescript-eslint";

const forbid = (files, regex, message) => ({
  files,
  rules: { "no-restricted-imports": ["error", { patterns: [{ regex, message }] }] },
});

export default typescript.config(
  { ignores: ["dist/", "bridge/build/"] },
  js.configs.recommended,
  typescript.configs.recommended,
  { languageOptions: { globals: globals.node } },
  {
    files: ["**/*.{ts,tsx}"],
    ignores: ["test/**"],
    extends: [typescript.configs.recommendedTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
    rules: { "@typescript-eslint/explicit-module-boundary-types": "error" },
  },
  { rules: { "@typescript-eslint/no-unused-vars": ["error", { ignoreRestSiblings: true, argsIgnorePattern: "^_" }] } },
  forbid(["plugin/**", "scripts/**"], "\\./(orchestrator|lab|dashboard)/", "The plugin must run under any engine."),
  forbid(
    ["orchestrator/**"],
    "\\./(scripts/|lab/|plugin/(?!(context|errors|home|report|secrets/value)\\.js$))",
    "The engine knows only the plugin's contracts.",
  ),
  forbid(["dashboard/**"], "\\./(orchestrator|scripts|lab|plugin)/(?!report\\.js$)", "The page uses the REST API."),
);
