/** Copies what a blueprint needs at run time into the store, so that its source may move or change. */
import * as fs from "node:fs";
import { dirname, isAbsolute, join } from "node:path";
import { KubewrightError, messageOf } from "../../plugin/errors.js";
import { packageRoot } from "../../plugin/home.js";
import type { Plan } from "../dsl/plan.js";
import { isFile, isInside } from "../dsl/sources.js";
import type { SealedFiles } from "../store/sealed-files.js";
import { mapLocalFiles } from "../workflows/local-files.js";
import { isModule, scriptsOf, storedScript } from "../workflows/scripts.js";

/** Bundled CommonJS dependencies call `require`, which an ES module lacks. */
const REQUIRE = `import { createRequire as __createRequire } from "node:module";
const require = __createRequire(import.meta.url);`;

export async function storeFiles(
  files: SealedFiles,
  plan: Plan,
  source: string,
  target: string,
  root?: string,
): Promise<void> {
  const isOwn = (path: string): boolean => {
    const file = join(source, path);
    if (isAbsolute(path) || !isInside(source, file) || !isFile(file)) return false;
    return root === undefined || isInside(fs.realpathSync(root), fs.realpathSync(file));
  };
  const copy = (path: string): string => {
    if (!isOwn(path)) return path;
    const stored = withFolder(join(target, "files", path));
    fs.copyFileSync(join(source, path), stored);
    fs.chmodSync(stored, 0o600);
    return path;
  };

  const plugin = fs.readFileSync(join(packageRoot(), "plugin.yaml"), "utf8");
  for (const script of scriptsOf(plan)) {
    const isShipped = script.startsWith("scripts/") && isModule(script) && plugin.includes(script);
    if (isShipped && (source === packageRoot() || !isOwn(script))) continue;
    if (!isOwn(script)) {
      plan.unsupported.push(`The script ${script} is neither inside the blueprint's folder nor part of kubewright.`);
    } else if (isModule(script)) await bundle(source, script, storedScript(target, script));
    else {
      // Shell scripts often source their neighbours.
      const neighbours = fs.readdirSync(join(source, dirname(script))).filter((name) => /\.(ba)?sh$/.test(name));
      [script, ...neighbours.map((name) => join(dirname(script), name))].forEach(copy);
    }
  }
  for (const path of namedFiles(plan).filter(isOwn)) if (!files.store(target, path, join(source, path))) copy(path);
}

/** For a blueprint whose files an older kubewright stored in plain text. Its scripts stay as they are. */
export function sealStoredFiles(files: SealedFiles, plan: Plan, folder: string): void {
  const plain = join(folder, "files");
  const scripts = scriptsOf(plan).map((script) => join(plain, script));
  for (const path of namedFiles(plan)) {
    const file = join(plain, path);
    if (isAbsolute(path) || !isInside(plain, file) || !isFile(file) || scripts.includes(file)) continue;
    if (files.store(folder, path, file)) fs.rmSync(file);
  }
}

function namedFiles({ nodes }: Plan): string[] {
  const paths = new Set<string>();
  for (const { properties } of nodes) mapLocalFiles(properties, (path) => (paths.add(path), path));
  return [...paths];
}

async function bundle(source: string, script: string, output: string): Promise<void> {
  const { build } = await import("esbuild");
  try {
    const { outputFiles } = await build({
      absWorkingDir: source,
      entryPoints: [join(source, script)],
      bundle: true,
      write: false,
      external: ["kubewright"],
      format: "esm",
      platform: "node",
      target: "node20",
      banner: { js: REQUIRE },
      logLevel: "silent",
    });
    fs.writeFileSync(withFolder(output), outputFiles[0]?.contents ?? "", { mode: 0o600 });
  } catch (cause) {
    const message = `${script} does not compile. ${messageOf(cause)}`;
    throw new KubewrightError({ code: "script-invalid", message, advice: "Correct the script." }, { cause });
  }
}

function withFolder(file: string): string {
  fs.mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
  return file;
}
