import type { MachineCheck } from "./finding.js";

/** A master's CPUs and memory are kubeadm's own limits. */
const least = {
  master: { cpus: 2, memoryMiB: 1700, diskMiB: 3072 },
  worker: { cpus: 1, memoryMiB: 700, diskMiB: 2048 },
};

const RESOURCES = [
  ["cpus", "cpu", "CPUs", "Give it more, or use another machine."],
  ["memoryMiB", "memory", "MiB of memory", "Give it more, or use another machine."],
  ["diskMiB", "disk", "MiB free under /var/lib", "Free some space, or mount a larger disk there."],
] as const;

export const checkCapacity: MachineCheck = (facts, { role }) =>
  RESOURCES.filter(([key]) => facts[key] < least[role][key]).map(([key, check, unit, advice]) => ({
    check,
    message: `A ${role} needs ${least[role][key]} ${unit}, and the machine has ${facts[key]}.`,
    advice,
  }));
