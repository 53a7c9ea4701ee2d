/** `kubewright bundle`, from its flags and from the inputs of the cluster that the bundle is for. */
import { join } from "node:path";
import { type BundleRequest, contentsFor } from "../plugin/addons/bundled.js";
import { buildBundle } from "../plugin/bundle/build.js";
import { megabytes, progressOn } from "../plugin/bundle/progress.js";
import { parseRecipe } from "../plugin/bundle/recipe.js";
import { isA } from "../plugin/cluster/pools.js";
import type { NodeInfo, Secrets } from "../plugin/context.js";
import { HELM_PLATFORMS, OWN_PLATFORM } from "../plugin/helm/program.js";
import { packageRoot } from "../plugin/home.js";
import { secretFromEnvironment } from "../plugin/secret-value.js";
import { DEFAULTS, readSettings } from "../plugin/settings/cluster.js";
import { evaluate } from "../orchestrator/dsl/evaluate.js";
import { parseBlueprint } from "../orchestrator/dsl/parse.js";
import { preparePlan } from "../orchestrator/dsl/prepare.js";
import { renderedPlan } from "../orchestrator/manager/blueprints.js";
import type { Flags } from "./options.js";
import { misuse, onInterrupt, type Session } from "./session.js";

interface BundleFlags extends Flags {
  output: string;
  addon: string[];
  image: string[];
  helmPlatform?: string[];
}

/** The shipped blueprint that takes all the inputs of the others. */
const BLUEPRINT = "gpu-pool.yaml";

const secretOf = (session: Session, name: string): string | undefined =>
  secretFromEnvironment(name) ?? session.manager.secrets.value(name);

/** The nodes that decide what runs in the cluster. The bundle may be made where the machines' logins are not known. */
async function nodesFor(session: Session): Promise<NodeInfo[]> {
  const file = join(packageRoot(), "blueprints", BLUEPRINT);
  const { ssh: _, ...given } = session.inputs(await parseBlueprint(file));
  const { plan, inputs } = preparePlan(renderedPlan(file, given)!, given, session.locations);
  const scope = { plan, inputs, instances: [], secret: (name: string) => secretOf(session, name) };
  return plan.nodes
    .map(({ id, type_hierarchy, properties }): NodeInfo => ({ id, typeHierarchy: type_hierarchy, properties }))
    .filter((node) => isA(node, "Cluster") || isA(node, "Ingress") || isA(node, "Addon"))
    .map(({ properties: { worker_pools: _, addons: __, ...properties }, ...node }) => ({
      ...node,
      properties: evaluate(properties, scope),
    }));
}

function helmPlatforms(given: string[] | undefined, arch: string): string[] {
  if (given?.join() === "none") return [];
  const unknown = given?.find((platform) => !HELM_PLATFORMS.includes(platform));
  if (unknown)
    misuse(`There is no Helm for ${unknown}.`, `Give --helm-platform one of ${HELM_PLATFORMS.join(", ")}, or none.`);
  return given ?? [OWN_PLATFORM, `linux-${arch}`].filter((platform) => HELM_PLATFORMS.includes(platform));
}

export async function makeBundle(session: Session): Promise<void> {
  const flags = session.flags as BundleFlags;
  if (!flags.inputs && !flags.kubernetesVersion)
    misuse("It is not known what the bundle is for.", "Give -i INPUTS, or --kubernetes-version.");
  const cancel = new AbortController();
  onInterrupt(() => cancel.abort(new Error("Cancelled.")));
  const warn = (text: string): void => session.warn(text);
  const ctx = {
    signal: cancel.signal,
    secrets: { get: (name: string) => Promise.resolve(secretOf(session, name)) } as Secrets,
    logger: { debug: () => undefined, info: () => undefined, warn, error: warn },
  };
  const nodes = flags.inputs ? await nodesFor(session) : [];
  const cluster = nodes.find((node) => isA(node, "Cluster"));
  const settings = cluster && (await readSettings(ctx, cluster.properties));
  const options = { ...flags, kubernetesVersion: flags.kubernetesVersion ?? settings?.kubernetes_version };
  const { version, arch, mirror } = parseRecipe(options);
  const request: BundleRequest = {
    kubernetesVersion: version,
    network: flags.network ?? (settings ?? DEFAULTS).network,
    addons: flags.addon,
    helmPlatforms: helmPlatforms(flags.helmPlatform, arch),
    mirror,
    settings,
    nodes,
  };
  const { images, ...extras } = await contentsFor(ctx, request);
  const recipe = { ...parseRecipe({ ...options, image: [...images, ...flags.image] }), ...extras };
  const { file, size, sha256 } = await buildBundle(recipe, flags.output, progressOn(process.stderr), cancel.signal);
  process.stderr.write(`Kubernetes ${version} for ${arch}, ${megabytes(size)}. SHA-256:\n`);
  session.result({ file, size, sha256 }, () => `${sha256}  ${file}`);
}
