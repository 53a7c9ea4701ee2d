import semver from "semver";
import { KubewrightError } from "../errors.js";

/** Refuses a step that kubeadm does not support. `kubelets` are the versions that the nodes run. */
export function checkSkew(running: string, target: string, kubelets: string[] = []): void {
  const refuse = (message: string, advice: string): KubewrightError =>
    new KubewrightError({ code: "version-skew", message, advice: `${advice} No machine was changed.`, input: "kubernetes_version" });
  if (semver.lt(target, running)) {
    throw refuse(`The cluster runs ${running}, and cannot go back to ${target}.`, `Set kubernetes_version to ${running} or later.`);
  }
  if (semver.minor(target) > semver.minor(running) + 1) {
    throw refuse(`From ${running} to ${target} skips a minor release.`, `Upgrade to 1.${semver.minor(running) + 1} first.`);
  }
  const behind = kubelets.find((version) => semver.minor(version) < semver.minor(running));
  if (behind && target !== running) {
    throw refuse(`Some nodes still run ${behind}.`, `Finish the upgrade to ${running} first.`);
  }
}
