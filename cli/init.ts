import { dump } from "js-yaml";
import { existsSync, writeFileSync } from "node:fs";
import { resolve } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { readText } from "../orchestrator/dsl/text.js";
import { poolsIn } from "../plugin/blueprint/for-inputs.js";
import { isKubewrightError, KubewrightError } from "../plugin/errors.js";
import { expandHome } from "../plugin/home.js";
import { networkOf } from "../plugin/networks/networks.js";
import { clusterSchema } from "../plugin/settings/cluster.js";
import { parseSettings } from "../plugin/settings/parse.js";
import { words } from "../plugin/settings/values.js";
import { type HostEntry, type Inventory, mappingOr, type Values } from "./inventory/inventory.js";
import { readInventory } from "./inventory/read.js";
import { misuse, type Session } from "./session.js";
import { printable } from "./text.js";

const USUAL_KEYS = ["~/.ssh/id_ed25519", "~/.ssh/id_ecdsa", "~/.ssh/id_rsa"];
const HEADER =
  "# `kubewright blueprints inputs cluster.yaml` lists all inputs. The version and the network are pinned.\n";
const WEAVE_ADVICE = [
  "The network is weave, which has had no release since 2024, and a cluster's network cannot be changed later.",
  "For a cluster that must last, set network to flannel, calico or cilium. If in doubt, take flannel.",
];

/** Writes the few inputs that every cluster needs: from another tool's file, from flags, or from questions. */
export async function init(session: Session, file = "inputs.yaml"): Promise<void> {
  const { flags } = session;
  if (existsSync(file) && !flags.force) {
    const advice = "Name another file, or pass --force to replace it.";
    throw new KubewrightError({ code: "already-exists", message: `${file} already exists.`, advice });
  }
  const inventory = flags.from === undefined ? await askFor(session) : imported(session, flags.from);
  const { inputs, leftOut } = inputsFor(inventory, {
    ssh: { user: flags.user, key_file: flags.keyFile },
    virtual_ip: flags.virtualIp,
    kubernetes_version: flags.kubernetesVersion,
    network: flags.network,
  });
  const advice = inputs.network === "weave" ? WEAVE_ADVICE : [];
  const yaml = dump(inputs, { flowLevel: 2, lineWidth: -1, noRefs: true, quotingType: '"' });
  writeFileSync(file, HEADER + yaml.replace(/^(?=network:)/m, advice.map((line) => `# ${line}\n`).join("")));
  const omissions = leftOut.length > 0 ? ["Left out:", ...leftOut.map((each) => `  ${printable(each)}`)] : [];
  const next = ["plan", "apply"].map((verb) => `  kubewright ${verb} -i ${file}`);
  session.result({ file: resolve(file), inputs, left_out: leftOut }, () =>
    [...omissions, ...advice, `Wrote ${file}. Next:`, ...next].join("\n"),
  );
}

/** With --from, the flags --masters and --workers name groups or outputs. */
function imported({ flags }: Session, file: string): Inventory {
  const [masters, workers] = [flags.masters, flags.workers].map((names) => words.optional().parse(names));
  const [path, name] = file === "-" ? ["/dev/stdin", "standard input"] : [expandHome(file), expandHome(file)];
  return readInventory(readText(path, name), name, { masters, workers });
}

/** On a terminal, and without --masters, it asks for what the flags do not give. */
async function askFor(session: Session): Promise<Inventory> {
  const { flags } = session;
  const asks = session.hasTerminal && flags.masters === undefined;
  const value = async (given: string | undefined, question: string, fallback = ""): Promise<string> => {
    if (given !== undefined || !asks) return given ?? fallback;
    const answer = await session.ask(`${question}${fallback && ` [${fallback}]`}: `);
    return (answer ?? misuse("No answer was given.", "Nothing was written.")) || fallback;
  };
  const hosts = (text: string): HostEntry[] => words.parse(text).map((address) => ({ address }));

  const masters = hosts(await value(flags.masters, "Addresses of the masters"));
  if (masters.length === 0)
    misuse("A cluster needs a master.", "Run `kubewright init --masters ADDRESS --workers ADDRESS,ADDRESS`.");
  const workers = hosts(await value(flags.workers, "Addresses of the workers, if any"));
  const user = await value(flags.user, "SSH user, with sudo", "ubuntu");
  const usualKey = USUAL_KEYS.find((path) => existsSync(expandHome(path)));
  const key_file = await value(flags.keyFile, "SSH private key (none for the agent)", usualKey);
  const virtual_ip = await value(flags.virtualIp, "A free address for the API, if it should have one of its own");
  const lasting = "Pod network: flannel, calico or cilium for a cluster that must last, as weave is not maintained";
  // Whatever was typed is checked like a flag, so that a slip does not fall back on the default.
  const network = await value(flags.network, lasting, "weave");
  checkInputs({ network });
  return { masters, workers, pools: {}, inputs: { ssh: { user, key_file }, virtual_ip, network }, leftOut: [] };
}

