import { splitAddress, type Machine } from "../../settings/machine.js";
import type { Facts, InterfaceAddress } from "./facts.js";
import { canonicalAddress as canonical } from "../../settings/ranges.js";
import { type Family, familyOf, primaryRange, secondFamily } from "../../settings/families.js";
import type { HostSpec } from "../system/spec.js";

/** How a machine appears in the cluster. */
export interface Identity {
  address: string;
  /** The HostName, if the address is an alias in the SSH configuration. */
  sshHost?: string;
  /** The Node's name, in lower case. */
  name: string;
  nodeAddress: string;
  /** Its address of the other family. Only a node of a dual-stack cluster has one. */
  secondAddress?: string;
  interface: string;
  machineId: string;
  productUuid?: string;
  arch: string;
  gpus: number;
  iptablesBackend: "nft" | "legacy";
}

/** Interfaces that container networks make. Their addresses never reach another machine. */
const containerInterface =
  /^(cni|weave|datapath|flannel|cali|tunl|vxlan|cilium|lxc|kube-|docker|br-[0-9a-f]{12}|virbr|veth|nodelocaldns)/;

const listedHost = ({ address }: Machine): string => splitAddress(address)?.host ?? address;

/** The addresses that could be the node's. The default family is that of the first pod range. */
export function usableAddresses(
  facts: Facts,
  spec: HostSpec,
  family: Family = familyOf(primaryRange(spec.podCidr)),
): InterfaceAddress[] {
  const floating = spec.needs.floatingAddresses.map(canonical);
  return facts.interfaces.filter(
    ({ name, address }) =>
      !containerInterface.test(name) && !floating.includes(canonical(address)) && familyOf(address) === family,
  );
}

const findAddress = (among: InterfaceAddress[], wanted: string[]): InterfaceAddress | undefined =>
  among.find(({ address }) => wanted.map(canonical).includes(canonical(address)));

const reachedAt = (machine: Machine, facts: Facts): string[] => [
  listedHost(machine),
  facts.sshHost ?? "",
  ...facts.resolvedAddresses,
];

function likeliest(usable: InterfaceAddress[], facts: Facts): InterfaceAddress | undefined {
  const defaults = facts.routes.filter((route) => route.destination === "default");
  return (
    defaults.flatMap((route) => usable.filter(({ name }) => name === route.interface))[0] ??
    (usable.length === 1 ? usable[0] : undefined)
  );
}

/**
 * The address from the inputs; else the one by which we reach the machine, since the default route of a machine with
 * two interfaces often leads to a NAT that its peers cannot cross; else the default route's; else the only one.
 */
export function chooseAddress(machine: Machine, facts: Facts, spec: HostSpec): InterfaceAddress | undefined {
  if (machine.nodeAddress) return findAddress(facts.interfaces, [machine.nodeAddress]);
  const usable = usableAddresses(facts, spec);
  return findAddress(usable, reachedAt(machine, facts)) ?? likeliest(usable, facts);
}

/** Like `chooseAddress`, but an address on the node address's interface comes first, and a fixed one before a lease. */
export function chooseSecondAddress(machine: Machine, facts: Facts, spec: HostSpec): InterfaceAddress | undefined {
  const family = secondFamily(spec.podCidr, spec.serviceCidr);
  if (!family) return undefined;
  const ofFamily = facts.interfaces.filter(({ address }) => familyOf(address) === family);
  if (machine.secondAddress) return findAddress(ofFamily, [machine.secondAddress]);
  const usable = usableAddresses(facts, spec, family)
    .filter(({ state }) => state !== "failing")
    .toSorted((a, b) => Number(a.state === "leased") - Number(b.state === "leased"));
  const first = chooseAddress(machine, facts, spec);
  const beside = usable.filter(({ name }) => name === first?.name);
  const reached = reachedAt(machine, facts);
  return findAddress(beside, reached) ?? beside[0] ?? findAddress(usable, reached) ?? likeliest(usable, facts);
}

export function identify(machine: Machine, facts: Facts, spec: HostSpec): Identity {
  const chosen = chooseAddress(machine, facts, spec);
  const fallback = chosen ?? usableAddresses(facts, spec)[0];
  const second = chooseSecondAddress(machine, facts, spec);
  return {
    address: machine.address,
    ...(facts.sshHost && facts.sshHost !== listedHost(machine) ? { sshHost: facts.sshHost } : {}),
    name: (machine.nodeName || facts.hostname).toLowerCase().replace(/\.$/, ""),
    nodeAddress: chosen?.address ?? (machine.nodeAddress || fallback?.address) ?? machine.address,
    ...(second && { secondAddress: second.address }),
    interface: fallback?.name ?? "",
    machineId: facts.machineId,
    ...(facts.productUuid ? { productUuid: facts.productUuid } : {}),
    arch: facts.arch,
    gpus: facts.gpus,
    iptablesBackend: facts.iptablesBackend,
  };
}
