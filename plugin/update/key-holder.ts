/** One master's part in a change of the encryption keys. */
import type { ClusterNode } from "../cluster/cluster.js";
import { KubewrightError } from "../errors.js";
import { CONFIG_FLAG, ENCRYPTION_FLAGS } from "../hardening/encryption.js";
import { printFlag } from "../hardening/flags.js";
import type { KeyHolder } from "../hardening/key-change.js";
import { KEY_FILE, type Keyring, parseKeyring, writeKeyring } from "../hardening/keyring.js";
import { Answers } from "../host/system/answers.js";
import { parseFiles, printFiles } from "../kubeadm/pki.js";
import { localKubectl } from "../kubernetes/kubectl.js";
import { edited, parseDocument, toYaml } from "../settings/kubeadm-documents.js";
import { sh } from "../ssh/shell.js";
import { awaitControllers, awaitMaster, awaitPeers } from "./downtime.js";
import { restartServices } from "./restart.js";
import { inRollingTurn } from "./rolling.js";
import { manifestOf } from "./services.js";

const MANIFEST = manifestOf("kube-apiserver");
const RELOADED = "apiserver_encryption_config_controller_automatic_reload_last_timestamp_seconds";
const LOAD_ATTEMPTS = 4;

export interface Master extends KeyHolder {
  node: ClusterNode;
  /** Why kubewright must not write its key file: it is damaged, or the API server reads another one. */
  fault?: string;
}

/**
 * Prints `loaded` once the API server has reloaded the file since it was written, which it does within a minute. A
 * reload in the very second of the write may have been of the file before, and proves nothing.
 */
const awaitReload = sh`written=$(stat -c %Z ${KEY_FILE})
for round in $(seq 25); do
  sleep 3
  reloaded=$(kubectl get --request-timeout 10s --raw /metrics | grep -F ${RELOADED} |
    LC_ALL=C awk '/status="success"/ { printf "%.0f", $NF }')
  [ "\${reloaded:-0}" -ge "$written" ] && [ "$reloaded" -le $(($(date +%s) + 1)) ] || continue
  [ "$reloaded" -le $((written + 1)) ] || echo loaded
  break
done`;

async function load({ host, member }: ClusterNode, keyring: Keyring): Promise<void> {
  for (let attempt = 1; attempt <= LOAD_ATTEMPTS; attempt++) {
    const script = sh`${writeKeyring(keyring)}; ${localKubectl(member)}; ${awaitReload}`;
    if ((await host.run("have the API server load the keys", script)).includes("loaded")) return;
  }
  throw new KubewrightError({
    code: "keys-not-loaded",
    host: host.address,
    message: `Its API server has not reported that it loaded ${KEY_FILE}. No key was removed, so every Secret can be read.`,
    advice:
      "See `kubewright status` and /var/log/pods/kube-system_kube-apiserver-*/ there, then run the command again.",
  });
}

/** The API server's static pod with or without the flags, and otherwise as it is. */
export function withEncryptionFlags(manifest: string, on: boolean): string {
  const flags = on ? ENCRYPTION_FLAGS.map(({ name, value }) => `--${name}=${value}`) : [];
  const revised = edited(parseDocument(manifest), "spec.containers", (containers) => {
    const [server, ...sidecars] = containers as { command: string[] }[];
    const others = server?.command.filter((word) => !word.startsWith(`--${CONFIG_FLAG}`)) ?? [];
    return [{ ...server, command: [...others, ...flags] }, ...sidecars];
  });
  return toYaml([revised]);
}

async function setFlag(node: ClusterNode, on: boolean): Promise<void> {
  await inRollingTurn(node, "update", async () => {
    await awaitPeers(node);
    const content = withEncryptionFlags(await node.host.run("read the API server's pod", sh`cat ${MANIFEST}`), on);
    const restart = {
      name: "kube-apiserver",
      reasons: [],
      files: [{ path: MANIFEST, content, mode: "0600" }],
      reads: [],
    };
    await restartServices(node, { supplied: [], stale: [] }, [restart]);
    await awaitMaster(node);
    await awaitControllers(node.cluster);
  });
}

export async function readKeyHolder(node: ClusterNode): Promise<Master> {
  const { host } = node;
  const script = sh`echo "flag $(${printFlag("apiServer", CONFIG_FLAG)})"; ${printFiles("/", [KEY_FILE])}`;
  const output = await host.run("read the encryption keys", script);
  const [flag, text] = [new Answers(output).text("flag"), parseFiles(output)[KEY_FILE]];
  const keyring = text === undefined ? undefined : parseKeyring(text);
  const faults = [
    flag && flag !== KEY_FILE && `its API server has the encryption configuration ${flag}`,
    text !== undefined && !keyring && `${KEY_FILE} is damaged or was edited`,
  ];
  return {
    node,
    keyring,
    hasFlag: flag === KEY_FILE,
    fault: faults.find(Boolean) || undefined,
    store: async (next) => void (await host.run("write the encryption keys", writeKeyring(next))),
    load: (next) => load(node, next),
    setFlag: (on) => setFlag(node, on),
    deleteKeys: async () => void (await host.run("delete the encryption keys", sh`rm -f ${KEY_FILE}`)),
  };
}
