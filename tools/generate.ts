/**
 * Writes all that derives from the definitions of the inputs: the properties in plugin.yaml, the blueprints,
 * inputs.schema.json and docs/reference.md. With --check, it fails if any of them is out of date.
 */
import { readFileSync, writeFileSync } from "node:fs";
import { clusterProperties, SHIPPED } from "../plugin/blueprint/layout.js";
import { renderBlueprint, toText } from "../plugin/blueprint/render.js";
import { declarations, inputsSchema } from "../plugin/blueprint/schema.js";
import { addonProperties, ingressProperties } from "../plugin/settings/addon.js";
import type { Shape } from "../plugin/settings/define.js";
import { hostProperties, masterProperties, workerProperties } from "../plugin/settings/node.js";
import { reference } from "./reference.js";

const NOTICE = "# `npm run generate` writes this from the definitions in plugin/settings/.\n";
const PROPERTIES: Record<string, Shape> = {
  Cluster: clusterProperties,
  Host: hostProperties,
  Master: masterProperties,
  Worker: workerProperties,
  Ingress: ingressProperties,
  Addon: addonProperties,
};

const plugin = readFileSync("plugin.yaml", "utf8").replace(
  /^( {2}cloudify\.nodes\.kubeadm\.(\w+):\n.*\n {4}properties:\n)(?: {6}.*\n)+/gm,
  (_, head: string, type: string) =>
    head + (NOTICE + toText(declarations(PROPERTIES[type]!), 2)).replace(/^(?=.)/gm, "      "),
);
const files: [string, string][] = [
  ["plugin.yaml", plugin],
  ...Object.entries(SHIPPED).map(([name, layout]): [string, string] => [
    `blueprints/${name}`,
    NOTICE + renderBlueprint(layout),
  ]),
  ["inputs.schema.json", `${JSON.stringify(inputsSchema(SHIPPED["cluster.yaml"]), null, 2)}\n`],
  ["docs/reference.md", reference(plugin)],
];

for (const [file, text] of files) {
  if (!process.argv.includes("--check")) writeFileSync(file, text);
  else if (readFileSync(file, "utf8") !== text) {
    console.error(`${file} is out of date. Run: npm run generate`);
    process.exitCode = 1;
  }
}
