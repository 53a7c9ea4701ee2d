/** Finds the dual-stack settings with which a cluster would not start, or would run out of node ranges. */
import ipaddr from "ipaddr.js";
import type { Cluster } from "../cluster/cluster.js";
import { familiesOf, isDualStack, rangeOf } from "../settings/families.js";
import type { ConfigFault } from "../settings/kubeadm-inputs.js";
import { prefixOf } from "../settings/ranges.js";
import { controllerFlag, IPV6_MASK_FLAG, ipv6NodeMask, MOST_NODE_BITS } from "./node-masks.js";

type View = Pick<Cluster, "settings" | "record" | "pools">;

const UNROUTABLE = ["unspecified", "loopback", "linkLocal", "multicast", "ipv4Mapped"];

function rangeFaults({ settings }: View): ConfigFault[] {
  return (["pod_cidr", "service_cidr"] as const).flatMap((input) => {
    const range = rangeOf(settings[input], "IPv6");
    if (!range || !UNROUTABLE.includes(ipaddr.parseCIDR(range)[0].range())) return [];
    return { input, message: `${range} cannot be routed. Choose a range in fd00::/8, or a global one that is yours.` };
  });
}

function maskFaults({ settings, pools }: View): ConfigFault[] {
  const range = rangeOf(settings.pod_cidr, "IPv6")!;
  const mask = ipv6NodeMask(settings);
  const bits = mask - prefixOf(range);
  const nodes = pools.reduce((sum, { hosts }) => sum + hosts.length, 0);
  const input = "controller_manager_args";
  if (controllerFlag(settings, "node-cidr-mask-size") !== undefined) {
    const message = `node-cidr-mask-size is for one family only. Use node-cidr-mask-size-ipv4 and ${IPV6_MASK_FLAG}.`;
    return [{ input, message }];
  }
  const isGiven = controllerFlag(settings, IPV6_MASK_FLAG) !== undefined;
  if (isGiven && !(Number.isInteger(bits) && bits >= 0 && bits <= MOST_NODE_BITS && mask <= 126)) {
    const most = Math.min(prefixOf(range) + MOST_NODE_BITS, 126);
    return [{ input, message: `${IPV6_MASK_FLAG} must be from ${prefixOf(range)} to ${most} for ${range}.` }];
  }
  if (2 ** bits >= Math.max(nodes, 1)) return [];
  const room = `${range} has room for ${Math.floor(2 ** bits)} nodes with a /${mask} each, and the cluster has ${nodes}.`;
  return [{ input: "pod_cidr", message: `${room} Choose a larger range, such as a /48.` }];
}

/** A cluster that was made elsewhere has the ranges that it has. */
export function dualStackFaults(cluster: View): ConfigFault[] {
  const { pod_cidr, service_cidr, existing } = cluster.settings;
  if (existing || cluster.record.inherited || ![pod_cidr, service_cidr].some(isDualStack)) return [];
  const [pods, services] = [pod_cidr, service_cidr].map((cidrs) => familiesOf(cidrs).join(" and "));
  if (pods === services) return [...rangeFaults(cluster), ...maskFaults(cluster)];
  const message = `It has ${services}, but pod_cidr has ${pods}. For dual stack, give both the same families in the same order.`;
  return [{ input: "service_cidr", message }];
}
