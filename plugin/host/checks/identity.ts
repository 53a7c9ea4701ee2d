import ipaddr from "ipaddr.js";
import { splitAddress, type Machine } from "../../settings/machine.js";
import type { Facts, InterfaceAddress } from "./facts.js";
import { rangesOf } from "../../settings/families.js";
import type { HostSpec } from "../system/spec.js";

/** How a machine appears in the cluster. */
export interface Identity {
  address: string;
  /** The HostName, if the address is an alias in the SSH configuration. */
  sshHost?: string;
  /** The Node's name, in lower case. */
  name: string;
  nodeAddress: string;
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

const canonical = (address: string): string => (ipaddr.isValid(address) ? ipaddr.parse(address).toString() : address);

const listedHost = ({ address }: Machine): string => splitAddress(address)?.host ?? address;

/** The addresses that could be the node's. */
export function usableAddresses(facts: Facts, spec: HostSpec): InterfaceAddress[] {
  const ipv6 = rangesOf(spec.podCidr)[0]?.includes(":");
  return facts.interfaces.filter(
    ({ name, address }) =>
      !containerInterface.test(name) &&
      !spec.needs.floatingAddresses.includes(address) &&
      address.includes(":") === ipv6,
  );
}

/**
 * The address from the inputs; else the one by which we reach the machine, since the default route of a machine with
 * two interfaces often leads to a NAT that its peers cannot cross; else the default route's; else the only one.
 */
export function chooseAddress(machine: Machine, facts: Facts, spec: HostSpec): InterfaceAddress | undefined {
  const { nodeAddress } = machine;
  if (nodeAddress) return facts.interfaces.find(({ address }) => canonical(address) === canonical(nodeAddress));
  const usable = usableAddresses(facts, spec);
  const reached = [listedHost(machine), facts.sshHost ?? "", ...facts.resolvedAddresses].map(canonical);
  const defaults = facts.routes.filter((route) => route.destination === "default");
  return (
    usable.find(({ address }) => reached.includes(canonical(address))) ??
    defaults.flatMap((route) => usable.filter(({ name }) => name === route.interface))[0] ??
    (usable.length === 1 ? usable[0] : undefined)
  );
}

export function identify(machine: Machine, facts: Facts, spec: HostSpec): Identity {
  const chosen = chooseAddress(machine, facts, spec);
  const fallback = chosen ?? usableAddresses(facts, spec)[0];
  return {
    address: machine.address,
    ...(facts.sshHost && facts.sshHost !== listedHost(machine) ? { sshHost: facts.sshHost } : {}),
    name: (machine.nodeName || facts.hostname).toLowerCase().replace(/\.$/, ""),
    nodeAddress: chosen?.address ?? (machine.nodeAddress || fallback?.address) ?? machine.address,
    interface: fallback?.name ?? "",
    machineId: facts.machineId,
    ...(facts.productUuid ? { productUuid: facts.productUuid } : {}),
    arch: facts.arch,
    gpus: facts.gpus,
    iptablesBackend: facts.iptablesBackend,
  };
}
