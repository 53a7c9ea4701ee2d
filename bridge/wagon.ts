/** Builds what `cfy plugins upload` takes. It starts from dist/, so it works in the installed package too. */
import { build } from "esbuild";
import { execFile } from "node:child_process";
import { cp, mkdir, readdir, readFile, writeFile } from "node:fs/promises";
import { join, resolve } from "node:path";
import { promisify } from "node:util";
import { KubewrightError, messageOf } from "../plugin/errors.js";
import { packageRoot, withTemporaryFolder } from "../plugin/home.js";
import { thirdPartyNotices } from "./notices.js";

/** The CommonJS packages in the bundle expect these, which an ES module does not have. */
const COMMONJS_GLOBALS = [
  'import { createRequire as kubewrightCreateRequire } from "node:module";',
  "const require = kubewrightCreateRequire(import.meta.url);",
  "const __dirname = import.meta.dirname, __filename = import.meta.filename;",
].join("\n");

export function buildPlugin(output: string): Promise<{ wagon: string; pluginYaml: string; blueprints: string }> {
  return withTemporaryFolder(async (stage) => {
    await stagePackage(join(stage, "source"));
    const name = await createWagon(join(stage, "source"), join(stage, "out"));
    const built = { wagon: resolve(output, name), pluginYaml: resolve(output, "plugin.yaml") };
    await mkdir(output, { recursive: true });
    await cp(join(stage, "out", name), built.wagon);
    await writeFile(built.pluginYaml, await readFile(join(packageRoot(), "plugin.yaml")));
    return { ...built, blueprints: await writeBlueprints(resolve(output, "blueprints")) };
  });
}

/** On a manager, a blueprint imports the uploaded plugin in place of the file. */
async function writeBlueprints(folder: string): Promise<string> {
  const source = join(packageRoot(), "blueprints");
  await cp(source, folder, { recursive: true });
  for (const name of (await readdir(source)).filter((each) => each.endsWith(".yaml"))) {
    const text = await readFile(join(source, name), "utf8");
    await writeFile(join(folder, name), text.replace(/^ {2}- plugin\.yaml$/m, "  - plugin:kubewright"));
  }
  return folder;
}

async function stagePackage(source: string): Promise<void> {
  const root = packageRoot();
  const { name, version } = JSON.parse(await readFile(join(root, "package.json"), "utf8")) as Record<string, string>;
  const js = join(source, "kubewright_bridge", "js");
  await cp(join(root, "bridge", "kubewright_bridge"), join(source, "kubewright_bridge"), {
    recursive: true,
    filter: (path) => !path.endsWith("__pycache__"),
  });
  await cp(join(root, "bridge", "pyproject.toml"), join(source, "pyproject.toml"));
  // wagon asks a setup.py for the name and the version.
  await writeFile(
    join(source, "setup.py"),
    `from setuptools import setup\n\nsetup(name="${name}", version="${version}")\n`,
  );

  const { metafile } = await build({
    entryPoints: ["dist/bridge/runner.js", "dist/scripts/**/*.js"].map((path) => `./${path}`),
    absWorkingDir: root,
    outbase: "dist",
    outdir: join(js, "dist"),
    chunkNames: "chunks/[name]-[hash]",
    bundle: true,
    splitting: true,
    format: "esm",
    platform: "node",
    target: "node20",
    banner: { js: COMMONJS_GLOBALS },
    // ssh2 works without its native parts, and without them one wagon fits every platform.
    external: ["*.node", "cpu-features"],
    logLevel: "error",
    metafile: true,
  });
  await writeFile(join(source, "THIRD-PARTY-NOTICES"), await thirdPartyNotices(root, Object.keys(metafile.inputs)));
  await cp(join(root, "LICENSE"), join(source, "LICENSE"));
  await writeFile(join(js, "package.json"), JSON.stringify({ name, version, type: "module" }));
  await cp(join(root, "plugin.yaml"), join(js, "plugin.yaml"));
}

async function createWagon(source: string, folder: string): Promise<string> {
  // With no isolation pip downloads nothing, so this works offline.
  const options = ["--output-directory", folder, "--pyver", "3", "--wheel-args=--no-build-isolation"];
  try {
    await promisify(execFile)("wagon", ["create", source, ...options]);
    const [name] = await readdir(folder);
    if (!name) throw new Error("it wrote no file");
    return name;
  } catch (error) {
    throw new KubewrightError({
      code: "wagon-failed",
      message: `wagon create failed: ${messageOf(error)}`,
      advice: 'Activate a Python environment made with: pip install cloudify==7.0.5 wheel "setuptools<80"',
    });
  }
}
