/**
 * The scripts that run a probe pod on one machine. It is a static pod, so it needs no kubeconfig, and no taint, cordon
 * or admission rule stops it. It runs the pause image, so the machine's own programs do the asking, from inside the
 * pod's network namespace.
 */
import { kubeletKubectl } from "../kubernetes/self-drain.js";
import { lines, type Script, sh } from "../ssh/shell.js";

export const PROBE_PREFIX = "kubewright-verify";
export const RUN_LABEL = "kubewright.io/verify";
export const SERVICE_NAME = "kubernetes.default";
export const SERVER_PORT = 8080;

/** A probe that nobody has used for this long, or at most twice as long, removes itself. */
const IDLE_SECONDS = 15;
const START_SECONDS = 10;

export interface Target {
  address: string;
  port: number;
}

export interface RunningPod {
  container: string;
  pid: string;
}

export const printOwnNode: Script = sh`${kubeletKubectl}
user=$(kubectl auth whoami -o 'jsonpath={.status.userInfo.username}')
kubectl get --raw "/api/v1/nodes/\${user#system:node:}"`;

/** It meets the restricted Pod Security level, so that its mirror pod is admitted: some networks look that one up. */
function probePod(name: string, run: string): object {
  return {
    apiVersion: "v1",
    kind: "Pod",
    metadata: { name, namespace: "kube-system", labels: { [RUN_LABEL]: run } },
    spec: {
      terminationGracePeriodSeconds: 1,
      enableServiceLinks: false,
      tolerations: [{ operator: "Exists" }],
      securityContext: { runAsNonRoot: true, runAsUser: 65535, seccompProfile: { type: "RuntimeDefault" } },
      containers: [
        {
          name,
          image: "%s",
          imagePullPolicy: "IfNotPresent",
          securityContext: { allowPrivilegeEscalation: false, capabilities: { drop: ["ALL"] } },
        },
      ],
    },
  };
}

const leaseOf = (name: string): string => `/run/${name}.lease`;

function requirePrograms(programs: string[]): Script {
  return sh`for program in ${programs}; do
  command -v "$program" >/dev/null || { echo "The machine lacks the program $program." >&2; exit 1; }
done`;
}

export interface ProbeNode {
  name: string;
  maxPods: number;
}

/**
 * The kubelet would evict another pod to make room for a static one. Its folders include those of pods that have ended,
 * so the API is asked when they seem too many.
 */
function requireRoom({ name, maxPods }: ProbeNode): Script {
  const live = `spec.nodeName=${name},status.phase!=Succeeded,status.phase!=Failed`;
  return sh`probes=$(find "$folder" -name ${`${PROBE_PREFIX}-*`} | wc -l)
if [ $(($(ls /var/lib/kubelet/pods | wc -l) + probes + 2)) -gt ${maxPods} ]; then
  ${kubeletKubectl}
  pods=$(kubectl get pods --all-namespaces --field-selector ${live} -o name)
  [ $(($(echo "$pods" | wc -l) + probes + 2)) -le ${maxPods} ] || { echo 'skipped It has no room for another pod.'; exit 0; }
fi`;
}

/** The manifest is kept in memory and only linked, so that a power cut leaves no pod. A systemd unit removes both. */
function createPod(name: string, run: string, node: ProbeNode): Script {
  const [file, lease] = [`/run/${name}.json`, leaseOf(name)];
  return sh`folder=$(sed -n 's/^staticPodPath: *//p' /var/lib/kubelet/config.yaml | tr -d "\"'")
[ -n "$folder" ] || { echo 'skipped Its kubelet has no staticPodPath, so it cannot run the probe.'; exit 0; }
mkdir -p "$folder"
find "$folder" -name ${`${PROBE_PREFIX}-*`} -xtype l -delete
${requireRoom(node)}
image=$(containerd config dump 2>/dev/null | sed -nE "s/^ *sandbox(_image)? = [\"'](.+)[\"']\$/\2/p" | head -n 1)
[ -n "$image" ] || { echo 'containerd does not name its pause image.' >&2; exit 1; }
link=$folder/${name}.json
: >${lease}
systemd-run --quiet --collect --unit ${name} -p "ExecStopPost=/bin/rm -f \"$link\" "${`${file} ${lease}`} \
  /bin/sh -c ${`while rm ${lease} 2>/dev/null; do sleep ${IDLE_SECONDS}; done`}
printf ${JSON.stringify(probePod(name, run))} "$image" >${file}
ln -sf ${file} "$link"`;
}

