/** The API server's audit log, on the masters' own disks. */
import { posix } from "node:path";
import type { Cluster } from "../cluster/cluster.js";
import type { AnyFile } from "../host/system/files.js";
import type { Settings } from "../settings/cluster.js";
import { toYaml } from "../settings/kubeadm-documents.js";
import { readText } from "../settings/sources.js";
import { DEFAULT_POLICY, parsePolicy, withoutConfidentialBodies } from "./audit-policy.js";
import { type Flag, flagList, ownFlags } from "./flags.js";

export const AUDIT_LOG = "/var/log/kubernetes/audit/audit.log";
export const POLICY_FILE = "/etc/kubernetes/kubewright-audit-policy.yaml";
export const LOG_VOLUME = "kubewright-audit-log";
export const POLICY_VOLUME = "kubewright-audit-policy";

export interface Volume {
  name: string;
  hostPath: string;
  mountPath: string;
  readOnly?: boolean;
  pathType?: string;
}

export function auditFlags({ audit }: Settings): Flag[] {
  if (!audit) return [];
  return flagList({
    "audit-policy-file": POLICY_FILE,
    "audit-log-path": AUDIT_LOG,
    "audit-log-maxsize": String(audit.max_size),
    "audit-log-maxbackup": String(audit.keep),
    "audit-log-maxage": String(audit.max_age),
  });
}

/** Where the API server writes the log, as it sees the path. `-` is its standard output. */
export function auditLogPath(settings: Settings): string | undefined {
  return ownFlags(settings, "apiServer")["audit-log-path"] ?? (settings.audit ? AUDIT_LOG : undefined);
}

/** The folder that must come from the master. The API server rotates the log by renaming, so a file will not do. */
export function logFolder(path: string): string | undefined {
  const folder = posix.dirname(posix.normalize(path));
  return path.startsWith("/") && folder !== "/" && !/^\/(dev|proc)(\/|$)/.test(folder) ? folder : undefined;
}

/** The volume that holds that path, if any does. */
export function volumeOf(path: string, volumes: Volume[]): Volume | undefined {
  const holds = ({ mountPath }: Volume): boolean => `${path}/`.startsWith(posix.join(String(mountPath), "/"));
  return volumes.filter(holds).sort((a, b) => b.mountPath.length - a.mountPath.length)[0];
}

const suppliesPolicy = (settings: Settings): boolean =>
  Boolean(settings.audit) && (ownFlags(settings, "apiServer")["audit-policy-file"] ?? POLICY_FILE) === POLICY_FILE;

/** A patch of the API server may mount the folder already, and a pod with two mounts at one path does not start. */
const patchesApiServer = ({ extra_files }: Settings): boolean =>
  extra_files.some(({ path }) => /^kube-apiserver.*\.(json|yaml)$/.test(posix.basename(path)));

/** What the API server needs beside the volumes that it has. */
export function auditVolumes(settings: Settings, present: Volume[]): Volume[] {
  const path = auditLogPath(settings) ?? "";
  const isMounted = volumeOf(path, present) ?? (path !== AUDIT_LOG && patchesApiServer(settings));
  const folder = isMounted ? undefined : logFolder(path);
  const volume = (name: string, hostPath: string): Volume => ({ name, hostPath, mountPath: hostPath });
  return [
    ...(folder ? [{ ...volume(LOG_VOLUME, folder), pathType: "DirectoryOrCreate" }] : []),
    ...(suppliesPolicy(settings) ? [{ ...volume(POLICY_VOLUME, POLICY_FILE), readOnly: true, pathType: "File" }] : []),
  ];
}

export async function auditFiles({ ctx, settings }: Pick<Cluster, "ctx" | "settings">): Promise<AnyFile[]> {
  if (!settings.audit || !suppliesPolicy(settings)) return [];
  const file = settings.audit.policy_file;
  const policy = file ? parsePolicy(await readText(ctx, "audit.policy_file", { file }), file) : DEFAULT_POLICY;
  return [{ path: POLICY_FILE, content: toYaml([withoutConfidentialBodies(policy)]), mode: "0600", extra: true }];
}
