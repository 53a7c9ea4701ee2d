/** Faults that only a node that already runs can have, when it moves to another version. */
import semver from "semver";
import { VERSIONS } from "../../versions.js";
import type { Facts } from "./facts.js";
import type { Finding, MachineCheck } from "./finding.js";

/** The packages and the images of a second version, beside those that run. */
const LEAST_FREE_MIB = 1024;

export const checkRoomToUpgrade: MachineCheck = ({ diskMiB }) => {
  if (diskMiB >= LEAST_FREE_MIB) return [];
  const message = `An upgrade needs ${LEAST_FREE_MIB} MiB free under /var/lib, and the machine has ${diskMiB}.`;
  return [{ check: "disk", message, advice: "Free some space, for example by removing unused images." }];
};

/** Flags that make the kubelet exit, by the minor version that removed them. */
const REMOVED_FLAGS = { "--pod-infra-container-image": 35 };

export const checkKubeletFlags: MachineCheck = ({ kubeletExtraArgs }, { version }) =>
  Object.entries(REMOVED_FLAGS)
    .filter(([flag, minor]) => semver.minor(version) >= minor && kubeletExtraArgs.includes(flag))
    .map(([flag]) => ({
      check: "kubelet",
      message: `The kubelet is given ${flag}, which Kubernetes ${version} no longer has.`,
      advice: "Remove the flag from the inputs and run an update, or from the machine's own KUBELET_EXTRA_ARGS.",
    }));

/** The etcd series that kubeadm installs from a minor version on, and the oldest release that can roll over to it. */
const ETCD_STEPS = [
  { minor: 37, series: "3.7", least: "3.6.11", bridge: VERSIONS.etcdBefore37 },
  { minor: 34, series: "3.6", least: "3.5.20", bridge: VERSIONS.etcdBefore36 },
];

/** A private registry's tag may name no release, and then nothing can be told from it. */
const etcdRelease = (tag = ""): string | undefined => /^v?(3\.\d+\.\d+)/.exec(tag)?.[1];

/** `chosenTag` is etcd.local.imageTag, which replaces kubeadm's own choice. */
export function checkEtcdStep({ etcdImage }: Facts, version: string, chosenTag?: string): Finding[] {
  const running = etcdRelease(/:([^:/@]+)(@.*)?$/.exec(etcdImage ?? "")?.[1]);
  const chosen = etcdRelease(chosenTag);
  const step = ETCD_STEPS.find(({ minor, series }) =>
    chosenTag ? chosen && semver.satisfies(chosen, series) : semver.minor(version) >= minor,
  );
  if (!running || !step || semver.gte(running, step.least)) return [];
  return [
    {
      check: "etcd",
      message: `This upgrade brings etcd ${step.series}, which needs every member at ${step.least} or later first. This one runs ${running}.`,
      advice: `Set etcd.local.imageTag to ${step.bridge} in kubeadm_config, run an update, and upgrade. Remove the tag afterwards, and the next upgrade brings etcd ${step.series}.`,
    },
  ];
}
