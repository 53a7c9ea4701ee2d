/** Operations give advice as `kubewright` commands, which cannot reach a deployment of Cloudify. This rewrites them. */
import { join } from "node:path";
import { stateHome } from "../plugin/home.js";
import type { Start } from "./protocol.js";

export interface Setting {
  deploymentId: string;
  onManager: boolean;
  secretPrefix: string;
  hosts: Start["hosts"];
}

interface Command {
  /** Those that are no option, after the command's name. */
  words: string[];
  options: Map<string, string>;
}

const WORD = String.raw`[\w@/.:+=\[\]-]*[\w\]]`;
const PLACEHOLDER = String.raw`[A-Z]{2,}\b|\.\.\.`;
const TAKES_VALUE = String.raw`-[dip]|--(?:file|machines?|version|fingerprint|drain-timeout|stop-after|passphrase-\w+)`;
const OPTION = String.raw`(?:${TAKES_VALUE}) ${WORD}|--[a-z][a-z-]*`;
/** Options that only the embedded engine's command line has. */
const DROPPED = ["d", "i", "yes", "merge"];

function start({ deploymentId, onManager }: Setting, workflow: string, parameters: string[] = []): string {
  const words = [workflow, onManager ? "-d" : "-b", deploymentId, ...parameters.map((each) => `-p ${each}`)];
  return `cfy executions start ${words.join(" ")}`;
}

function parametersOf({ options }: Command): string[] {
  return [...options]
    .filter(([name]) => !DROPPED.includes(name))
    .map(([name, value]) => (name === "p" ? value : `${name.replaceAll("-", "_")}=${value}`));
}

const workflow = (name: string) => (setting: Setting, command: Command) => start(setting, name, parametersOf(command));

/** A manager's built-in workflows do not declare the options of a drain. */
function builtIn(setting: Setting, name: string, parameters: string[]): string {
  const custom = parameters.some((each) => /^(force|drain_timeout)=/.test(each));
  return start(setting, name, parameters) + (custom ? " --allow-custom-parameters" : "");
}

function scale(setting: Setting, command: Command): string {
  const [pool = "POOL", delta = "NUMBER"] = command.words;
  const machine = command.options.get("machine");
  command.options.delete("machine");
  const chosen = machine ? [`include_instances=${setting.hosts[machine] ?? "HOST_INSTANCE"}`] : [];
  const change = `delta=${/^\d/.test(delta) ? "NUMBER" : delta.replace("+", "")}`;
  return builtIn(setting, "scale", [`scalable_entity_name=${pool}`, change, ...chosen, ...parametersOf(command)]);
}

const update = ({ deploymentId }: Setting): string => `cfy deployments update ${deploymentId} -i INPUTS`;
const getSecret = ({ onManager }: Setting, name = "NAME"): string =>
  `${onManager ? "cfy" : "kubewright plugin"} secrets get ${name}`;
const createSecret = ({ onManager }: Setting, name = "NAME"): string =>
  onManager ? `cfy secrets create ${name} --hidden-value -f FILE` : `kubewright plugin secrets set ${name}`;

type Rewrite = (setting: Setting, command: Command) => string;

/** Each command, with the pattern of the words that follow its name. */
const COMMANDS: [name: string, words: string, rewrite: Rewrite][] = [
  ...["install", "adopt", "upgrade", "verify", "maintain", "backup", "restore", "reclaim"].map(
    (name): [string, string, Rewrite] => [name, "", workflow(name)],
  ),
  ["backups list", "", workflow("list_backups")],
  ["renew-certificates", "", workflow("renew_certificates")],
  ["rotate-encryption-key", "", workflow("rotate_encryption_key")],
  ["status", "", workflow("check_status")],
  ["heal", "", (setting, command) => builtIn(setting, "heal", parametersOf(command))],
  ["uninstall", `(?: (?!-)${WORD})?`, (setting, command) => builtIn(setting, "uninstall", parametersOf(command))],
  ["scale", String.raw`(?: ${WORD} [+-]?\d+)?`, scale],
  ["trust", ` ${WORD}`, (setting, { words }) => start(setting, "trust", [`machine=${words[0]}`])],
  [
    "logs",
    "",
    (setting) =>
      `${start(setting, "execute_operation", ["operation=kubeadm.logs", "file=FILE"])} --allow-custom-parameters`,
  ],
  ["kubeconfig", "", (setting) => getSecret(setting, `${setting.secretPrefix}kubeconfig`)],
  ["plan", "", (setting) => `${update(setting)} --preview`],
  ["deployments update", `(?: (?!-)${WORD})?`, update],
  ["executions start", ` ${WORD}`, (setting, command) => start(setting, command.words[0]!, parametersOf(command))],
  ["executions resume", `(?: (?!-)${WORD})?`, (_, { words: [id = "ID"] }) => `cfy executions resume ${id}`],
  ["secrets get", ` ${WORD}`, (setting, { words }) => getSecret(setting, words[0])],
  ["secrets create", ` ${WORD}`, (setting, { words }) => createSecret(setting, words[0])],
];

/** In a sentence such as "this is not a kubewright backup", the words are no command. */
const BEFORE_A_COMMAND = String.raw`(?<=^ *|\x60|: |&& |\b(?:[Rr]un|with|[Tt]hen|[Oo]r|[Ss]ee) )`;

export function inTermsOfCloudify(text: string, setting: Setting): string {
  return COMMANDS.reduce((rest, [name, words, rewrite]) => {
    const pattern = `${BEFORE_A_COMMAND}kubewright ${name}(?![\\w-])(${words})((?: (?:${OPTION}|${PLACEHOLDER}))*)`;
    return rest.replace(new RegExp(pattern, "gm"), (_, given: string, tail: string) => {
      const options = [...tail.matchAll(new RegExp(OPTION, "g"))].map(([option]): [string, string] => {
        const [flag = "", value = "true"] = option.split(" ");
        return [flag.replace(/^-+/, ""), value];
      });
      return rewrite(setting, { words: given.split(" ").filter(Boolean), options: new Map(options) });
    });
  }, text);
}

export function adviceFor({ context, manager, hosts }: Start): (text: string) => string {
  const nodes = [context.node, ...context.targets.map(({ node }) => node)];
  const secretPrefix = nodes.map(({ properties }) => properties.secret_prefix).find((each) => typeof each === "string");
  const setting = {
    deploymentId: context.deploymentId,
    onManager: manager !== null,
    secretPrefix: secretPrefix ?? "",
    hosts,
  };
  // On a manager, that file lasts only as long as the operation.
  const keyFile = join(stateHome(), "known_hosts");
  return (text) => inTermsOfCloudify(manager ? text.replaceAll(keyFile, "the deployment's host keys") : text, setting);
}
