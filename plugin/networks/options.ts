/** The options that the networks from their makers' files have in common. */
import type * as z from "zod";
import type { Settings } from "../settings/cluster.js";
import { rangeOf } from "../settings/families.js";
import { atLeast, matching } from "../settings/values.js";

/** What VXLAN adds to a packet between IPv4 machines. Between IPv6 machines it is 20 bytes more. */
export const VXLAN_BYTES = 50;
const LEAST_IPV6_MTU = 1280;

export const commonOptions = {
  mtu: atLeast(576)
    .refine((mtu) => mtu <= 65000, "must be 65000 or less")
    .optional()
    .describe("The pods' MTU. The default follows from the MTU of the node's interface."),
  registry: matching(/^[a-z0-9][\w.-]*(:\d+)?(\/[a-z0-9][a-z0-9._-]*)*$/, "must be like registry.example.org/mirror")
    .optional()
    .describe("Where the images come from, in place of their maker's registry."),
};

export type CommonOptions = z.output<z.ZodObject<typeof commonOptions>>;

export function mtuFault({ network, pod_cidr }: Settings, { mtu }: CommonOptions): Record<string, string | false> {
  const tooSmall = mtu !== undefined && mtu < LEAST_IPV6_MTU && rangeOf(pod_cidr, "IPv6") !== undefined;
  return { [network]: tooSmall && `mtu must be ${LEAST_IPV6_MTU} or more for IPv6` };
}
