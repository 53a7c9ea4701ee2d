/** Builds what `cfy plugins upload` takes. It starts from dist/, so it works in the installed package too. */
import { build } from "esbuild";
import { execFile } from "node:child_process";
import { cp, mkdir, readdir, readFile, writeFile } from "node:fs/promises";
import { join, resolve } from "node:path";
import { promisify } from "node:util";
import { KubewrightError, messageOf } from "../plugin/errors.js";
import { packageRoot, withTemporaryFolder } from "../plugin/home.js";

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

const NOTICE_FILE = /^(licen[sc]e|copying|notice)/i;

interface Manifest {
  name: string;
  version: string;
  license?: string;
}

async function noticeOf(folder: string): Promise<string> {
  const { name, version, license } = JSON.parse(await readFile(join(folder, "package.json"), "utf8")) as Manifest;
  const files = (await readdir(folder, { withFileTypes: true })).filter(
    (entry) => entry.isFile() && NOTICE_FILE.test(entry.name),
  );
  const texts = await Promise.all(files.map((file) => readFile(join(folder, file.name), "utf8")));
  // Some packages have their licence in the README.
  if (texts.length === 0) texts.push(await licenceInReadme(folder));
  return [`# ${name} ${version}${license ? ` (${license})` : ""}`, ...texts.map((text) => text.trim())].join("\n\n");
}

async function licenceInReadme(folder: string): Promise<string> {
  const name = (await readdir(folder)).find((each) => /^readme/i.test(each));
  const readme = name ? await readFile(join(folder, name), "utf8") : "";
  return /^(?:#+ *)?licen[sc]e\b[^]*/im.exec(readme)?.[0] ?? "The package has no licence text.";
}

/** `bundled` are the paths of the bundle's source files, relative to `root`. */
async function thirdPartyNotices(root: string, bundled: string[]): Promise<string> {
  const folders = new Set(bundled.flatMap((path) => /^.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(path)?.[0] ?? []));
  const notices = await Promise.all([...folders].sort().map((folder) => noticeOf(resolve(root, folder))));
  // The build has already inlined some packages into dist/.
  const inlined = await readFile(join(root, "dist", "third-party-notices.txt"), "utf8");
  return `${["kubewright's JavaScript includes these packages.", ...notices, inlined.trim()].join("\n\n\n")}\n`;
}
