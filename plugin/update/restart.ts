/** Restarts a node's services one after the other. One that cannot start gets its former files back. */
import type { ClusterNode } from "../cluster/cluster.js";
import { pollFor } from "../async/wait.js";
import { KubewrightError } from "../errors.js";
import { listApiServerFiles, noteExtraFile } from "../host/system/extra-files.js";
import { type AnyFile, noteRestart, restartPending, stateFolder, writeFile } from "../host/system/files.js";
import { awaitControlPlane } from "../kubeadm/control-plane.js";
import { recordGenerated } from "../kubeadm/membership.js";
import { lastLines, redact } from "../ssh/redact.js";
import { lines, type Script, sh } from "../ssh/shell.js";
import type { Restart } from "./services.js";

/** In memory and private, since extra files may be secret. */
const FORMER = "/run/kubewright/former";
export const PENDING = `${stateFolder}/pending`;
/** Followed by a service's name, this file says that its configuration is ours, also on an adopted machine. */
export const TAKEN_OVER = `${stateFolder}/applied-`;
const START_SECONDS = 600;

function replace(file: AnyFile): Script {
  return sh`[ ! -e ${file.path} ] || cp -pL --parents ${file.path} ${FORMER}
    ${writeFile(file)}`;
}

function putBack(path: string, otherwise: Script): Script {
  return sh`if [ -e ${FORMER + path} ]; then
      draft=$(dirname ${path})/.kubewright-former; cp -p ${FORMER + path} "$draft"; mv -f "$draft" ${path}
    else ${otherwise}; fi`;
}

/** `stale` are those of the user's files that differ. They come first, since every static pod mounts all of them. */
export async function restartServices(
  node: ClusterNode,
  { supplied, stale }: { supplied: AnyFile[]; stale: AnyFile[] },
  restarts: Restart[],
): Promise<void> {
  const { host } = node;
  const notes = restarts.flatMap(({ name, reads }) => reads.map((path) => noteRestart(name, path)));
  const begin = sh`rm -rf ${FORMER}; (umask 077; mkdir -p ${FORMER})`;
  const ledger = [listApiServerFiles, ...supplied.map(({ path, extra }) => extra && noteExtraFile(path))];
  await host.run("write the extra files", lines([begin, ...ledger, ...notes, ...stale.map(replace)]));
  const inUse = new Set<string>();
  for (const restart of restarts) {
    const { name, files, reads } = restart;
    host.logger.info(`Restarting ${name}`);
    const start = name === "kubelet" ? startKubelet : startPod;
    const failure = await start(node, restart, lines(files.map(replace)));
    if (failure !== undefined) {
      // A file that a restarted service already uses is not rolled back: an API server may have encrypted data with it.
      const undo = [
        ...reads.filter((path) => !inUse.has(path)).map((path) => putBack(path, sh`:`)),
        ...files.map(({ path }) => putBack(path, sh`rm -f ${path}`)),
      ];
      const back = undo.length > 0 && (await start(node, restart, lines(undo))) === undefined;
      await host.run("clean up", sh`rm -rf ${FORMER}`);
      throw new KubewrightError({
        code: "restart-failed",
        host: host.address,
        step: `restart ${name}`,
        message: `${name} does not start with its new settings${back ? ", and runs with the former ones again" : ""}:\n${failure}`,
        advice: "Correct the inputs, then run the update again.",
      });
    }
    for (const path of reads) inUse.add(path);
    await host.run("note the restart", sh`rm -f ${`${PENDING}/${name}`}; touch ${TAKEN_OVER + name}`);
  }
  await host.run("clean up", lines([sh`rm -rf ${FORMER}`, restarts.length > 0 && recordGenerated]));
}

/** Like `startPod`, it returns the end of the service's log if the service does not stay up. */
async function startKubelet({ host }: ClusterNode, _restart: Restart, write: Script): Promise<string | undefined> {
  // Its health port can be turned off, so one that lives for half a minute counts as up too.
  const script = sh`${noteRestart("kubelet", "update")}
    ${write}
    ${restartPending(["kubelet"])}
    pid=$(systemctl show -p MainPID --value kubelet); good=0
    for round in $(seq 60); do
      if [ "$pid" = 0 ] || [ "$(systemctl show -p MainPID --value kubelet)" != "$pid" ]; then
        journalctl --sync || :; sleep 1; journalctl -q --no-pager -o cat -n 2000 -u kubelet | grep -E '^(E[0-9]{4} |F[0-9]{4} |Error|error)' | tail -n 2 | cut -c1-500
        exit 3
      fi
      if curl --noproxy '*' -fs --max-time 2 -o /dev/null http://127.0.0.1:10248/healthz; then good=$((good + 1)); fi
      [ $good -lt 4 ] || break
      sleep 0.5
    done`;
  const { code, stdout, stderr } = await host.attempt("restart the kubelet", script);
  return code === 0 ? undefined : lastLines(redact(stdout + stderr), 6);
}

async function startPod(node: ClusterNode, { name, files }: Restart, write: Script): Promise<string | undefined> {
  const { cluster, host } = node;
  const filter = `labels."io.kubernetes.container.name"==${name},labels."io.kubernetes.pod.namespace"==kube-system`;
  const list = sh`ctr -n k8s.io containers ls -q ${filter}`;
  // The kubelet replaces a pod whose manifest has changed, and starts a container again that has ended.
  const end = sh`for id in $old; do ctr -n k8s.io tasks kill "$id" 2>/dev/null || :; done`;
  const script = lines([sh`old=$(${list}); echo $old`, write, files.length === 0 && end]);
  const old = (await host.run(`restart ${name}`, script)).split(/\s+/).filter(Boolean);

  const started = new Set<string>();
  let killAt = Date.now() + 60_000;
  let running: { id?: string; since: number } = { since: 0 };
  const listContainers = sh`${list}; ctr -n k8s.io tasks ls | awk '$3 == "RUNNING" { print "running:" $1 }'`;
  const outcome = await pollFor(cluster.ctx.signal, START_SECONDS, async () => {
    const words = (await host.run(`wait for ${name}`, listContainers)).split(/\s+/);
    const fresh = words.filter((word) => word && !word.startsWith("running:") && !old.includes(word));
    for (const id of fresh) started.add(id);
    // The old one may be slow to end, or its manifest may have differed only in what the kubelet ignores.
    if (started.size === 0 && Date.now() > killAt) {
      killAt = Infinity;
      await host.run(
        `end ${name}`,
        sh`for id in ${old}; do ctr -n k8s.io tasks kill -s KILL "$id" 2>/dev/null || :; done`,
      );
    }
    const id = fresh.find((each) => words.includes(`running:${each}`));
    if (id !== running.id) running = { id, since: Date.now() };
    if (!id) return started.size >= 3 && "crashes";
    return Date.now() - running.since > 5000 && (name !== "kube-apiserver" || (await servesApi(node))) && "up";
  });
  if (outcome === "up") return undefined;
  const log = sh`tail -n 3 "$(ls -t /var/log/pods/kube-system_*/${name}/*.log | head -n 1)" | cut -d ' ' -f 4- | cut -c1-500`;
  const logTail = started.size > 0 ? (await host.attempt(`read the log of ${name}`, log)).stdout : "";
  return redact(logTail).trim() || `It was not up within ${START_SECONDS} s. See \`journalctl -u kubelet\` there.`;
}

export function servesApi(node: ClusterNode): Promise<boolean> {
  return awaitControlPlane(node, { seconds: 0 }).then(
    () => true,
    () => false,
  );
}
