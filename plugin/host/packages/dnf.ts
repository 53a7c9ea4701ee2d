import { lines, sh, type Script } from "../../ssh/shell.js";
import { syncFiles } from "../files.js";
import { programs } from "../settings.js";
import { exitLocked, exitNoSuchVersion, type Order } from "./order.js";
import type { TrustedRepository } from "./repositories.js";

/** The exclude line holds the versions: only a command that lifts it sees these packages. */
function addRepository({ name, url, key }: TrustedRepository): Script {
  const keyPath = `/etc/pki/rpm-gpg/kubewright-${name}.asc`;
  const held =
    name === "kubernetes" ? [`exclude=${programs.join(" ")} cri-tools kubernetes-cni`] : ["includepkgs=containerd.io"];
  const settings = [
    `[${name}]`,
    `name=${name}`,
    `baseurl=${url}`,
    "enabled=1",
    "gpgcheck=1",
    `gpgkey=file://${keyPath}`,
    ...held,
  ];
  return syncFiles([
    { path: keyPath, content: key },
    { path: `/etc/yum.repos.d/${name}.repo`, content: `${settings.join("\n")}\n` },
  ]);
}

export function dnfScript(order: Order): Script {
  const release = order.packageVersion ?? order.version;
  const packages = [...order.others, ...order.programs.map((program) => `${program}-${release}`)];
  // dnf 4 and dnf 5 both take this spelling. exit_on_lock lets us say what we wait for.
  const options = [
    "--setopt=exit_on_lock=True",
    ...(order.programs.length > 0 ? ["--setopt=kubernetes.exclude=", "--setopt=disable_excludes=kubernetes"] : []),
  ];
  return lines([
    ...order.repositories.map(addRepository),
    sh`patience=${order.patienceSeconds}
deadline=$(($(date +%s) + patience))
until output=$(dnf -y ${options} install ${packages} 2>&1 </dev/null); do
  case $output in
    *"already locked"* | *"transaction lock"*)
      if [ "$(date +%s)" -ge "$deadline" ]; then
        printf '%s\n' "$output" | grep -i lock | head -n 1 >&2
        exit ${exitLocked}
      fi
      sleep 1 ;;
    *"No match for argument: kube"*) exit ${exitNoSuchVersion} ;;
    *) printf '%s\n' "$output" | tail -n 15 >&2; exit 1 ;;
  esac
done`,
  ]);
}