/** Starts the pod unless it is there, and waits some seconds. Prints `running`, `error`, `stopped` or `skipped`, or none. */
export function startProbe(name: string, run: string, node: ProbeNode): Script {
  return sh`for unit in containerd kubelet; do systemctl -q is-active "$unit" || { echo "stopped $unit"; exit 0; }; done
${requirePrograms(["ctr", "containerd"])}
if ! systemctl -q is-active ${name}; then
${createPod(name, run, node)}
fi
turn=0 patience=${START_SECONDS}
end=$(($(date +%s) + patience))
while :; do
  : >${leaseOf(name)}
  turn=$((turn + 1))
  # ctr is dear to start, so it is seldom asked until the kubelet has made the container's folder.
  set -- /var/lib/kubelet/pods/*/containers/${name}
  container=
  if [ -e "$1" ] || [ $((turn % 8)) = 0 ]; then
    container=$(ctr -n k8s.io containers ls -q ${`labels."io.kubernetes.container.name"==${name}`})
  fi
  if [ -n "$container" ]; then
    task=$(ctr -n k8s.io tasks ls | grep -F "$container" | awk '$3 == "RUNNING" { print $1, $2 }')
    [ -z "$task" ] || { echo "running $task"; exit 0; }
  fi
  if [ $((turn % 16)) = 0 ]; then
    said=$(journalctl -q -u kubelet -o cat --since -2min | grep -F ${name} | grep -F 'Error syncing pod' | tail -n 1)
    if [ -n "$said" ]; then
      printf 'error %s\n' "$said"
      ls /etc/cni/net.d 2>/dev/null | sed -nE 's/^.*\.(conf|conflist|json)$/cni &/p'
      exit 0
    fi
    [ "$(date +%s)" -lt "$end" ] || exit 0
  fi
  sleep 0.1
done`;
}

function enterPod(name: string, { container, pid }: RunningPod): Script {
  return sh`pid=${pid}
systemctl -q is-active ${name} && grep -qsF ${container} "/proc/$pid/cgroup" || { echo 'gone yes'; exit 0; }
: >${leaseOf(name)}
in_pod() { nsenter -t "$pid" -n "$@"; }`;
}

/** Looks the name up as a program in the pod would. /etc is hidden for that lookup alone. getent ends with 2 for a miss. */
const lookUp = sh`conf=$(cat "/proc/$0/root/etc/resolv.conf")
mount -n -t tmpfs tmpfs /etc
printf '%s\n' "$conf" >/etc/resolv.conf
for _ in $(seq "$1"); do
  found=$(getent -s dns ahosts "$2") || { [ $? = 2 ] && echo 'unresolved yes'; exit; }
done
echo "resolved \${found%% *}"`;

export interface Questions {
  /** The address of the API's Service, for a pod that the kubelet has not told. */
  apiAddress: string;
  /** How many lookups in a row must be answered. With 0, no name is looked up. */
  lookups: number;
  /** Pods on other nodes. */
  targets: Target[];
  /** How long each answer may take. */
  seconds: number;
}

/**
 * Prints `api`, `resolver`, `resolved` or `unresolved`, and `reached` for each address that answers; or `gone`. It
 * prints `machine-reached` if the API's Service answers the machine but not the pod.
 */
export function askFromPod(
  name: string,
  pod: RunningPod,
  { apiAddress, lookups, targets, seconds }: Questions,
): Script {
  return sh`${requirePrograms(["nsenter", "unshare", "getent", "bash"])}
${enterPod(name, pod)}
in_pod true
connect=': <"/dev/tcp/$0/$1"'
reach() { in_pod timeout ${seconds} bash -c "$connect" "$1" "$2" 2>/dev/null && echo "reached $1"; }
api=$(tr '\0' '\n' <"/proc/$pid/environ" | sed -n 's/^KUBERNETES_SERVICE_HOST=//p')
[ -n "$api" ] || api=${apiAddress}
echo "api $api"
# A call that leaves before kube-proxy has its rules hangs for a second, so short ones find the moment when it has.
for _ in $(seq 8); do in_pod timeout 0.2 bash -c "$connect" "$api" 443 2>/dev/null && break; done
{ reach "$api" 443 || ! timeout ${seconds} bash -c "$connect" "$api" 443 2>/dev/null || echo 'machine-reached yes'; } &
${lines(targets.map(({ address, port }) => sh`reach ${address} ${port} &`))}
${
  lookups > 0 &&
  sh`sed -n 's/^nameserver /resolver /p' "/proc/$pid/root/etc/resolv.conf"
in_pod env RES_OPTIONS=${`timeout:${seconds} attempts:1 single-request`} \
  unshare --mount --propagation private sh -ec ${lookUp.text} "$pid" ${lookups} ${SERVICE_NAME}`
}
wait`;
}

/** Makes the pod accept connections, for a probe on another node. Prints its `address`, or `gone`. */
export function serveFromPod(name: string, pod: RunningPod): Script {
  const unit = `${name}-server`;
  return sh`${requirePrograms(["nsenter", "systemd-socket-activate"])}
${enterPod(name, pod)}
systemctl -q is-active ${unit} || systemd-run --quiet --collect --unit ${unit} -p ${`BindsTo=${name}.service`} \
  "$(command -v nsenter)" -t "$pid" -n systemd-socket-activate --listen ${SERVER_PORT} --accept /bin/true
for _ in $(seq 100); do
  [ -z "$(in_pod ss -Hltn sport = ${`:${SERVER_PORT}`})" ] || break
  sleep 0.05
done
in_pod ip -o address show scope global | awk '{ sub("/.*", "", $4); print "address", $4 }'`;
}

export function removeProbe(name: string): Script {
  return sh`systemctl stop ${name} 2>/dev/null || :; rm -f ${leaseOf(name)}`;
}
