/** Builds dist/. Scripts share chunks with each other, so one process has one pool of SSH connections. */
import { build } from "esbuild";
import { chmodSync, existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import manifest from "../package.json" with { type: "json" };

/** Libraries that every workflow loads, most of them of many small files. Node starts faster from one file. */
const INLINED = ["zod", "ajv", "semver", "ipaddr.js", "p-limit", "smol-toml", "fastest-levenshtein", "log-update"];

const scripts = existsSync("scripts") ? readdirSync("scripts", { recursive: true, encoding: "utf8" }) : [];
const programs = ["index.ts", "bin/kubewright.ts", "bridge/runner.ts"].filter((file) => existsSync(file));

rmSync("dist/chunks", { recursive: true, force: true });
const { metafile } = await build({
  entryPoints: [...programs, ...scripts.filter((file) => file.endsWith(".ts")).map((file) => `scripts/${file}`)],
  outdir: "dist",
  outbase: ".",
  chunkNames: "chunks/[name]-[hash]",
  bundle: true,
  splitting: true,
  metafile: true,
  external: Object.keys(manifest.dependencies).filter((name) => !INLINED.includes(name)),
  format: "esm",
  platform: "node",
  target: "node20",
});
chmodSync("dist/bin/kubewright.js", 0o755);

const folders = Object.keys(metafile.inputs).flatMap(
  (path) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(path)?.[0] ?? [],
);
const notices = [...new Set(folders)].sort().map((folder) => {
  const licence = readdirSync(folder).find((name) => /^licen[cs]e/i.test(name));
  if (!licence) throw new Error(`${folder} is inlined, and has no licence file.`);
  return `# ${folder.replace(/.*node_modules\//, "")}\n\n${readFileSync(`${folder}/${licence}`, "utf8")}`;
});
writeFileSync("dist/third-party-notices.txt", notices.join("\n"));

if (existsSync("dashboard/main.tsx")) {
  await build({
    entryPoints: ["dashboard/main.tsx", "dashboard/index.html", "dashboard/icon.svg"],
    outdir: "dist/dashboard",
    bundle: true,
    minify: true,
    format: "esm",
    target: "es2022",
    loader: { ".html": "copy", ".svg": "copy" },
  });
}
