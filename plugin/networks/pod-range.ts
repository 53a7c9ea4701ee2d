/** Checks that the pod range in a network's manifest fits pod_cidr. */
import ipaddr from "ipaddr.js";
import { containersOf, type KubeObject } from "../kubernetes/objects.js";
import { KubewrightError } from "../errors.js";
import { familyOf, isDualStack, rangeOf } from "../settings/families.js";
import { isRange } from "../settings/ranges.js";
import { parseJson } from "../json.js";

interface Setting {
  /** As the manifest names it. */
  field: string;
  value: unknown;
  /** The network takes each node's range from Kubernetes, and starts only if its own range contains that. */
  encloses?: true;
}

const dataOf = (object: KubeObject): Record<string, unknown> =>
  (object.kind === "ConfigMap" && (object.data as Record<string, unknown> | undefined)) || {};

/** Flannel's configuration, which Canal has too. */
export function flannelConfigOf(object: KubeObject): Record<string, unknown> | undefined {
  return parseJson(String(dataOf(object)["net-conf.json"])) as Record<string, unknown> | undefined;
}

function flannel(object: KubeObject): Setting[] {
  const config = flannelConfigOf(object);
  return ["Network", "IPv6Network"].map((key) => ({
    field: `${key} of net-conf.json`,
    value: config?.[key],
    encloses: true,
  }));
}

function familiesLackedByFlannel(object: KubeObject): string[] {
  const config = flannelConfigOf(object);
  if (!config) return [];
  return ["Network", "EnableIPv6", "IPv6Network"]
    .filter((key) => !config[key])
    .map((key) => `net-conf.json in the ConfigMap ${object.metadata.name} lacks ${key}`);
}

function calico({ apiVersion, kind, spec }: KubeObject): Setting[] {
  type Pool = { cidr?: string; disabled?: boolean; allowedUses?: string[] } | null | undefined;
  const installed = (spec as { calicoNetwork?: { ipPools?: Pool[] } } | undefined)?.calicoNetwork?.ipPools;
  const pools = [
    kind === "Installation" && apiVersion.startsWith("operator.tigera.io/") ? installed : [],
    kind === "IPPool" && apiVersion.includes("projectcalico.org/") ? (spec as Pool) : [],
  ].flat();
  return pools
    .filter((pool) => !pool?.disabled && (!Array.isArray(pool?.allowedUses) || pool.allowedUses.includes("Workload")))
    .map((pool) => ({ field: "cidr", value: pool?.cidr }));
}

function cilium(object: KubeObject): Setting[] {
  const data = dataOf(object);
  if (data.ipam !== "cluster-pool") return [];
  return ["cluster-pool-ipv4-cidr", "cluster-pool-ipv6-cidr"].map((field) => ({ field, value: data[field] }));
}

/** Calico's, Weave's and kindnet's. */
const VARIABLES = ["CALICO_IPV4POOL_CIDR", "CALICO_IPV6POOL_CIDR", "IPALLOC_RANGE", "POD_SUBNET"];

function variables(object: KubeObject): Setting[] {
  return containersOf(object).flatMap(({ image, env }) => {
    const given = (Array.isArray(env) ? env : []).flatMap((variable) =>
      variable?.name && VARIABLES.includes(variable.name) ? { field: variable.name, value: variable.value } : [],
    );
    const isWeave = /\/weave-kube\b/.test(image ?? "");
    return isWeave && given.length === 0 ? { field: "IPALLOC_RANGE, by default,", value: "10.32.0.0/12" } : given;
  });
}

function contains(outer: string, inner: string): boolean {
  const [[a, aBits], [b, bBits]] = [ipaddr.parseCIDR(outer), ipaddr.parseCIDR(inner)];
  return aBits <= bBits && b.match(a, aBits);
}

/**
 * The routes check, the firewall and kube-proxy all go by pod_cidr. A network that hands out addresses by itself can
 * run with another range all the same, so a cluster that is already `running` that way is not refused.
 */
export function checkPodRange(objects: KubeObject[], podCidr: string, { running }: { running: boolean }): void {
  const faults = objects.flatMap((object) =>
    [flannel, calico, cilium, variables]
      .flatMap((settingsIn) => settingsIn(object))
      .filter(({ encloses }) => encloses ?? !running)
      .flatMap(({ field, value, encloses }) =>
        (typeof value === "string" ? value.split(/[\s,]+/) : [])
          .filter(isRange)
          .filter((range) => {
            const pods = rangeOf(podCidr, familyOf(range));
            return pods && !(encloses ? contains(range, pods) : contains(pods, range));
          })
          .map((range) => `${field} is ${range} in the ${object.kind} ${object.metadata.name}`),
      ),
  );
  if (isDualStack(podCidr) && !running) faults.push(...objects.flatMap(familiesLackedByFlannel));
  if (faults.length === 0) return;
  throw new KubewrightError({
    code: "pod-range-differs",
    message: `network_manifest does not fit pod_cidr ${podCidr}: ${faults.join("; ")}.`,
    advice: `Put ${podCidr} in the manifest${running ? "" : ", or set pod_cidr to the manifest's range"}. No machine was changed.`,
    input: running ? "network_manifest" : "pod_cidr",
  });
}
