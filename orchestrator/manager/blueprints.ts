import { load } from "js-yaml";
import { createHash, randomUUID } from "node:crypto";
import { existsSync, readdirSync, readFileSync, realpathSync, rmSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { pathToFileURL } from "node:url";
import type { Properties } from "../../plugin/context.js";
import { KubewrightError } from "../../plugin/errors.js";
import { packageRoot } from "../../plugin/home.js";
import { parseBlueprint, parseBlueprintSync } from "../dsl/parse.js";
import { findBlueprint } from "../dsl/sources.js";
import type { Plan } from "../dsl/plan.js";
import { PLUGIN } from "../dsl/plugin.js";
import { explainFault } from "../store/faults.js";
import type { BlueprintRecord } from "../store/records.js";
import { sealPlan } from "../store/sealing.js";
import type { Store } from "../store/store.js";
import { shippedModule } from "../workflows/scripts.js";
import { storeFiles } from "./blueprint-files.js";
import type { Blueprint, ShippedBlueprint } from "../store/resources.js";

const shippedFolder = (): string => join(packageRoot(), "blueprints");

const { default: render } = (await import(pathToFileURL(shippedModule(PLUGIN.renderer)).href)) as {
  default: (fileName: string, inputs: Properties) => string | undefined;
};

/** A command reads a shipped blueprint several times, as it is and as rendered. These are the latest plans, in JSON. */
const parsed = new Map<string, string>();
const MOST_PARSED = 8;

function parseShipped(file: string, text?: string): Plan {
  const key = `${file}\n${text ?? readFileSync(file, "utf8")}`;
  const json = parsed.get(key) ?? JSON.stringify(parseBlueprintSync(file, { text }));
  parsed.set(key, json);
  if (parsed.size > MOST_PARSED) parsed.delete(parsed.keys().next().value!);
  return JSON.parse(json) as Plan;
}

/** The plan of a shipped blueprint, with the nodes that these inputs ask for. Any other blueprint has none. */
export function renderedPlan(file: string, inputs: Properties): Plan | undefined {
  const text = realpathSync(dirname(file)) === shippedFolder() ? render(basename(file), inputs) : undefined;
  return text === undefined ? undefined : parseShipped(file, text);
}

export function renderedFor(blueprint: BlueprintRecord, inputs: Properties): BlueprintRecord {
  const file = shippedFile(blueprint);
  return { ...blueprint, plan: (file && renderedPlan(file, inputs)) || blueprint.plan };
}

let digest: string | undefined;

/** Changes whenever what a stored plan takes from the package does. */
export function packageDigest(): string {
  const shipped = readdirSync(shippedFolder()).filter((name) => name.endsWith(".yaml"));
  const files = ["../plugin.yaml", "../cloudify/types/types.yaml", ...shipped.sort()];
  return (digest ??= files
    .reduce((hash, name) => hash.update(readFileSync(join(shippedFolder(), name))), createHash("sha256"))
    .digest("hex"));
}

export function shippedFile({ shipped, main_file_name }: BlueprintRecord): string | undefined {
  const file = join(shippedFolder(), main_file_name);
  return shipped && existsSync(file) ? file : undefined;
}

export async function parseSealed(store: Store, file: string, root?: string): Promise<Plan> {
  const isShipped = root === undefined && dirname(file) === shippedFolder();
  const plan = isShipped ? parseShipped(file) : await parseBlueprint(file, { root });
  return sealPlan(plan, (value) => store.secrets.sealInline(value));
}

/** Parses a blueprint and copies its files. Until a stored record names its folder, `discardFiles` removes it. */
export async function readBlueprint(store: Store, id: string, name: string, root?: string): Promise<BlueprintRecord> {
  const file = findBlueprint(name);
  const plan = await parseSealed(store, file, root);
  const source = realpathSync(dirname(file));
  const now = new Date().toISOString();
  const shipped = source === shippedFolder();
  const source_file = shipped || root !== undefined ? undefined : file;
  const origin = { main_file_name: basename(file), shipped, source_file, package: packageDigest() };
  const record = { id, plan, ...origin, folder: randomUUID(), created_at: now, updated_at: now };
  try {
    await storeFiles(store.files, plan, source, store.blueprintFolder(record.folder), root);
  } catch (error) {
    rmSync(store.blueprintFolder(record.folder), { recursive: true, force: true });
    throw explainFault(store.blueprintFolder(record.folder), error);
  }
  return record;
}

/** A shipped blueprint is read afresh, so that an update brings what a newer kubewright does differently. */
export async function currentVersion(store: Store, blueprint: BlueprintRecord): Promise<BlueprintRecord> {
  const file = shippedFile(blueprint);
  return file ? readBlueprint(store, blueprint.id, file) : blueprint;
}

export function discardFiles(store: Store, { folder }: BlueprintRecord): void {
  const users = [...store.blueprints.all(), ...store.deployments.all().map(({ blueprint }) => blueprint)];
  if (users.some((user) => user.folder === folder)) return;
  store.files.close(store.blueprintFolder(folder));
  rmSync(store.blueprintFolder(folder), { recursive: true, force: true });
}

export class Blueprints {
  constructor(private readonly store: Store) {}

  /** Parses, and stores a copy of what the blueprint needs. `root` confines its imports. */
  async upload(id: string, file: string, options: { root?: string; replace?: boolean } = {}): Promise<Blueprint> {
    const { store } = this;
    const record = await readBlueprint(store, id, file, options.root);
    const old = store.blueprints.find(id);
    try {
      checkNewId("blueprint", id, old !== undefined && !options.replace);
      store.blueprints.put(id, { ...record, created_at: old?.created_at ?? record.created_at });
    } finally {
      discardFiles(store, record);
    }
    if (old) discardFiles(store, old);
    return this.get(id);
  }

  get(id: string): Blueprint {
    return describe(this.store.blueprints.get(id));
  }

  isShipped(id: string): boolean {
    return shippedFile(this.store.blueprints.get(id)) !== undefined;
  }

  list(): Blueprint[] {
    return this.store.blueprints.all().map(describe);
  }

  delete(id: string): void {
    const record = this.store.blueprints.get(id);
    const users = this.store.deployments.all().filter(({ blueprint }) => blueprint.id === id);
    if (users.length > 0) {
      const message = `The blueprint "${id}" is in use by ${users.map((user) => user.id).join(", ")}.`;
      throw new KubewrightError({ code: "in-use", message, advice: "Uninstall those deployments first." });
    }
    this.store.blueprints.delete(id);
    this.store.dropUnusedInlineSecrets();
    discardFiles(this.store, record);
  }

  shipped(): ShippedBlueprint[] {
    const names = existsSync(shippedFolder()) ? readdirSync(shippedFolder()) : [];
    return names
      .filter((name) => name.endsWith(".yaml"))
      .flatMap((name) => {
        const file = join(shippedFolder(), name);
        const document = load(readFileSync(file, "utf8")) as {
          description?: string;
          tosca_definitions_version?: string;
        };
        if (!document.tosca_definitions_version || !("imports" in document)) return [];
        return [{ name: basename(name, ".yaml"), file, description: document.description ?? null }];
      });
  }
}

function describe({ folder, shipped, source_file, package: _digest, ...record }: BlueprintRecord): Blueprint {
  return { ...record, description: record.plan.description, state: "uploaded" };
}

/** Ids end up in file names, URLs and commands that we print. */
export function checkNewId(kind: "blueprint" | "deployment", id: string, isTaken: boolean): void {
  if (!/^[A-Za-z0-9][\w.-]{0,127}$/.test(id)) {
    const advice = "Use up to 128 letters, digits, dots, dashes and underscores, and start with a letter or digit.";
    throw new KubewrightError({ code: "bad-id", message: `"${id}" cannot name a ${kind}.`, advice });
  }
  if (isTaken) {
    const advice = `Choose another name, or delete it with \`kubewright ${kind}s delete ${id}\`.`;
    throw new KubewrightError({ code: "already-exists", message: `The ${kind} "${id}" already exists.`, advice });
  }
}
