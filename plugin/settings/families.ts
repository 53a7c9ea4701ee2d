/**
 * Reads pod_cidr and service_cidr by address family. In the settings and in the record each is text in kubeadm's own
 * form: one range, or two with a comma between them. The first is of the cluster's primary family.
 */

export type Family = "IPv4" | "IPv6";

/** Of an address or of one range. */
export const familyOf = (address: string): Family => (address.includes(":") ? "IPv6" : "IPv4");

export function rangesOf(cidrs: string): string[] {
  return cidrs.split(",").map((cidr) => cidr.trim());
}

export const familiesOf = (cidrs: string): Family[] => rangesOf(cidrs).map(familyOf);

export const primaryRange = (cidrs: string): string => rangesOf(cidrs)[0]!;

export const rangeOf = (cidrs: string, family: Family): string | undefined =>
  rangesOf(cidrs).find((range) => familyOf(range) === family);

export const isDualStack = (cidrs: string): boolean => cidrs.includes(",");

/** The family of each node's second address, on a dual-stack cluster. */
export function secondFamily(podCidr: string, serviceCidr: string): Family | undefined {
  return familiesOf(isDualStack(serviceCidr) ? serviceCidr : podCidr)[1];
}