/** Drops what is unset or empty, at any depth, and makes the paths of keys absolute. */
function tidied(values: Values): Values {
  const entries = Object.entries(values).flatMap(([key, given]): [string, unknown][] => {
    let value = ["ssh", "bastion"].includes(key) && typeof given === "object" ? tidied(mappingOr(given)) : given;
    if (key === "key_file" && typeof value === "string" && !/^(~|$)/.test(value))
      value = value === "none" ? "" : resolve(value);
    return [undefined, null, "", {}, []].some((empty) => isDeepStrictEqual(value, empty)) ? [] : [[key, value]];
  });
  return Object.fromEntries(entries);
}

/** Takes out of the hosts those of the keys in which they all agree, and returns them. */
function takeShared(hosts: Values[], keys: string[]): Values {
  const shared = keys.filter((key) => hosts.every((host) => isDeepStrictEqual(host[key], hosts[0]?.[key])));
  const values = Object.fromEntries(shared.map((key) => [key, hosts[0]?.[key]]));
  for (const host of hosts) for (const key of shared) delete host[key];
  return values;
}

function checkInputs(inputs: Values): void {
  networkOf(parseSettings(clusterSchema, inputs));
}

/** A flag with a wrong value is an error. A value from the inventory that kubewright cannot take is left out. */
export function inputsFor(inventory: Inventory, flags: Values = {}): { inputs: Values; leftOut: string[] } {
  const leftOut = [...inventory.leftOut];
  const lists = [inventory.masters, inventory.workers, ...Object.values(inventory.pools)].map((list) =>
    list.map(tidied),
  );
  const login = takeShared(lists.flat(), ["user", "port", "key_file"]);
  const ssh = tidied({ ...tidied(login), ...mappingOr(inventory.inputs.ssh), ...mappingOr(tidied(flags).ssh) });
  const given = tidied({ ...flags, ssh });
  checkInputs(given);
  for (const [name, value] of Object.entries(tidied(inventory.inputs)).filter(([each]) => !(each in given))) {
    try {
      checkInputs({ ...given, [name]: value });
      given[name] = value;
    } catch (error) {
      if (!isKubewrightError(error)) throw error;
      leftOut.push(`${error.problem.message.replace(/\.?$/, ".")} The default is used.`);
    }
  }

  const [masters, workers, ...pools] = lists.map((hosts) => {
    const shared = takeShared(hosts, ["labels", "taints"]);
    return tidied({ hosts: hosts.map((host) => (Object.keys(host).length === 1 ? host.address : host)), ...shared });
  });
  const prefixed = (prefix: string, pool: Values = {}): Values =>
    Object.fromEntries(Object.entries(pool).map(([key, value]) => [prefix + key, value]));
  const { kubernetes_version, network } = parseSettings(clusterSchema, given);
  const inputs = tidied({
    ...prefixed("master_", masters),
    ...prefixed("worker_", workers),
    worker_pools: Object.fromEntries(Object.keys(inventory.pools).map((name, index) => [name, pools[index]])),
    ...given,
    kubernetes_version,
    network,
  });
  const addresses = poolsIn(inputs).flatMap(({ machines }) => machines.map(({ address }) => address));
  const twice = addresses.find((address, index) => addresses.indexOf(address) < index);
  if (twice) misuse(`${twice} is in two pools.`, "List each machine once. With no workers, masters run workloads.");
  return { inputs, leftOut };
}
