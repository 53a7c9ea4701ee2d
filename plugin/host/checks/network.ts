import ipaddr from "ipaddr.js";
import type { Machine } from "../../settings/machine.js";
import type { Facts } from "./facts.js";
import { chooseAddress, chooseSecondAddress, usableAddresses } from "./identity.js";
import { type HostSpec, portsOf } from "../system/spec.js";
import { familyOf, rangesOf, secondFamily } from "../../settings/families.js";
import type { Finding, MachineCheck } from "./finding.js";

function overlap(one: string, other: string): boolean {
  const [a, aBits] = ipaddr.parseCIDR(one);
  const [b, bBits] = ipaddr.parseCIDR(other);
  return a.kind() === b.kind() && a.match(b, Math.min(aBits, bBits));
}

export function checkRanges({ podCidr, serviceCidr }: HostSpec): Finding[] {
  if (!rangesOf(podCidr).some((pods) => rangesOf(serviceCidr).some((services) => overlap(pods, services)))) return [];
  const message = `pod_cidr ${podCidr} overlaps service_cidr ${serviceCidr}.`;
  return [{ check: "ranges", input: "pod_cidr", message, advice: "Choose ranges that share no address." }];
}

const alternatives = {
  pod_cidr: ["172.30.0.0/16", "10.244.0.0/16", "192.168.128.0/17", "100.96.0.0/16", "fd00:32::/56", "fd6b:77:32::/56"],
  service_cidr: [
    "172.29.0.0/24",
    "10.96.0.0/24",
    "192.168.127.0/24",
    "100.95.0.0/24",
    "fd00:96::/112",
    "fd6b:77:96::/112",
  ],
};

export const checkRoutes: MachineCheck = (facts, spec) => {
  // A VPN replaces the default route with two halves of the address space, which claim no range in particular.
  const routes = facts.routes.filter(({ destination }) => destination !== "default" && !/\/[01]$/.test(destination));
  const taken = [...routes.map((route) => route.destination), ...rangesOf(spec.podCidr), ...rangesOf(spec.serviceCidr)];
  const ranges = [
    ...rangesOf(spec.podCidr).map((range) => ["pod_cidr", range] as const),
    ...rangesOf(spec.serviceCidr).map((range) => ["service_cidr", range] as const),
  ];
  return ranges.flatMap(([input, range]): Finding[] => {
    const route = routes.find(({ destination }) => overlap(range, destination));
    if (!route) return [];
    const free = alternatives[input].find(
      (candidate) => familyOf(candidate) === familyOf(range) && !taken.some((other) => overlap(candidate, other)),
    );
    const where = route.interface ? ` on ${route.interface}` : "";
    const message = `${input} ${range} overlaps the route ${route.destination}${where}.`;
    const example = free ? `, such as ${free}` : "";
    return [{ check: "routes", input, message, advice: `Choose another ${input}${example}.` }];
  });
};

export const checkPorts: MachineCheck = (facts, spec) => {
  const { exposed, local } = portsOf(spec);
  const busy = facts.listeningPorts.filter((port) => [...exposed, ...local].includes(`${port}/tcp`));
  if (busy.length === 0) return [];
  const message = `Something listens on TCP ${busy.sort((a, b) => a - b).join(", ")}, which a ${spec.role} needs.`;
  return [{ check: "ports", message, advice: "Find it with `ss -ltnp` and stop it." }];
};

export function checkNodeAddress(machine: Machine, facts: Facts, spec: HostSpec): Finding[] {
  return [...checkFirstAddress(machine, facts, spec), ...checkSecondAddress(machine, facts, spec)];
}

function checkSecondAddress(machine: Machine, facts: Facts, spec: HostSpec): Finding[] {
  const fault = (message: string, advice: string): Finding[] => [{ check: "node-address", message, advice }];
  const { nodeAddress, secondAddress } = machine;
  const family = secondFamily(spec.podCidr, spec.serviceCidr);
  if (!family) {
    const advice = "Remove it, or give pod_cidr a range of each family.";
    return secondAddress ? fault("It has a second_address, but the cluster is not dual stack.", advice) : [];
  }
  if (nodeAddress && familyOf(nodeAddress) === family) {
    const advice = "Give it as second_address, or change the order of the ranges.";
    return fault(`Its node_address ${nodeAddress} is not of the family of the first range in pod_cidr.`, advice);
  }
  if (facts.ufwLacksIpv6)
    return fault("Its ufw drops all IPv6 traffic.", "Set IPV6=yes in /etc/default/ufw, and run `ufw reload`.");
  const [first, second] = [chooseAddress(machine, facts, spec), chooseSecondAddress(machine, facts, spec)];
  if (first && second && first.name !== second.name && spec.needs.oneInterface) {
    const apart = `It has ${first.address} on ${first.name} and ${second.address} on ${second.name}`;
    const advice = "Set node_address and second_address to two addresses of one interface, or choose another network.";
    return fault(`${apart}, but the ${spec.network} network needs both on one interface.`, advice);
  }
  if (second) return [];
  const choices = usableAddresses(facts, spec, family).map(({ name, address }) => `${address} on ${name}`);
  if (choices.length === 0 && !secondAddress) {
    const advice = "Give it one that the other machines reach. A link-local address is not enough.";
    return fault(`The machine has no ${family} address, which dual stack needs.`, advice);
  }
  const wrong = secondAddress
    ? `Its second_address ${secondAddress} is not one of the machine's ${family} addresses.`
    : `The machine's ${family} address in the cluster is not clear.`;
  const advice = "Set second_address in its entry to the one that its peers reach.";
  return fault(`${wrong} It has ${choices.join(", ") || "none"}.`, advice);
}

function checkFirstAddress(machine: Machine, facts: Facts, spec: HostSpec): Finding[] {
  if (chooseAddress(machine, facts, spec)) return [];
  const choices = usableAddresses(facts, spec).map(({ name, address }) => `${address} on ${name}`);
  const has = choices.length > 0 ? `It has ${choices.join(", ")}.` : "It has no address of pod_cidr's family.";
  const message = machine.nodeAddress
    ? `The machine does not have its node_address ${machine.nodeAddress}. ${has}`
    : `The machine's address in the cluster is not clear. ${has}`;
  return [{ check: "node-address", message, advice: "Set node_address in its entry to the one that its peers reach." }];
}

/**
 * containerd takes the first file in the folder, and calls the network ready as soon as there is one. So a file that
 * sorts after ours does harm too: the first pods get its addresses.
 */
export const checkCniConfig: MachineCheck = ({ cniConfigs }) => {
  if (cniConfigs.length === 0) return [];
  return [
    {
      check: "cni",
      message: `The machine has the configuration of another pod network, which its pods would use: ${cniConfigs.join(", ")}.`,
      advice:
        "Move it out of that folder, as kubewright deletes no file of yours. If it is this cluster's, waive the check.",
    },
  ];
};
