/** Finds the addresses of `load_balancer` that are not free, or that MetalLB could not serve. */
import type { Cluster } from "../cluster/cluster.js";
import { membersOf } from "../cluster/record.js";
import type { Identity } from "../host/checks/identity.js";
import { KubewrightError } from "../errors.js";
import { addressesOf } from "../kubeadm/approver.js";
import { rangesOverlap } from "../settings/address-ranges.js";
import { familiesOf, familyOf, rangesOf } from "../settings/families.js";
import { splitAddress } from "../settings/machine.js";
import { parseEndpoint } from "../settings/ranges.js";
import { balancedRanges } from "../settings/services.js";

type View = Pick<Cluster, "settings" | "requested" | "pools" | "record">;

/** An address or a range, and how a message names it. */
type Taken = [range: string, what: string];

const UNUSABLE = ["0.0.0.0/8", "127.0.0.0/8", "224.0.0.0/3", "::/127", "fe80::/10", "ff00::/8"];

const ofMachine = (machine: string, addresses: (string | undefined)[]): Taken[] =>
  addresses.flatMap((address): Taken[] =>
    address ? [[address, address === machine ? `the machine ${machine}` : `${address} of the machine ${machine}`]] : [],
  );

const ofMembers = (members: Identity[]): Taken[] =>
  members.flatMap((member) => ofMachine(member.address, [...addressesOf(member), member.sshHost]));

function takenIn({ settings, requested, pools, record }: View): Taken[] {
  // While the endpoint moves, both the former and the new one are in use.
  const endpoints = [settings, requested].flatMap(({ virtual_ip, control_plane_endpoint }): Taken[] => [
    [virtual_ip, `virtual_ip ${virtual_ip}`],
    [parseEndpoint(control_plane_endpoint)?.host ?? "", `control_plane_endpoint ${control_plane_endpoint}`],
  ]);
  return [
    ...pools
      .flatMap(({ machines }) => machines)
      .flatMap(({ address, nodeAddress, secondAddress }) =>
        ofMachine(address, [splitAddress(address)?.host, nodeAddress, secondAddress]),
      ),
    ...ofMembers([...membersOf(record), ...record.replaced]),
    ...endpoints,
    ...settings.external_etcd.endpoints.map((url): Taken => [
      URL.canParse(url) ? new URL(url).hostname.replace(/^\[|\]$/g, "") : "",
      `the external etcd ${url}`,
    ]),
    ...rangesOf(settings.pod_cidr).map((range): Taken => [range, `pod_cidr ${range}`]),
    ...rangesOf(settings.service_cidr).map((range): Taken => [range, `service_cidr ${range}`]),
    ...UNUSABLE.map((range): Taken => [range, `${range}, which is not for hosts on a network`]),
  ];
}

function overlaps(range: string, taken: Taken[]): string[] {
  const found = new Set(taken.filter(([other]) => rangesOverlap(range, other)).map(([, what]) => what));
  return found.size > 0 ? [`${range} overlaps ${[...found].join(", ")}.`] : [];
}

/** A sentence for each fault. */
export function addressFaults(cluster: View): string[] {
  const ranges = balancedRanges(cluster.settings);
  const taken = takenIn(cluster);
  const families = familiesOf(cluster.settings.service_cidr);
  return ranges.flatMap((range, index) => [
    ...overlaps(range, [...taken, ...ranges.slice(0, index).map((other): Taken => [other, other])]),
    ...(families.includes(familyOf(range)) ? [] : [`${range} is ${familyOf(range)}, and service_cidr is not.`]),
  ]);
}

/** For machines that are about to be claimed. The address of one that is listed by name is known only now. */
export function checkOutsideBalancedRanges({ settings }: Cluster, members: Identity[]): void {
  const faults = balancedRanges(settings).flatMap((range) => overlaps(range, ofMembers(members)));
  if (faults.length === 0) return;
  throw new KubewrightError({
    code: "bad-setting",
    message: `load_balancer: ${faults.join(" ")}`,
    advice: "Choose addresses that no machine has. No machine was changed.",
    input: "load_balancer",
  });
}
