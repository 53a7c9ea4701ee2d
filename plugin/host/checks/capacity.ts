import type { Finding, MachineCheck } from "./finding.js";

/** A master's CPUs and memory are kubeadm's own limits. */
const least = {
  master: { cpus: 2, memoryMiB: 1700, diskMiB: 3072 },
  worker: { cpus: 1, memoryMiB: 700, diskMiB: 2048 },
};

export const checkCapacity: MachineCheck = (facts, { role }) => {
  const needs = least[role];
  const findings: Finding[] = [];
  if (facts.cpus < needs.cpus) {
    const message = `A ${role} needs ${needs.cpus} CPUs, and the machine has ${facts.cpus}.`;
    findings.push({ check: "cpu", message, advice: "Give it more, or use another machine." });
  }
  if (facts.memoryMiB < needs.memoryMiB) {
    const message = `A ${role} needs ${needs.memoryMiB} MiB of memory, and the machine has ${facts.memoryMiB}.`;
    findings.push({ check: "memory", message, advice: "Give it more, or use another machine." });
  }
  if (facts.diskMiB < needs.diskMiB) {
    const message = `A ${role} needs ${needs.diskMiB} MiB free under /var/lib, and the machine has ${facts.diskMiB}.`;
    findings.push({ check: "disk", message, advice: "Free some space, or mount a larger disk there." });
  }
  return findings;
};
