/** Finds the file that a blueprint's name or import stands for. Nothing is downloaded. */
import { realpathSync, statSync } from "node:fs";
import { dirname, isAbsolute, join, relative, resolve, sep } from "node:path";
import { KubewrightError } from "../../plugin/errors.js";
import { expandHome, packageRoot } from "../../plugin/home.js";

const TYPES = "cloudify/types/types.yaml";
const TYPES_URL = /^https?:\/\/(?:www\.)?(?:cloudify\.co|getcloudify\.org)\/spec\/cloudify\/[^/]+\/types\.yaml$/;

export function isFile(path: string): boolean {
  try {
    return statSync(path, { throwIfNoEntry: false })?.isFile() ?? false;
  } catch {
    return false;
  }
}

export function isInside(folder: string, path: string): boolean {
  const way = relative(folder, path);
  return way !== ".." && !way.startsWith(`..${sep}`) && !isAbsolute(way);
}

function shipped(name: string): string | undefined {
  const base = /^(?:blueprints\/)?([\w-]+)(?:\.yaml)?$/.exec(name)?.[1];
  const path = base && join(packageRoot(), "blueprints", `${base}.yaml`);
  return path && isFile(path) ? path : undefined;
}

/** The absolute path of a blueprint: the named file, or else the shipped blueprint of that name. */
export function findBlueprint(name: string): string {
  const path = resolve(expandHome(name));
  const found = isFile(path) ? path : shipped(name);
  if (found) return found;
  throw new KubewrightError({
    code: "blueprint-not-found",
    message: `There is no blueprint file ${name}.`,
    advice: "Give the path of a YAML file, or the name of a blueprint that ships with kubewright.",
  });
}

export interface Importer {
  file: string;
  /** The main blueprint's folder. */
  folder: string;
  root: string | undefined;
}

export function findImport(name: string, { file, folder, root }: Importer): { path: string } | { problem: string } {
  const isTypes = name === TYPES || TYPES_URL.test(name);
  const override = process.env.KUBEWRIGHT_TYPES;
  if (isTypes && override) {
    if (isFile(override)) return { path: resolve(override) };
    return { problem: `KUBEWRIGHT_TYPES names ${override}, which is not a file.` };
  }
  if (TYPES_URL.test(name)) return { path: join(packageRoot(), TYPES) };
  if (/^plugin:kubewright(?:\?|$)/.test(name)) return { path: join(packageRoot(), "plugin.yaml") };
  if (name.startsWith("plugin:")) return { problem: `${name} is not supported: the only plugin is kubewright.` };
  if (/^(?:blueprint:|[a-z]+:\/\/)/.test(name)) {
    return { problem: `${name} is not fetched. Save the file beside the blueprint and import it by its path.` };
  }

  // The package's own files import each other, wherever an upload is confined to.
  const confined = root !== undefined && isInside(root, file);
  const outside = { problem: `${name} is outside the blueprint's folder. Put the file into the archive.` };
  // A shipped blueprint must not take a user's unrelated plugin.yaml for ours.
  const bases = dirname(file) === join(packageRoot(), "blueprints") ? [dirname(file)] : [dirname(file), folder];
  for (const path of bases.map((base) => resolve(base, name))) {
    if (confined && !isInside(root, path)) return outside;
    if (isFile(path)) return confined && !isInside(root, realpathSync(path)) ? outside : { path };
  }
  const packaged = isTypes || name === "plugin.yaml" ? join(packageRoot(), name) : shipped(name);
  return packaged && isFile(packaged) ? { path: packaged } : { problem: `The import ${name} does not exist.` };
}
