import type { Identity } from "./identity.js";
import type { Finding } from "./finding.js";

const unique = [
  ["name", "node-name", "node name", "Change a host name, or set node_name in the machine's entry."],
  ["nodeAddress", "node-address", "node address", "List each machine once, or set node_address in its entry."],
  ["secondAddress", "node-address", "second address", "Give each machine its own, and name it in second_address."],
  [
    "machineId",
    "machine-id",
    "machine id",
    "On a clone, remove /etc/machine-id and /var/lib/dbus/machine-id, run systemd-machine-id-setup and reboot.",
  ],
  ["productUuid", "machine-id", "product UUID", "Give each virtual machine its own UUID in the hypervisor."],
] as const;

/** Two machines with one name become one Node, and two with one id become one Weave peer. */
export function checkDuplicates(candidates: Identity[], existing: Identity[]): Finding[] {
  const members = existing.filter(({ address }) => !candidates.some((candidate) => candidate.address === address));
  return candidates.flatMap((candidate, index) =>
    unique.flatMap(([key, check, what, advice]): Finding[] => {
      const value = candidate[key];
      const twin = [...members, ...candidates.slice(0, index)].find((other) => value && other[key] === value);
      if (!twin) return [];
      return [
        { check, machine: candidate.address, message: `Its ${what} ${value} is also that of ${twin.address}.`, advice },
      ];
    }),
  );
}

export function checkNodeName({ name }: Identity): Finding[] {
  // The name is also the value of the kubernetes.io/hostname label, hence 63 characters.
  const valid = name.length <= 63 && name.split(".").every((label) => /^[a-z0-9]([a-z0-9-]*[a-z0-9])?$/.test(label));
  if (valid && !/^localhost(\.|$)/.test(name)) return [];
  return [
    {
      check: "node-name",
      message: `"${name}" cannot be a node's name.`,
      advice:
        "Change the host name, or set node_name in the machine's entry: up to 63 letters, digits, dots and hyphens.",
    },
  ];
}

const toleratedSeconds = 30;

/**
 * Machines must agree with each other, or fresh certificates are not yet valid. Our own clock only breaks a tie,
 * unless they join a cluster: then it stands in for the members, which are not asked.
 */
export function checkClocks(clocks: { machine: string; offset: number }[], joining: boolean): Finding[] {
  const offsets = clocks.map(({ offset }) => offset).sort((a, b) => a - b);
  const middle = [offsets[(offsets.length - 1) >> 1] ?? 0, offsets[offsets.length >> 1] ?? 0];
  const reference = joining ? 0 : (middle.sort((a, b) => Math.abs(a) - Math.abs(b))[0] ?? 0);
  return clocks.flatMap(({ machine, offset }): Finding[] => {
    const skew = offset - reference;
    if (Math.abs(skew) <= toleratedSeconds) return [];
    const other = joining ? "that of the machine that runs kubewright" : "the other machines'";
    const message = `Its clock is ${Math.abs(skew)} s ${skew > 0 ? "ahead of" : "behind"} ${other}.`;
    return [{ check: "clock", machine, message, advice: "Synchronise the clocks, with chrony or systemd-timesyncd." }];
  });
}
