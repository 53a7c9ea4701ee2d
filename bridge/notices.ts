/** The licences of the npm packages that are bundled into the wagon. */
import { readdir, readFile } from "node:fs/promises";
import { join, resolve } from "node:path";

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
export async function thirdPartyNotices(root: string, bundled: string[]): Promise<string> {
  const folders = new Set(bundled.flatMap((path) => /^.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(path)?.[0] ?? []));
  const notices = await Promise.all([...folders].sort().map((folder) => noticeOf(resolve(root, folder))));
  // The build has already inlined some packages into dist/.
  const inlined = await readFile(join(root, "dist", "third-party-notices.txt"), "utf8");
  return `${["kubewright's JavaScript includes these packages.", ...notices, inlined.trim()].join("\n\n\n")}\n`;
}
