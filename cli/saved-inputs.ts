/**
 * Decides what to believe of the inputs that are saved in the cluster. Others can write those, so they must never
 * choose one of the operator's files or secrets, a URL to fetch, a login or a proxy.
 */
import { isDeepStrictEqual } from "node:util";
import type { Properties } from "../plugin/context.js";
import { hasCalls } from "../orchestrator/dsl/calls.js";
import { isMapping, mapValues } from "../orchestrator/dsl/values.js";
import { valueAt } from "../plugin/settings/kubeadm-documents.js";
import { readPools, withValue } from "./apply-pools.js";

/** The inputs that can describe the cluster alone. One that is not listed, such as a new one, is never believed. */
const DESCRIPTIVE = new Set([
  ...["calico", "cilium", "flannel"],
  ...[
    "addon_manifests",
    "addons",
    "app_manifests",
    "auto_renew_certificates",
    "balancer_image",
    "batch_size",
    "cluster_name",
  ],
  ...["containerd_config", "dashboard", "dns_enabled", "external_cloud_provider", "extra_files", "extra_sans"],
  ...["image_repository", "kube_proxy", "kubeadm_config", "registries", "snapshots", "weave"],
  ...["load_balancer", "metrics", "storage"],
  ...["audit", "cis_defaults", "encrypt_secrets", "oidc"],
]);
const FLAGS_AND_POOL_SETTINGS = /(^|_)(args|labels|taints|ingress|user_kubeconfig)$/;
const SOURCE_KEY = /(^|_)(file|secret|url)$|^(chart|repo)$/;
const NODE_KEYS = ["node_address", "second_address", "node_name", "labels", "taints"];

function namesSource(value: unknown): boolean {
  if (typeof value !== "object" || value === null) return false;
  return Object.entries(value).some(([key, item]) => SOURCE_KEY.test(key) || namesSource(item));
}

const isLiteral = (value: unknown): boolean => !hasCalls(value) && !namesSource(value);

function parse(text: string): Properties {
  try {
    const value: unknown = JSON.parse(text);
    return isMapping(value) ? value : {};
  } catch {
    return {};
  }
}

/** A host's entry without its login. */
function nodeEntry(address: string, entry: unknown): unknown {
  const kept = Object.entries(isMapping(entry) ? entry : {}).filter(
    ([key, value]) => NODE_KEYS.includes(key) && isLiteral(value),
  );
  return kept.length > 0 ? { address, ...Object.fromEntries(kept) } : address;
}

/** The saved inputs that only describe the cluster, or that one of the operator's `own` sets of inputs has too. */
export function trustedInputs(text: string, own: Properties[], blueprint: string): Properties {
  const saved = parse(text);
  const trustedIn = (table: Properties, prefix = ""): Properties =>
    Object.fromEntries(
      Object.entries(table).filter(
        ([name, value]) =>
          ((DESCRIPTIVE.has(name) || FLAGS_AND_POOL_SETTINGS.test(name)) && isLiteral(value)) ||
          own.some((inputs) => isDeepStrictEqual(valueAt(inputs, prefix + name), value)),
      ),
    );
  const worker_pools = mapValues(isMapping(saved.worker_pools) ? saved.worker_pools : {}, (pool, name) =>
    trustedIn(isMapping(pool) ? pool : {}, `worker_pools.${name}.`),
  );
  let trusted: Properties = { ...trustedIn(saved), worker_pools };

  const ownPools = own.flatMap((inputs) => readPools(inputs, blueprint));
  for (const { input, entries } of readPools(saved, blueprint).filter(({ entries }) => entries.size > 0)) {
    const hosts = [...entries].map(([address, entry]) => {
      const known = ownPools.flatMap((pool) => pool.entries.get(address) ?? []);
      return known.find((each) => isDeepStrictEqual(each, entry)) ?? known[0] ?? nodeEntry(address, entry);
    });
    trusted = withValue(trusted, input.split("."), hosts) as Properties;
  }
  return trusted;
}
