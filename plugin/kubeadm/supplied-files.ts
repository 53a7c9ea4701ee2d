/** The user's files for a node, and which nodes get each. */
import { posix } from "node:path";
import type { Cluster } from "../cluster/cluster.js";
import type { Role } from "../cluster/record.js";
import type { AnyFile } from "../host/system/files.js";
import { checkSize, MiB, readBytes } from "../settings/sources.js";
import { clusterConfiguration, EXTERNAL_ETCD, FILE_VOLUME, kubeletConfiguration } from "./config.js";
import { PKI } from "./pki.js";
import { auditFiles, LOG_VOLUME } from "../hardening/audit.js";
import { oidcFiles } from "../hardening/oidc.js";

/** They travel inside one script, which the machine holds in memory. */
const EXTRA_FILES_LIMIT = 16 * MiB;

type View = Pick<Cluster, "settings" | "record" | "pools">;
type File = Pick<AnyFile, "path" | "content">;

/** Only an API server reads a document of these groups, such as an EncryptionConfiguration. */
const API_SERVER_DOCUMENT = /\bapiVersion"?\s*:\s*["']?(apiserver(\.config)?|audit)\.k8s\.io\//;
/** kubeadm tells by a patch's file name which program it is for. */
const CONTROL_PLANE_PATCH = /^(etcd|kube-apiserver|kube-controller-manager|kube-scheduler)/;

/** The files that a service's settings name, and those that these name in turn, as an OIDC configuration names a CA. */
export function filesRead(settings: string, files: File[]): string[] {
  const words = new Set(settings.split(/[^\w./@-]+/));
  const named = files.filter(({ path }) => words.has(path));
  const rest = files.filter((file) => !named.includes(file));
  return [...new Set(named.flatMap(({ path, content }) => [path, ...filesRead(content.toString(), rest)]))];
}

const listOf = (files: File[]): string => files.map(({ path }) => path).join(" ");
const patchesControlPlane = ({ path }: File): boolean => CONTROL_PLANE_PATCH.test(posix.basename(path));

function patchesOf({ settings }: View, kinds: string[], files: File[]): File[] {
  const folders = settings.kubeadm_config.flatMap(({ kind, patches }) => {
    const folder = (patches as { directory?: unknown } | undefined)?.directory;
    return kinds.includes(kind) && typeof folder === "string" ? posix.resolve("/", folder) : [];
  });
  return files.filter(({ path }) => folders.includes(posix.dirname(path)));
}

/** The control plane's settings as text, and apart from them the folders that the user's own volumes show it. */
function controlPlaneSettings(cluster: View): { text: string; folders: string[] } {
  const folders: string[] = [];
  const text = JSON.stringify(clusterConfiguration(cluster), (key, value: unknown) => {
    if (key !== "extraVolumes" || !Array.isArray(value)) return value;
    for (const volume of value as ({ name?: unknown; hostPath?: unknown } | null)[]) {
      const isOurs = String(volume?.name).startsWith(FILE_VOLUME) || volume?.name === LOG_VOLUME;
      if (!isOurs) folders.push(posix.join(String(volume?.hostPath), "/"));
    }
    return undefined;
  });
  return { text, folders };
}

/** The settings of the kubelet and containerd on the nodes of that role, as text. */
function nodeSettings(cluster: View, role: Role): string {
  const { settings, pools } = cluster;
  const flags = pools.filter((pool) => pool.role === role).map((pool) => pool.settings.kubeletArgs);
  const joins = settings.kubeadm_config.filter(({ kind }) => kind === "JoinConfiguration");
  return `${JSON.stringify([kubeletConfiguration(cluster), joins, flags])} ${settings.containerd_config}`;
}

/** Those of the `paths` that the settings of a node of that role name, directly or through a `supplied` file. */
export function pathsInUse(cluster: View, role: Role, supplied: File[], paths: string[]): string[] {
  const files = [...supplied, ...paths.map((path) => ({ path, content: "" }))];
  const named = `${nodeSettings(cluster, role)} ${role === "master" ? controlPlaneSettings(cluster).text : ""}`;
  // kubeadm's own flags name its keys and certificates, which a user may have supplied, such as a CA.
  const isKubeadms = (path: string): boolean =>
    role === "master" ? path.startsWith(`${PKI}/`) && /\.(crt|key|pub)$/.test(path) : path === `${PKI}/ca.crt`;
  const read = filesRead(named, files);
  return paths.filter((path) => read.includes(path) || isKubeadms(path));
}

/** The paths that workers do not get unless `roles` says so. */
export function forMastersOnly(cluster: View, files: File[]): string[] {
  const { text, folders } = controlPlaneSettings(cluster);
  const theirs = [
    ...files.filter(({ path }) => path.startsWith(`${PKI}/`)),
    ...files.filter(({ path }) => folders.some((folder) => `${path}/`.startsWith(folder))),
    ...files.filter(({ content }) => API_SERVER_DOCUMENT.test(content.toString())),
    ...patchesOf(cluster, ["InitConfiguration", "JoinConfiguration"], files).filter(patchesControlPlane),
  ];
  // `kubeadm join` fails without its folder of patches, so a worker gets even those that it has no use for.
  const patches = patchesOf(cluster, ["JoinConfiguration"], files);
  const kubeletPatches = patches.filter((patch) => !patchesControlPlane(patch));
  const needed = [
    ...filesRead(`${nodeSettings(cluster, "worker")} ${listOf(kubeletPatches)}`, files),
    ...patches.map(({ path }) => path),
  ];
  return filesRead(`${text} ${listOf(theirs)}`, files).filter((path) => !needed.includes(path));
}

async function readExtraFiles({ ctx, settings }: Cluster): Promise<(File & { roles?: Role[] })[]> {
  const files = [];
  let total = 0;
  for (const { path, content, roles, ...source } of settings.extra_files) {
    const bytes =
      content === undefined ? await readBytes(ctx, "extra_files", source, EXTRA_FILES_LIMIT) : Buffer.from(content);
    checkSize("extra_files", "the sum of the files", (total += bytes.length), EXTRA_FILES_LIMIT);
    files.push({ path, content: bytes, roles });
  }
  return files;
}

async function readEtcdCredentials({ ctx, settings }: Cluster): Promise<AnyFile[]> {
  const { ca_file, cert_file, key_file, key_secret } = settings.external_etcd;
  if (!ca_file) return [];
  const sources = [
    { path: EXTERNAL_ETCD.caFile, file: ca_file },
    { path: EXTERNAL_ETCD.certFile, file: cert_file },
    { path: EXTERNAL_ETCD.keyFile, file: key_file, secret: key_secret },
  ];
  return Promise.all(
    sources.map(async ({ path, ...source }) => ({
      path,
      content: await readBytes(ctx, "external_etcd", source),
      mode: "0600",
    })),
  );
}

/** The `extra_files` for that role, and on masters the credentials for external etcd, the audit policy and the OIDC CA. */
export async function suppliedFiles(cluster: Cluster, role: Role): Promise<AnyFile[]> {
  const files = await readExtraFiles(cluster);
  const withheld = role === "worker" ? forMastersOnly(cluster, files) : [];
  const extra = files
    .filter(({ path, roles }) => (roles ? roles.includes(role) : !withheld.includes(path)))
    .map(({ path, content }) => ({ path, content, mode: "0600", extra: true }));
  if (role !== "master") return extra;
  return [extra, await readEtcdCredentials(cluster), await auditFiles(cluster), await oidcFiles(cluster)].flat();
}
