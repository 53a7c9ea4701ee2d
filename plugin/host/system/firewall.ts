import { lines, sh, type Script } from "../../ssh/shell.js";
import { stateFolder } from "./files.js";
import { type FirewallRule as Rule, type HostSpec, portsOf } from "./spec.js";
import { rangesOf } from "../../settings/families.js";

/** Holds, for each rule that we added, the commands that take it away. Rules that were there before have none. */
const undoFolder = `${stateFolder}/firewall`;

const portRule = (port: string): Rule => ({
  name: `port ${port}`,
  ufw: [["allow", port.replace("-", ":")]],
  firewalld: { kind: "port", value: port },
});

function rulesOf(spec: HostSpec): Rule[] {
  const pods = rangesOf(spec.podCidr).map((range): Rule => ({
    name: `pod traffic of ${range}`,
    ufw: [
      ["allow", "from", range],
      ["route", "allow", "from", range],
      ["route", "allow", "to", range],
    ],
    firewalld: { zone: "trusted", kind: "source", value: range },
  }));
  return [...portsOf(spec).exposed.map(portRule), ...pods, ...spec.needs.firewall];
}

const undoFile = (rule: Rule): string => `${undoFolder}/${rule.name.replace(/\W/g, "-")}`;

interface Change {
  present: Script;
  add: Script;
  undo: Script;
}

function ufwChanges(rule: Rule): Change[] {
  return rule.ufw.map((words) => ({
    present: sh`printf '%s\n' "$ufw_rules" | grep -qxF ${["ufw", ...words].join(" ")}`,
    add: sh`ufw ${words}`,
    undo: words[0] === "route" ? sh`ufw route delete ${words.slice(1)}` : sh`ufw delete ${words}`,
  }));
}

const firewalldScopes = [
  { flags: [], listing: sh`running_rules` },
  { flags: ["--permanent"], listing: sh`permanent_rules` },
];

/** Changes the running and the permanent rules apart, as a reload would drop those of kube-proxy and the network. */
function firewalldChanges({ firewalld: { zone, kind, value } }: Rule): Change[] {
  return firewalldScopes.map(({ flags, listing }) => {
    const command = (verb: string): Script =>
      sh`firewall-cmd -q ${[...flags, ...(zone ? [`--zone=${zone}`] : []), `--${verb}-${kind}${value ? `=${value}` : ""}`]}`;
    // Before 0.9, firewalld lists no such switch as forward.
    const present = value
      ? sh`printf '%s\n' "$${listing}" | tr ' ' '\n' | grep -qxF ${value}`
      : sh`{ ! printf '%s\n' "$${listing}" | grep -q ${`${kind}: no`}; }`;
    // An interface that the machine's owner has put in another zone stays there.
    const zoned = sh`{ ${present} || firewall-cmd ${flags} ${`--get-zone-of-interface=${value}`} >/dev/null 2>&1; }`;
    return { present: kind === "interface" ? zoned : present, add: command("add"), undo: command("remove") };
  });
}

/** firewall-cmd takes a third of a second to start, so the rules are listed once and not asked for one by one. */
const listFirewalld = lines(
  firewalldScopes.map(
    ({ flags, listing }) => sh`${listing}=$(
  firewall-cmd ${flags} --list-all | grep -E '^ *(ports|protocols|interfaces|forward):' || :
  firewall-cmd ${flags} --zone=trusted --list-sources
)`,
  ),
);

/** ufw calls itself inactive if iptables lacks its chain, which iptables tells in a fiftieth of the time, by status 1. */
const ufwIsActive = sh`command -v ufw >/dev/null &&
  { iptables -w -n -L ufw-user-input >/dev/null 2>&1 || [ $? != 1 ]; } &&
  ufw status 2>/dev/null | grep -q '^Status: active'`;

function whereMissing(rules: Rule[], act: (rule: Rule, change: Change) => Script): Script {
  const each = (changesOf: (rule: Rule) => Change[]): Script =>
    lines(
      rules.flatMap((rule) =>
        changesOf(rule).map((change) => sh`if ! ${change.present}; then ${act(rule, change)}; fi`),
      ),
    );
  return sh`if ${ufwIsActive}; then
  ufw_rules=$(ufw show added | sed 's/ comment .*//')
  ${each(ufwChanges)}
elif command -v firewall-cmd >/dev/null && firewall-cmd -q --state 2>/dev/null; then
  ${listFirewalld}
  ${each(firewalldChanges)}
fi`;
}

function allow(rules: Rule[]): Script {
  return whereMissing(
    rules,
    (rule, { add, undo }) =>
      sh`mkdir -p ${undoFolder}; printf '%s\n' ${undo.text} >>${undoFile(rule)}; ${add} >/dev/null`,
  );
}

function revoke(files: Script): Script {
  return sh`for undo in ${files}; do
  if [ -f "$undo" ]; then sh "$undo" >/dev/null 2>&1 || :; rm -f "$undo"; fi
done`;
}

/** Opens ports such as "80/tcp" in ufw or firewalld, whichever is active. */
export function openPorts(ports: string[]): Script {
  return allow(ports.map(portRule));
}

/** Closes those of the ports that `openPorts` opened. */
export function closePorts(ports: string[]): Script {
  return revoke(sh`${ports.map(portRule).map(undoFile)}`);
}

export function openFirewall(spec: HostSpec): Script {
  return allow(rulesOf(spec));
}

export const restoreFirewall = revoke(sh`${undoFolder}/*`);

/** Prints `blocked NAME` for each rule that an active firewall lacks. */
export function printBlocked(spec: HostSpec): Script {
  return whereMissing(rulesOf(spec), (rule) => sh`echo ${`blocked ${rule.name}`}`);
}
