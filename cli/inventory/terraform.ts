/** Finds the machines in what `terraform output -json` or `tofu output -json` prints. */
import { isMapping } from "../../plugin/settings/kubeadm-documents.js";
import { splitAddress } from "../../plugin/settings/machine.js";
import { isAddress } from "../../plugin/settings/ranges.js";
import {
  badInventory,
  type Chosen,
  type HostEntry,
  type Inventory,
  mappingOr,
  some,
  type Values,
} from "./inventory.js";
import { MASTER_WORDS, WORKER_WORDS, wordsOf } from "./inventory.js";

export function isTerraformOutput(document: unknown): document is Record<string, { value: unknown }> {
  const outputs = Object.values(mappingOr(document));
  return outputs.length > 0 && outputs.every((each) => isMapping(each) && "value" in each && "type" in each);
}

const PRIVATE = /^(private|internal|priv)$/;
const PUBLIC = /^(public|external|floating|pub|nat)$/;
const ADDRESS = /^(ips?|ipv[46]|address(es)?|addrs?|hosts?|dns|fqdns?)$/;
/** Words that say nothing about which pool an output is. */
const FILLER = /^(k8s|kube|kubernetes|cluster|plane|vms?|instances?|machines?|list|all)$/;
/** An output with such a word holds no machine, even if it holds an address. */
const NO_MACHINE =
  /^(lb|nlb|elb|balancer|loadbalancer|vip|virtual|endpoint|api|gateway|subnets?|cidrs?|ids?|urls?|bastion|etcd|nfs|vsphere)$/;

const has = (name: string, words: RegExp): boolean => wordsOf(name).some((word) => words.test(word));

/** A name without a dot, such as that of a virtual machine, is taken for an address only on the user's word. */
function addressesIn(value: unknown, trusted: boolean): string[] | undefined {
  if (![value].flat(2).every((each) => typeof each === "string")) return undefined;
  const items = [value]
    .flat(2)
    .join(" ")
    .split(/[\s,]+/)
    .filter(Boolean);
  const isHost = (item: string): boolean => splitAddress(item) !== undefined && (trusted || /[.:]/.test(item));
  return items.every(isHost) ? items : undefined;
}

/** SSH goes to the public address, and the nodes reach each other at the private one. */
function paired(publics: string[] = [], privates: string[] = []): HostEntry[] | undefined {
  if (publics.length === 0 || privates.length === 0) return [...publics, ...privates].map((address) => ({ address }));
  if (publics.length !== privates.length) return undefined;
  return publics.map((address, index) => {
    const inner = privates[index]!;
    return { address, node_address: inner !== address && isAddress(inner) ? inner : undefined };
  });
}

/** A mapping such as {public_ip, private_ip, ssh_user}. Its addresses may be lists. */
function described(value: Values, trusted: boolean): HostEntry[] | undefined {
  const keys = Object.keys(value)
    .filter((key) => has(key, ADDRESS) && !has(key, NO_MACHINE) && addressesIn(value[key], trusted)?.length)
    .sort((a, b) => Number(has(a, /^(ipv6|dns|fqdn)$/)) - Number(has(b, /^(ipv6|dns|fqdn)$/)));
  if (keys.length === 0) return undefined;
  const outer = keys.find((key) => has(key, PUBLIC)) ?? keys.find((key) => !has(key, PRIVATE));
  const [publics, privates] = [outer, keys.find((key) => has(key, PRIVATE))].map((key) =>
    addressesIn(value[key ?? ""], trusted),
  );
  const login = { user: value.ssh_user ?? value.user, port: value.ssh_port };
  return paired(publics, privates)?.map((entry) => ({ ...entry, ...login }));
}

/** Addresses in a string or a list, or machines in a list or by their names. */
function machinesIn(value: unknown, trusted: boolean, depth = 0): HostEntry[] | undefined {
  const plain = addressesIn(value, trusted);
  if (plain) return paired(plain);
  if (typeof value !== "object" || value === null || depth > 2) return undefined;
  const own = isMapping(value) && described(value, trusted);
  if (own) return own;
  const inner = Object.values(value).map((each) => machinesIn(each, trusted, depth + 1));
  return inner.every((each) => each !== undefined) ? inner.flat() : undefined;
}

