/** What must hold, beyond the skew and the cluster's health, before an upgrade changes a machine. */
import semver from "semver";
import type { Cluster, Place } from "../cluster/cluster.js";
import { onMaster } from "../cluster/control.js";
import { hostSpec } from "../cluster/spec.js";
import { KubewrightError } from "../errors.js";
import { bundleFor, bundleMisfit } from "../host/bundle.js";
import { claimAndSurvey } from "../host/claim.js";
import { containerdIsUsable, leastContainerd } from "../host/containerd.js";
import { programs } from "../host/settings.js";
import { sh } from "../ssh/shell.js";

/** A kubelet must never be newer than the API server, which is not ours to upgrade. */
export async function checkServerVersion(cluster: Cluster, version: string): Promise<void> {
  const answer = await onMaster(cluster, "read the API's version", sh`kubectl get --raw /version`);
  const { gitVersion } = JSON.parse(answer) as { gitVersion: string };
  if (semver.minor(gitVersion) >= semver.minor(version)) return;
  throw new KubewrightError({
    code: "version-skew",
    message: `The control plane runs ${gitVersion}, so its workers cannot run ${version}.`,
    advice: "Upgrade the control plane first. No machine was changed.",
  });
}

/** Why this machine would not get the version's software. A package repository is asked only in the machine's turn. */
async function lackOf({ cluster, member, pool, host }: Place, version: string): Promise<string | undefined> {
  const spec = hostSpec(cluster, pool, version);
  const { install_from: source, ignore_checks: waived } = spec.settings;
  if (source === "packages" && !member.adopted) return undefined;
  const survey = await claimAndSurvey(host, spec);
  const { versions } = survey;
  const ownContainerd = (member.adopted ?? false) || source === "preinstalled";
  if (ownContainerd && !waived.includes("containerd") && !containerdIsUsable(versions.containerd, version)) {
    return `containerd is ${versions.containerd ?? "missing"}. Install ${leastContainerd(version)} or later.`;
  }
  if (source === "bundle") {
    const misfit = bundleMisfit(await bundleFor(spec), survey, spec);
    return misfit && `${misfit.message} ${misfit.advice}`;
  }
  const old = programs.filter((program) => versions[program] !== version);
  if (source === "packages" || old.length === 0 || waived.includes("software")) return undefined;
  return `install_from is preinstalled, so install ${old.join(", ")} ${version} first, without restarting the kubelet.`;
}

export async function checkSoftwareAtHand(places: Place[], version: string): Promise<void> {
  const lacks = await Promise.all(places.map((place) => lackOf(place, version)));
  const faults = places.flatMap(({ member }, index) => (lacks[index] ? `${member.address}: ${lacks[index]}` : []));
  if (faults.length === 0) return;
  throw new KubewrightError({
    code: "software-version",
    message: [`The software for ${version} is not at hand.`, ...faults].join("\n  "),
    advice: "No machine was changed.",
  });
}
