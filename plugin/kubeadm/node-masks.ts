/** How the controller manager divides a dual-stack cluster's IPv6 pod range among the nodes. */
import type { Settings } from "../settings/cluster.js";
import { isDualStack, rangeOf } from "../settings/families.js";
import { valueAt } from "../settings/kubeadm-documents.js";
import { documentOf } from "../settings/kubeadm-inputs.js";
import { prefixOf } from "../settings/ranges.js";

export const IPV6_MASK_FLAG = "node-cidr-mask-size-ipv6";
/** The controller manager makes at most 2^16 parts of a range. */
export const MOST_NODE_BITS = 16;

/** The value that the inputs give to one of the controller manager's flags. */
export function controllerFlag(settings: Settings, name: string): string | undefined {
  const listed = valueAt(documentOf(settings.kubeadm_config, "ClusterConfiguration"), "controllerManager.extraArgs");
  const found: unknown = Array.isArray(listed) ? listed.findLast((flag) => valueAt(flag, "name") === name) : undefined;
  return (valueAt(found, "value") as string | undefined) ?? settings.controller_manager_args[name];
}

/**
 * The prefix length of each node's IPv6 range. It is Kubernetes' /64 where that fits and leaves room for 256 nodes.
 * Otherwise there is room for as many nodes as can be, with at least 256 addresses each.
 */
export function ipv6NodeMask(settings: Settings): number {
  const given = controllerFlag(settings, IPV6_MASK_FLAG);
  if (given !== undefined) return Number(given);
  const range = rangeOf(settings.pod_cidr, "IPv6");
  const prefix = range && isDualStack(settings.pod_cidr) ? prefixOf(range) : 56;
  return prefix >= 48 && prefix <= 56 ? 64 : Math.min(prefix + MOST_NODE_BITS, 120);
}

export function nodeMaskFlags(settings: Settings): Record<string, string> {
  return isDualStack(settings.pod_cidr) ? { [IPV6_MASK_FLAG]: String(ipv6NodeMask(settings)) } : {};
}
