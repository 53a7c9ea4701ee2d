/** Turns the groups and variables of a kubespray inventory into machines and inputs. */
import { isDeepStrictEqual } from "node:util";
import { isMapping } from "../../plugin/settings/kubeadm-documents.js";
import { formatEndpoint, isAddress } from "../../plugin/settings/ranges.js";
import { flag, scalar } from "../../plugin/settings/values.js";
import { ENCRYPTED, type Groups, varsBeside } from "./ansible-files.js";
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

/** By key of a machine's entry, the variables that give it. The first that is set wins, as in Ansible. */
const HOST_KEYS = {
  address: ["ansible_ssh_host", "ansible_host"],
  user: ["ansible_ssh_user", "ansible_user"],
  port: ["ansible_ssh_port", "ansible_port"],
  key_file: ["ansible_ssh_private_key_file", "ansible_private_key_file"],
  node_address: ["ip"],
  labels: ["node_labels"],
  taints: ["node_taints"],
};

/** By input, the variables that give it. kubespray's cluster_name is the DNS domain. */
const INPUTS = {
  kubernetes_version: ["kube_version"],
  network: ["kube_network_plugin"],
  pod_cidr: ["kube_pods_subnet"],
  service_cidr: ["kube_service_addresses"],
  dns_domain: ["dns_domain", "cluster_name"],
  extra_sans: ["supplementary_addresses_in_ssl_keys"],
  virtual_ip: ["kube_vip_address"],
  control_plane_endpoint: ["loadbalancer_apiserver"],
};

/** By input, its variable for IPv6, and kubespray's defaults for both families. */
const IPV6_RANGES = {
  pod_cidr: { variable: "kube_pods_subnet_ipv6", defaults: ["10.233.64.0/18", "fd85:ee78:d8a6:8607::1:0/112"] },
  service_cidr: {
    variable: "kube_service_addresses_ipv6",
    defaults: ["10.233.0.0/18", "fd85:ee78:d8a6:8607::1000/116"],
  },
};

const KUBESPRAY = {
  masters: ["kube_control_plane", "kube-master", "kube_master"],
  workers: ["kube_node", "kube-node"],
};

const PASSWORD = /^ansible_(ssh_|become_|sudo_)?pass(word)?$/;

/** One host's variables. It notes which of them are used, so that the others can be reported. */
class Variables {
  constructor(
    readonly values: Values,
    private readonly used: Set<string>,
  ) {}

