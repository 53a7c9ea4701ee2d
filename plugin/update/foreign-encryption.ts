/** Keeps an update from taking away an encryption configuration that kubewright did not make, such as one added by hand. */
import type { ClusterNode } from "../cluster/cluster.js";
import { KubewrightError } from "../errors.js";
import { CONFIG_FLAG } from "../hardening/encryption.js";
import { KEY_FILE } from "../hardening/keyring.js";
import { hasStackedEtcd } from "../kubeadm/etcd.js";
import { findEncrypted } from "../kubeadm/stored-secrets.js";
import { commandOf, manifestOf, type Restart } from "./services.js";

const MANIFEST = manifestOf("kube-apiserver");

const configurationIn = (manifest = ""): string | undefined =>
  new RegExp(`--${CONFIG_FLAG}=(\\S+)`).exec(commandOf(manifest))?.[1];

/** `live` has the master's files by path. An external etcd cannot be looked into. */
export async function checkSecretsStayReadable(
  node: ClusterNode,
  live: Record<string, string>,
  restarts: Restart[],
): Promise<void> {
  const next = restarts.flatMap(({ files }) => files).find(({ path }) => path === MANIFEST);
  const path = next && configurationIn(live[MANIFEST]);
  if (!path || path === KEY_FILE || configurationIn(next.content) || !hasStackedEtcd(node.cluster)) return;
  const [example] = await findEncrypted(node);
  if (!example) return;
  throw new KubewrightError({
    code: "keys-cannot-change",
    host: node.member.address,
    message: `Its API server has the encryption configuration ${path}, and the inputs do not. Without it, Secrets such as ${example} could not be read.`,
    advice: `Set ${CONFIG_FLAG} in api_server_args and supply the file by extra_files, or decrypt the Secrets first.`,
    input: "api_server_args",
  });
}
