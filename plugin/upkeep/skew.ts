import semver from "semver";
import type { Member, Role } from "../cluster/record.js";
import { KubewrightError } from "../errors.js";

/** Refuses a step that kubeadm does not support. `kubelets` are the versions that the nodes run. */
export function checkSkew(running: string, target: string, kubelets: string[] = []): void {
  const refuse = (message: string, advice: string): KubewrightError =>
    new KubewrightError({
      code: "version-skew",
      message,
      advice: `${advice} No machine was changed.`,
      input: "kubernetes_version",
    });
  if (semver.lt(target, running)) {
    throw refuse(
      `The cluster runs ${running}, and cannot go back to ${target}.`,
      `Set kubernetes_version to ${running} or later.`,
    );
  }
  if (semver.minor(target) > semver.minor(running) + 1) {
    throw refuse(
      `From ${running} to ${target} skips a minor release.`,
      `Upgrade to 1.${semver.minor(running) + 1} first.`,
    );
  }
  const behind = kubelets.find((version) => semver.minor(version) < semver.minor(running));
  if (behind && target !== running) {
    throw refuse(`Some nodes still run ${behind}.`, `Finish the upgrade to ${running} first.`);
  }
}

export const STOPS = ["", "masters", "canary"] as const;

interface Candidate {
  member: Pick<Member, "role" | "unfinished">;
  /** The version that its Node reports. */
  kubelet?: string;
}

/** The machines that this run takes, masters first. A canary is needed only while no worker has the version. */
export function chooseForUpgrade<T extends Candidate>(
  machines: T[],
  version: string,
  stopAfter: (typeof STOPS)[number],
): T[] {
  const interrupted = ({ member }: T): boolean => member.unfinished === "upgrade";
  const isDue = (machine: T): boolean => machine.kubelet !== version || interrupted(machine);
  const of = (role: Role): T[] => machines.filter(({ member }) => member.role === role);
  const due = (role: Role): T[] =>
    of(role)
      .filter(isDue)
      .sort((a, b) => Number(interrupted(b)) - Number(interrupted(a)));
  const workers = { "": Infinity, masters: 0, canary: of("worker").every(isDue) ? 1 : 0 }[stopAfter];
  return [...due("master"), ...due("worker").slice(0, workers)];
}