  /** A variable is usable if it is plain, or if its templates only name other such variables. */
  private resolve(value: unknown, depth = 0): unknown {
    if (value === ENCRYPTED || depth > 5) return undefined;
    if (typeof value === "string") {
      const text = value.replace(
        /\{\{\s*(\w+)\s*\}\}/g,
        (all, name: string) => scalar.safeParse(this.resolve(this.values[name], depth + 1)).data ?? all,
      );
      return /\{[{%]/.test(text) || text.length > 4096 ? undefined : text;
    }
    if (typeof value !== "object" || value === null) return value;
    const entries = Object.entries(value).map(([key, each]): [string, unknown] => [
      key,
      typeof each === "object" && each !== null ? undefined : this.resolve(each, depth + 1),
    ]);
    if (entries.some(([, each]) => each === undefined)) return undefined;
    return Array.isArray(value) ? entries.map(([, each]) => each) : Object.fromEntries(entries);
  }

  take(table: Record<string, string[]>): Values {
    const entries = Object.entries(table).flatMap(([key, names]) => {
      const name = names.find((each) => ![undefined, null, ""].includes(this.values[each] as string));
      const value = name && this.resolve(this.values[name]);
      if (value === undefined) return [];
      for (const each of names) this.used.add(each);
      return [[key, value] as const];
    });
    return Object.fromEntries(entries);
  }
}

function stacksOf(variables: Variables): { ipv4: boolean; ipv6: boolean } {
  const { ipv4, ipv6 } = variables.take({ ipv4: ["ipv4_stack"], ipv6: ["ipv6_stack", "enable_dual_stack_networks"] });
  return { ipv4: flag.safeParse(ipv4).data ?? true, ipv6: flag.safeParse(ipv6).data ?? false };
}

/** The ranges of a cluster with IPv6. `given` has those for IPv4. kubespray puts IPv4 first. */
function rangesWithIpv6(variables: Variables, given: Values): Values {
  const { ipv4, ipv6 } = stacksOf(variables);
  if (!ipv6) return {};
  const ranges = Object.entries(IPV6_RANGES).map(([input, { variable, defaults }]): [string, unknown] => {
    const second = variables.take({ range: [variable] }).range ?? defaults[1];
    return [input, ipv4 ? [given[input] ?? defaults[0], second] : second];
  });
  // kubewright divides the range among the nodes by itself only on a dual-stack cluster.
  const { mask = ipv4 ? undefined : 120 } = variables.take({ mask: ["kube_network_node_prefix_ipv6"] });
  const controller_manager_args = mask === undefined ? undefined : { "node-cidr-mask-size-ipv6": mask };
  // Our default network has no IPv6, so kubespray's is taken.
  return { network: given.network ?? "calico", ...Object.fromEntries(ranges), controller_manager_args };
}

function entryOf(name: string, variables: Variables, leftOut: string[]): HostEntry {
  const { ipv4, ipv6 } = stacksOf(variables);
  const ip6 = ipv6 && { [ipv4 ? "second_address" : "node_address"]: ["ip6"] };
  const { address, port, node_address, ...rest } = variables.take({ ...HOST_KEYS, ...ip6 });
  if (address === undefined && HOST_KEYS.address.some((each) => variables.values[each])) {
    const advice = "Write its address in the inventory.";
    throw badInventory(`The address of ${name} is a template or is encrypted, so only Ansible can read it.`, advice);
  }
  const host = scalar.safeParse(address).data ?? name;
  // kubespray names each node after its name in the inventory.
  const isNodeName = /^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$/i.test(name);
  const isAlias = host !== name && !isAddress(name);
  if (isAlias && !isNodeName) leftOut.push(`The name ${name}, which a Node cannot have.`);
  return {
    address: host,
    node_name: isAlias && isNodeName ? name.toLowerCase() : undefined,
    node_address: node_address === host ? undefined : node_address,
    port: port === undefined ? undefined : Number(port),
    ...rest,
  };
}

function groupsFor(
  groups: Groups,
  chosen: string[] | undefined,
  usual: string[],
  words: RegExp,
  file: string,
): string[] {
  const names = [...groups.groups.keys()];
  const unknown = chosen?.find((name) => !names.includes(name));
  if (unknown) throw badInventory(`${file} has no group ${unknown}.`, `Its groups are ${some(names)}.`);
  if (chosen) return chosen;
  const kubesprays = names.filter((name) => usual.includes(name));
  if (kubesprays.length > 0) return kubesprays;
  return names.filter((name) =>
    words.test(
      wordsOf(name)
        .join("")
        .replace(/^(kube(rnetes)?|k[38]s)/, ""),
    ),
  );
}

function clusterInputs(variables: Variables): Values {
  const { values } = variables;
  const hasVip = [values.kube_vip_enabled, values.kube_vip_controlplane_enabled].every(
    (each) => flag.safeParse(each).data,
  );
  const { virtual_ip, control_plane_endpoint, ...table } = INPUTS;
  const inputs = variables.take({ ...table, ...(hasVip ? { virtual_ip } : { control_plane_endpoint }) });
  const { address, port = 6443 } = mappingOr(inputs.control_plane_endpoint);
  const endpoint = typeof address === "string" ? formatEndpoint({ host: address, port: Number(port) }) : undefined;
  return { ...inputs, ...rangesWithIpv6(variables, inputs), control_plane_endpoint: endpoint };
}

export function fromGroups(groups: Groups, file: string, chosen: Chosen): Inventory {
  const leftOut: string[] = [];
  const used = new Set(["inventory_hostname", "ansible_group_priority"]);
  // kubespray itself puts these groups into k8s_cluster, which has most of the group_vars.
  for (const name of [...KUBESPRAY.masters, ...KUBESPRAY.workers].filter((each) => groups.groups.has(each)))
    groups.group("k8s_cluster").children.add(name);
  const layers = groups.inOrder().map((name) => ({
    members: new Set(groups.hostsOf([name])),
    inline: groups.groups.get(name)?.vars,
    beside: varsBeside(file, "group_vars", name, leftOut),
  }));
  const variablesOf = (host: string): Variables => {
    const own = layers.filter(({ members }) => members.has(host));
    const sources = [
      ...own.map(({ inline }) => inline),
      ...own.map(({ beside }) => beside),
      groups.hosts.get(host),
      varsBeside(file, "host_vars", host, leftOut),
      { inventory_hostname: host },
    ];
    return new Variables(Object.assign({}, ...sources) as Values, used);
  };
  const hostsFor = (role: keyof Chosen, words: RegExp): string[] =>
    groups.hostsOf(groupsFor(groups, chosen[role], KUBESPRAY[role], words, file));

  const masters = hostsFor("masters", MASTER_WORDS);
  if (masters.length === 0) {
    const advice = `List the masters in it, or name their group with --masters: ${some([...groups.groups.keys()])}.`;
    throw badInventory(`${file} has no host in the group kube_control_plane.`, advice);
  }
  const nodes = hostsFor("workers", WORKER_WORDS);
  const workers = nodes.filter((name) => !masters.includes(name));
  const variables = new Map([...masters, ...workers].map((name) => [name, variablesOf(name)]));
  const entries = (names: string[]): HostEntry[] => names.map((name) => entryOf(name, variables.get(name)!, leftOut));
  const inventory = { masters: entries(masters), workers: entries(workers), pools: {}, leftOut };
  const inputs = clusterInputs(variables.get(masters[0]!)!);

  const hasBastion = groups.hosts.has("bastion") && !variables.has("bastion");
  if (hasBastion) {
    const { address, user, port, key_file } = entryOf("bastion", variablesOf("bastion"), leftOut);
    inputs.ssh = { bastion: { address, user, port, key_file } };
  }
  const both = nodes.filter((name) => masters.includes(name));
  if (both.length > 0 && workers.length > 0)
    leftOut.push(`The role of worker for ${some(both)}. Masters run workloads only in a cluster without workers.`);
  const others = [...groups.hosts.keys()].filter((name) => !variables.has(name) && name !== "bastion");
  if (others.length > 0) leftOut.push(`The hosts ${some(others)}, which are neither masters nor workers.`);
  const etcd = groups.hostsOf(["etcd"]);
  if (etcd.length > 0 && !isDeepStrictEqual(new Set(etcd), new Set(masters)))
    leftOut.push("The group etcd. etcd runs on every master, unless you set external_etcd.");
  return { ...inventory, inputs, leftOut: [...leftOut, ...unusedVariables([...variables.values()], used)] };
}

function unusedVariables(hosts: Variables[], used: Set<string>): string[] {
  const isSet = ([, value]: [string, unknown]): boolean =>
    value !== null && !(isMapping(value) && Object.keys(value).length === 0);
  const names = new Set(
    hosts.flatMap(({ values }) =>
      Object.entries(values)
        .filter(isSet)
        .map(([name]) => name),
    ),
  );
  const unused = [...names].filter((name) => !used.has(name));
  const take = (pattern: RegExp): string[] => {
    const taken = unused.filter((name) => pattern.test(name));
    for (const name of taken) unused.splice(unused.indexOf(name), 1);
    return taken;
  };
  const known = [...Object.values(HOST_KEYS).flat(), "kube_version", "kube_pods_subnet", "kube_service_addresses"];
  const reports: [string[], string][] = [
    [take(PASSWORD), "Store a password as a secret, and name it in ssh.password_secret or ssh.sudo_password_secret."],
    [take(/^ansible_ssh_(common|extra)_args$/), "Put such options in ~/.ssh/config, or set ssh.bastion."],
    [take(/^ansible_connection$/), "kubewright reaches every machine by SSH, so check the addresses."],
    [take(new RegExp(`^(${known.join("|")})$`)), "Only Ansible can work out such a value."],
    [unused, "docs/reference.md lists the inputs that may take their place."],
  ];
  return reports.flatMap(([list, advice]) => (list.length > 0 ? `The variables ${some(list)}. ${advice}` : []));
}