function roleOf(name: string): keyof Chosen | undefined {
  if (has(name, NO_MACHINE)) return undefined;
  if (has(name, /^(workers?|agents?|minions?)$/)) return "workers";
  // k3s calls its masters servers, but dns_servers and ntp_servers are something else.
  if (has(name, /^servers?$/) && (poolOf(name) !== "" || has(name, /^(dns|names?)$/))) return undefined;
  return has(name, MASTER_WORDS) ? "masters" : has(name, WORKER_WORDS) ? "workers" : undefined;
}

/** The outputs gpu_worker_public_ips and gpu_worker_private_ips are both of the pool gpu. */
function poolOf(name: string): string {
  const common = [MASTER_WORDS, WORKER_WORDS, PRIVATE, PUBLIC, ADDRESS, FILLER, /^names?$/];
  return wordsOf(name)
    .filter((word) => !common.some((words) => words.test(word)))
    .join("-");
}

export function fromOutputs(outputs: Record<string, { value: unknown }>, file: string, chosen: Chosen): Inventory {
  const names = Object.keys(outputs);
  const used = new Set<string>();
  const choose = (role: keyof Chosen): string =>
    `Name the right output with --${role}. The outputs are ${some(names)}.`;
  const read = (name: string, trusted = false): HostEntry[] | undefined => machinesIn(outputs[name]?.value, trusted);

  /** A token or a version can look like a host name, so an output's name has to say that it holds those. */
  const holdsMachines = (name: string): boolean => {
    const addresses = (read(name) ?? []).map(({ address }) => address);
    return addresses.length > 0 && (addresses.every(isAddress) || has(name, ADDRESS) || poolOf(name) === "");
  };

  const join = (role: keyof Chosen, candidates: string[]): HostEntry[] => {
    const byAddress = candidates.filter((name) => read(name)!.every(({ address }) => isAddress(address)));
    const group = byAddress.length > 0 ? byAddress : candidates;
    for (const name of group) used.add(name);
    if (group.length === 1) return read(group[0]!)!;
    const [outer, inner] = [false, true].map((isPrivate) => group.filter((name) => has(name, PRIVATE) === isPrivate));
    const addresses = ([name = ""]: string[] = []): string[] | undefined => read(name)?.map(({ address }) => address);
    const machines = outer?.length === 1 && inner?.length === 1 && paired(addresses(outer), addresses(inner));
    if (machines) return machines;
    throw badInventory(`${file}: the ${role} could be those of ${group.join(" or of ")}.`, choose(role));
  };
  const poolsOf = (role: keyof Chosen): Record<string, HostEntry[]> => {
    const named = chosen[role]?.flatMap((name) => {
      used.add(name);
      const machines = read(name, true);
      if (machines) return machines;
      throw badInventory(`${file} has no output ${name} that holds addresses.`, choose(role));
    });
    if (named) return { "": named };
    const taken = Object.values(chosen).flat();
    const found = names.filter((name) => roleOf(name) === role && !taken.includes(name) && holdsMachines(name));
    const pool = role === "masters" ? (): string => "" : poolOf;
    const pools = [...new Set(found.map(pool))];
    return Object.fromEntries(
      pools.map((each) => [
        each,
        join(
          role,
          found.filter((name) => pool(name) === each),
        ),
      ]),
    );
  };

  const { "": masters = [] } = poolsOf("masters");
  if (masters.length === 0) throw badInventory(`${file} has no output with the masters' addresses.`, choose("masters"));
  const { "": nodes = [], ...pools } = poolsOf("workers");
  const workers = nodes.filter((node) => !masters.some(({ address }) => address === node.address));
  const text = (pattern: RegExp): string | undefined => {
    const name = names.find(
      (each) => pattern.test(wordsOf(each).join("_")) && addressesIn(outputs[each]!.value, true)?.length,
    );
    if (name) used.add(name);
    return name && addressesIn(outputs[name]!.value, true)![0];
  };
  const ssh = { user: text(/^ssh_user(name)?$/), bastion: text(/^bastion(_public)?_(ips?|host|address)$/) };
  const unused = names.filter((name) => !used.has(name));
  return {
    masters,
    workers,
    pools,
    inputs: { ssh },
    leftOut: unused.length > 0 ? [`The outputs ${some(unused)}.`] : [],
  };
}
