import type { ClusterNode } from "../cluster/cluster.js";
import { quoteControlPlane } from "./control-plane-logs.js";
import { hostSpec } from "./host-spec.js";
import { KubewrightError } from "../errors.js";
import { writeFile } from "../host/system/files.js";
import { awaitPulls, startPulls, warnOfUnpulled } from "../host/images.js";
import { proxyEnvironment } from "../host/system/proxy.js";
import { lastLines, redact } from "../ssh/redact.js";
import { lines, type Script, sh } from "../ssh/shell.js";
import { type KubeadmDocument, toYaml } from "../settings/kubeadm-documents.js";

/** In memory and private, since it may hold a token. */
export const CONFIG_FILE = "/run/kubewright/kubeadm.yaml";

export function writeConfig(documents: KubeadmDocument[]): Script {
  return writeFile({ path: CONFIG_FILE, content: toYaml(documents), mode: "0600" });
}

/** Phases of `kubeadm init`, one after the other, with the configuration that `writeConfig` wrote. */
export const phases = (...names: string[]): Script =>
  lines(names.map((name) => sh`kubeadm init phase ${name.split(" ")} --config ${CONFIG_FILE}`));

/** kubeadm's own reason, without the usage and stack trace hints around it. */
export function kubeadmReason(output: string): string {
  const text = redact(output);
  const reasons = text.split("\n").filter((line) => /^\s*(\[ERROR |error\b)/i.test(line));
  return reasons.length > 0 ? reasons.slice(-6).join("\n") : lastLines(text, 8);
}

/** Runs a script of kubeadm commands so that it survives a dropped connection. Returns all that it printed. */
export async function runKubeadm({ cluster, host, pool }: ClusterNode, step: string, script: Script): Promise<string> {
  const environment = proxyEnvironment(hostSpec(cluster, pool));
  const cleanUp = sh`trap 'rm -f /run/kubewright/kubeadm.yaml' EXIT`;
  const { code, stdout, stderr } = await host.runDetached(step, lines([environment, cleanUp, script]), {
    timeoutSeconds: 1800,
  });
  warnOfUnpulled(host, stdout);
  if (code === 0) return stdout + stderr;
  throw new KubewrightError({
    code: "kubeadm-failed",
    host: host.address,
    step,
    message: kubeadmReason(`${stdout}\n${stderr}`) + (pool.role === "master" ? await quoteControlPlane(host) : ""),
    advice:
      "Mend that, then run the command again. `journalctl -u kubelet` on the machine, or `kubewright logs`, tells more.",
  });
}

/** Like `runKubeadm`, and meanwhile pulls the images that the machine's preparation has left. */
export async function runKubeadmAndPull(node: ClusterNode, step: string, script: Script): Promise<string> {
  const { cluster, member, pool } = node;
  if (!member.imagesDue) return runKubeadm(node, step, script);
  const pulls = await startPulls(cluster.ctx, hostSpec(cluster, pool), member.imagesDue);
  return runKubeadm(node, step, lines([pulls, script, awaitPulls]));
}
