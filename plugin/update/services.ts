/** Decides which of a node's services must restart, and with which files. */
import { KubewrightError } from "../errors.js";
import type { ManagedFile } from "../host/system/files.js";
import { SYSTEMD_RESOLV_CONF } from "../kubeadm/config.js";
import { toYaml } from "../settings/kubeadm-documents.js";
import { differences, type Document, parseDocument, valueAt } from "./compare.js";

export const STATIC_PODS = ["etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler"];
export const manifestOf = (name: string): string => `/etc/kubernetes/manifests/${name}.yaml`;

export interface Restart {
  /** "kubelet", or the name of a static pod. */
  name: string;
  reasons: string[];
  /** Its own files that must be written. */
  files: ManagedFile[];
  /** The paths of the changed extra files that it reads. */
  reads: string[];
}

/** kubeadm fills these in by itself, at init, join and upgrade in different ways. */
const AUTOMATIC: Record<string, unknown[]> = {
  containerRuntimeEndpoint: ["/run", "/var/run"].flatMap((run) =>
    ["unix://", ""].map((scheme) => `${scheme}${run}/containerd/containerd.sock`),
  ),
  resolvConf: [SYSTEMD_RESOLV_CONF],
};

export function kubeletDifferences(live: string | undefined, wanted: string | undefined): string[] {
  const comparable = (text?: string): Document =>
    Object.fromEntries(Object.entries(parseDocument(text)).filter(([key, value]) => !AUTOMATIC[key]?.includes(value)));
  const [before, after] = [comparable(live), comparable(wanted)];
  return before.kind ? differences(before, after) : ["write its configuration anew"];
}

/** A node that was given systemd-resolved's file by the first master, while its own kubeadm would not choose it. */
export function foreignResolver(live: string | undefined, wanted: string | undefined): string[] {
  const isForeign = parseDocument(live).resolvConf === SYSTEMD_RESOLV_CONF && !("resolvConf" in parseDocument(wanted));
  return isForeign ? ["remove resolvConf"] : [];
}

interface Container {
  image?: string;
  command?: string[];
}

const containerOf = (pod: Document): Container => (valueAt(pod, "spec.containers.0") as Container | undefined) ?? {};

export const imageTagOf = (manifest?: string): string | undefined =>
  /:([^:/@]+)$/.exec(String(containerOf(parseDocument(manifest)).image))?.[1];

/** An etcd member keeps its identity and its release: only a join and an upgrade set those. */
function keepMember(live: Document, wanted: Document): void {
  const [before, after] = [containerOf(live), containerOf(wanted)];
  if (!Array.isArray(before.command) || !after.command) return;
  const dataOf = ({ command }: Container): string | undefined => command?.find((word) => /^--data-dir=/.test(word));
  if (dataOf(before) !== dataOf(after)) {
    throw new KubewrightError({
      code: "frozen-setting",
      message: `etcd runs with ${dataOf(before)}. With ${dataOf(after)} it would start without its data.`,
      advice: "Make etcd.local.dataDir in kubeadm_config name the folder that holds the data.",
    });
  }
  const isIdentity = (word: string): boolean => /^--(name|initial-cluster|initial-cluster-state)=/.test(word);
  after.command = [...after.command.filter((word) => !isIdentity(word)), ...before.command.filter(isIdentity)];
  const tag = /:[^:/]+$/.exec(String(before.image))?.[0];
  if (tag) after.image = after.image?.replace(/:[^:/]+$/, tag);
}

/** How a static pod's manifest differs from the one that kubeadm has rendered, and what to write. */
export function revisePod(
  name: string,
  live: string | undefined,
  rendered: string,
): { reasons: string[]; content: string } {
  const [before, after] = [parseDocument(live), parseDocument(rendered)];
  if (!before.kind) return { reasons: ["write its manifest anew"], content: rendered };
  if (name === "etcd") keepMember(before, after);
  const comparable = (pod: Document): Document => {
    const { containers, ...spec } = (pod.spec ?? {}) as Document;
    const [container, ...sidecars] = Array.isArray(containers) ? (containers as Document[]) : [];
    return { ...container, pod: { ...pod, spec: { ...spec, sidecars } } };
  };
  const reasons = differences(comparable(before), comparable(after));
  return { reasons, content: name === "etcd" ? toYaml([after]) : rendered };
}

export const commandOf = (manifest: string): string => (containerOf(parseDocument(manifest)).command ?? []).join(" ");
