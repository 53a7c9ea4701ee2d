import type { Facts } from "./facts.js";
import { describeOwner, ownerAdvice } from "../system/marker.js";
import type { Finding } from "./finding.js";
import type { HostSpec } from "../system/spec.js";
import { type Script, sh } from "../../ssh/shell.js";
import { Answers } from "../system/answers.js";
import { printCniConfigs } from "../system/cni.js";

export function checkOwnership(facts: Facts, spec: HostSpec): Finding[] {
  if (facts.marker?.cluster === spec.clusterId) return [];
  if (facts.marked) return [{ check: "ownership", message: describeOwner(facts.marker), advice: ownerAdvice }];
  if (!facts.joined) return [];
  return [
    {
      check: "ownership",
      message: "The machine is already in a cluster: /etc/kubernetes holds a kubelet.conf or static pods.",
      advice:
        "Take that cluster over with `kubewright adopt`, or, if it is no longer needed, run `kubeadm reset --cleanup-tmp-dir` there and remove what that leaves in /etc/cni/net.d, /var/lib/cni and /var/lib/weave.",
    },
  ];
}

export const ETCD_DATA = "/var/lib/etcd";
const EMPTIED = ["/etc/kubernetes/manifests", "/etc/kubernetes/pki", "/etc/kubernetes/tmp", "/var/lib/kubelet"];

/** Prints one file under the path. A file system's lost+found and a package's placeholder are nobody's data. */
export function printFirstFile(path: Script): Script {
  return sh`if [ -e ${path} ]; then
    find -H ${path} -name lost+found -prune -o ! -type d ! -name '.*keep' -print -quit
  fi`;
}

/** An rpm package may bring a sample configuration, which is nobody's until it is edited. */
export const printForeignConfigs = (spec: HostSpec): Script => sh`for path in ${spec.needs.configFiles}; do
  if [ -s "$path" ] && { ! command -v rpm >/dev/null || rpm -Vf "$path" 2>&1 | grep -qF "$path"; }; then echo "foreign $path"; fi
done`;

/**
 * Finds files on a new machine in the places that Kubernetes takes over, and that a reset of the node empties.
 * `etcdData` is the folder that this machine's etcd member would use, if it is to have one.
 */
export function printForeignFiles(spec: HostSpec, etcdData?: string): Script {
  const etcd = [...(etcdData ? [etcdData] : []), ...(etcdData === ETCD_DATA ? [] : [`${ETCD_DATA}/member`])];
  return sh`look() {
  key=$1; shift
  for path; do
    [ -e "$path" ] || continue
    found=$(${printFirstFile(sh`"$path"`)})
    case $found in
      "") ;;
      "$path") printf '%s %s\n' "$key" "$path" ;;
      *) printf '%s %s (it holds %s)\n' "$key" "$path" "$found" ;;
    esac
  done
}
look etcd ${etcd}
look foreign ${[...EMPTIED, ...spec.resetPaths]} /etc/kubernetes/*.conf
# A reset spares the state of a network that has its configuration here, such as podman's.
[ -n "$(${printCniConfigs})" ] || look foreign /var/lib/cni
${printForeignConfigs(spec)}`;
}

export function checkForeignFiles(output: string): Finding[] {
  const answers = new Answers(output);
  const finding = (key: string, describe: (paths: string) => string, advice: string): Finding[] =>
    answers.has(key) ? [{ check: "ownership", message: describe(answers.all(key).join(", ")), advice }] : [];
  return [
    ...finding(
      "etcd",
      (paths) => `The machine has etcd data that kubewright did not make: ${paths}.`,
      "Use another machine. If that etcd is no longer needed, stop it and move its data away.",
    ),
    ...finding(
      "foreign",
      (paths) => `The node would overwrite or delete files that kubewright did not make: ${paths}.`,
      "Move those files and folders away, or use another machine. A file that the node needs belongs in extra_files.",
    ),
  ];
}
