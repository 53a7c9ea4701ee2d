/** The support archive. It takes named things only: never a key, a kubeconfig, a Secret or a workload's log. */
import { randomUUID } from "node:crypto";
import { buffer } from "node:stream/consumers";
import { promisify } from "node:util";
import { gzip } from "node:zlib";
import pLimit from "p-limit";
import { blocksOf } from "../bundle/archive.js";
import type { Cluster } from "../cluster/cluster.js";
import { hasControl, onMaster } from "../kubernetes/kubectl.js";
import { membersOf } from "../cluster/record.js";
import { readTokens } from "../secrets/cluster-secrets.js";
import { isKubewrightError } from "../errors.js";
import { KUBELET_ARGS_FILE } from "../kubeadm/node-files.js";
import { lines, type Script, sh } from "../ssh/shell.js";
import { scrubber, secretsNamedIn } from "./scrub.js";

const MACHINES_AT_ONCE = 10;
const UNITS = ["kubelet", "containerd", "keepalived", "kubewright-*"];

/** Prints each command before its output. One that is missing or hangs does not stop the rest. */
const each = (...commands: string[]): Script =>
  lines(commands.map((command) => sh`printf '\n$ %s\n' ${command}; timeout 20 sh -c ${command}`));

const crictl = "crictl --runtime-endpoint unix:///run/containerd/containerd.sock";

const OF_MACHINE: Record<string, Script> = {
  "system.txt": each(
    ...["date -u", "uptime", "uname -a", "cat /etc/os-release", "free -m", "df -hl -x tmpfs -x overlay"],
    ...["kubeadm version -o short", "kubelet --version", "containerd --version", "systemctl --failed --no-pager"],
  ),
  "network.txt": each("ip address", "ip route", "ip -6 route", "ss -ltnup", "cat /etc/resolv.conf"),
  "firewall.txt": each("ufw status verbose", "firewall-cmd --list-all"),
  "containers.txt": each(`${crictl} ps -a`, "ctr -n k8s.io tasks ls", "ctr -n k8s.io images ls -q"),
  "configuration.txt": sh`tail -v -n +1 /var/lib/kubelet/config.yaml /var/lib/kubelet/kubeadm-flags.env \
    ${KUBELET_ARGS_FILE} /etc/kubernetes/manifests/kube-*.yaml /etc/kubernetes/manifests/etcd.yaml`,
  "kernel.log": sh`timeout 20 journalctl -k -p warning -n 500 --no-pager -o short-iso`,
  ...Object.fromEntries(
    UNITS.map((unit) => [
      `${unit.replace("-*", "")}.log`,
      sh`timeout 60 journalctl -u ${unit} -n 5000 --no-pager -o short-iso`,
    ]),
  ),
  // From the disk, as they are wanted most when the API is down.
  "system-pods.log": sh`tail -v -n 1000 /var/log/pods/kube-system_*/*/*.log /var/log/pods/traefik-*_traefik-*/traefik/*.log`,
};

const get = (...words: string[]): Script => sh`kubectl get --request-timeout 30s ${words}`;

const OF_CLUSTER: Record<string, Script> = {
  "readyz.txt": get("--raw", "/readyz?verbose"),
  "nodes.yaml": get("nodes", "-o", "yaml"),
  "workloads.txt": get("pods,daemonsets,deployments,services", "-A", "-o", "wide"),
  "events.txt": get("events", "-A", "--sort-by", ".lastTimestamp"),
  "kubeadm-config.yaml": get("configmap", "kubeadm-config", "-n", "kube-system", "-o", "jsonpath={.data.*}"),
};

/** Runs all scripts in one command, and returns each one's output under its name. */
async function gather(
  scripts: Record<string, Script>,
  run: (script: Script) => Promise<string>,
): Promise<[name: string, text: string][]> {
  const divider = randomUUID();
  const parts = Object.values(scripts).map((script) => sh`printf %s ${divider}; (set +e; ${script}) 2>&1 || :`);
  const outputs = (await run(lines(parts))).split(divider).slice(1);
  return Object.keys(scripts).map((name, index) => [name, outputs[index] ?? ""]);
}

/** A machine or an API that does not answer is named in `missing`, and its folder holds the reason. */
export async function supportArchive(cluster: Cluster): Promise<{ archive: Buffer; missing: string[] }> {
  const { ctx, record, settings, pools } = cluster;
  const named = await secretsNamedIn([settings, pools.map((pool) => pool.machines)], ctx.secrets);
  const scrub = scrubber([...named, ...(await readTokens(cluster))]);
  const files = new Map([["record.json", scrub(JSON.stringify(record, null, 2))]]);
  const missing: string[] = [];

  async function collect(folder: string, ...source: Parameters<typeof gather>): Promise<void> {
    try {
      for (const [name, text] of await gather(...source)) files.set(`${folder}/${name}`, scrub(text));
    } catch (error) {
      if (!isKubewrightError(error)) throw error;
      ctx.logger.warn(scrub(`Nothing was collected from ${folder}: ${error.problem.message}`));
      files.set(`${folder}/error.txt`, scrub(error.message));
      missing.push(folder);
    }
  }

  // After an install that was refused, no machine has been claimed yet.
  const claimed = membersOf(record);
  const machines = claimed.length > 0 ? claimed : pools.flatMap((pool) => pool.machines);
  const limit = pLimit(MACHINES_AT_ONCE);
  const step = "collect the logs";
  const asksApi = record.initialised && (await hasControl(cluster));
  await Promise.all([
    asksApi && collect("cluster", OF_CLUSTER, (script) => onMaster(cluster, step, ifApiAnswers(script), BRIEFLY)),
    ...machines.map(({ address }) =>
      limit(() => collect(folderOf(address), OF_MACHINE, (script) => cluster.host(address).run(step, script, BRIEFLY))),
    ),
  ]);
  const entries = [...files.keys()].sort().map((name) => ({
    name: `kubewright-logs/${name}`,
    content: Buffer.from(files.get(name) ?? ""),
  }));
  return { archive: await promisify(gzip)(await buffer(blocksOf(entries))), missing: missing.sort() };
}

const BRIEFLY = { patienceSeconds: 0, timeoutSeconds: 600 };

/** Fails on a master whose API server is down, so that the next is asked. */
const ifApiAnswers = (script: Script): Script => lines([sh`${get("--raw", "/version")} >/dev/null`, script]);

const folderOf = (address: string): string => address.replace(/[^\w.-]/g, "_");
