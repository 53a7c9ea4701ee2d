import { type Script, sh } from "../../ssh/shell.js";
import type { Answers } from "./answers.js";
import { programs, type Program } from "./spec.js";

export const DOCKER_PACKAGE = "containerd.io";
/** Docker's package holds both programs, so it takes the place of these. */
export const REPLACED_BY_DOCKER = ["containerd", "runc"];
const dockerRepoFile = "/etc/yum.repos.d/docker.repo";

/** The operating system, and what it has of the software that a node needs. */
export interface System {
  os: { id: string; like: string[]; version: string; codename: string; name: string };
  packageManager?: "apt" | "dnf";
  /** As Kubernetes names it (amd64, arm64), or else as the kernel does. */
  arch: string;
  /** Of the programs on the PATH, as x.y.z. */
  versions: Partial<Record<Program | "containerd", string>>;
  commands: string[];
  /** The installed releases of Kubernetes' packages and of Docker's containerd. */
  packageVersions: Record<string, string>;
  heldPackages: string[];
  /** As `uname -r` prints it. */
  kernel: string;
  /** Needed kernel modules that are neither loaded, built in nor installed. */
  missingModules: string[];
  /** NVIDIA GPUs that containers can use: the driver answers and the container toolkit is there. */
  gpus: number;
  /** Whether the machine has a kubelet.conf or static pods. */
  joined: boolean;
}

const commands = ["runc", "iptables", "conntrack", "ip", "tar", "mount", "losetup", "modprobe"];

const printProgramVersions = sh`command -v kubeadm >/dev/null && echo "kubeadm $(kubeadm version -o short)" &
  command -v kubelet >/dev/null && echo "kubelet $(kubelet --version)" &
  command -v kubectl >/dev/null && echo "kubectl $(kubectl version --client | head -n 1)" &`;

const packages = [...programs, DOCKER_PACKAGE];
const printPackages = sh`if command -v apt-get >/dev/null; then
    dpkg-query -W -f ${"${db:Status-Abbrev} ${Package} ${Version}\\n"} ${packages} |
      awk '$1 ~ /^.i$/ { print "package", $2, $3; if ($1 ~ /^h/) print "held", $2 }'
  else
    rpm -q --qf 'package %{NAME} %{VERSION}-%{RELEASE}\n' ${packages} | grep '^package [^ ]* [0-9]'
    printf 'held %s\n' ${[...programs]}
    grep -qxF ${`exclude=${DOCKER_PACKAGE}`} ${dockerRepoFile} && echo held ${DOCKER_PACKAGE}
  fi`;

/** A kernel that was built without modules has no list of what is built in, but may have its configuration. */
const printMissingModules = (modules: string[]): Script => sh`for name in ${modules}; do
    [ -d "/sys/module/$name" ] || modprobe -qn "$name" ||
      zcat /proc/config.gz | grep -Eiq "^CONFIG_(NETFILTER_)?$name=y" || echo "missing_module $name"
  done`;

/**
 * `extra` names further programs to look for, and `modules` further kernel modules. Without `versions` it leaves out those of Kubernetes' programs, whose
 * start-up is most of the cost.
 */
export const printSystem = (extra: string[], { versions = true, modules = [] as string[] } = {}): Script => sh`(
  set +eu
  . /etc/os-release 2>/dev/null
  echo "os_id $ID"; echo "os_like $ID_LIKE"; echo "os_version $VERSION_ID"; echo "os_name $PRETTY_NAME"
  echo "os_codename $UBUNTU_CODENAME"; echo "os_codename $VERSION_CODENAME"
  echo "arch $(uname -m)"
  for name in apt-get dnf ${[...commands, ...extra]}; do command -v "$name" >/dev/null && echo "command $name"; done
  read -r release </proc/sys/kernel/osrelease; echo "kernel $release"
  grep -qw overlay /proc/filesystems || modprobe -qn overlay || echo missing_module overlay
  [ -d /proc/sys/net/bridge ] || modprobe -qn br_netfilter || echo missing_module br_netfilter
  ${modules.length > 0 && printMissingModules(modules)}
  ${versions && printProgramVersions}
  ${printPackages}
  command -v containerd >/dev/null && { set -- $(containerd --version); echo "containerd $3"; } &
  command -v nvidia-container-runtime >/dev/null && echo "gpus $(timeout 30 nvidia-smi -L | grep -c '^GPU ')" &
  wait
  for file in /etc/kubernetes/kubelet.conf /etc/kubernetes/manifests/*.yaml; do [ -e "$file" ] && echo joined yes; done
  exit 0
) 2>/dev/null`;

const architectures: Record<string, string> = { x86_64: "amd64", aarch64: "arm64" };

export function parseSystem(answers: Answers): System {
  const versions: System["versions"] = {};
  for (const name of [...programs, "containerd"] as const) {
    const version = /\d+\.\d+\.\d+(-(alpha|beta|rc)\.\d+)?/.exec(answers.text(name))?.[0];
    if (version) versions[name] = version;
  }
  const found = answers.all("command");
  const os = {
    id: answers.text("os_id"),
    like: answers.text("os_like").split(" ").filter(Boolean),
    version: answers.text("os_version"),
    codename: answers.text("os_codename"),
    name: answers.text("os_name") || "this system",
  };
  return {
    os,
    packageManager: found.includes("apt-get") ? "apt" : found.includes("dnf") ? "dnf" : undefined,
    arch: architectures[answers.text("arch")] ?? answers.text("arch"),
    versions,
    commands: found,
    packageVersions: answers.pairs("package"),
    heldPackages: answers.all("held"),
    kernel: answers.text("kernel"),
    missingModules: answers.all("missing_module"),
    gpus: answers.number("gpus"),
    joined: answers.has("joined"),
  };
}
