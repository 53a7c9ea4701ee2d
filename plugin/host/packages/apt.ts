import { lines, sh, type Script } from "../../ssh/shell.js";
import { syncFiles } from "../files.js";
import { exitLocked, exitNoSuchVersion, type Order } from "./order.js";
import type { TrustedRepository } from "./repositories.js";

/** The names that upstream's instructions use, so that a list made by hand is replaced: apt refuses two that differ. */
const listOf = ({ name }: TrustedRepository): string => `/etc/apt/sources.list.d/${name}.list`;

/** Defines `patiently COMMAND`. apt can wait for dpkg's lock, but not for those of its lists and archives. */
export function definePatiently(seconds: number): Script {
  return sh`patience=${seconds}
deadline=$(($(date +%s) + patience))
repaired=
patiently() {
  until output=$("$@" 2>&1 </dev/null); do
    case $output in
      *"Could not get lock"* | *"Unable to lock"* | *"Unable to acquire"* | *"lock was locked"* | *"is locked by"*)
        if [ "$(date +%s)" -ge "$deadline" ]; then
          printf '%s\n' "$output" | grep -i lock | head -n 1 >&2
          exit ${exitLocked}
        fi
        sleep 1 ;;
      *"dpkg was interrupted"*)
        [ -z "$repaired" ] || return 1
        repaired=1
        dpkg --force-confdef --force-confold --configure -a >/dev/null 2>&1 </dev/null || : ;;
      *) return 1 ;;
    esac
  done
}
give_up() { printf '%s\n' "$output" | tail -n 15 >&2; exit 1; }`;
}

/** Keeps maintainer scripts from restarting the kubelet. The file is void once this script has ended. */
const spareKubelet = sh`policy=/usr/sbin/policy-rc.d
if [ ! -e $policy ] || grep -q kubewright $policy; then
  trap 'rm -f $policy' EXIT
  printf '#!/bin/sh\n# kubewright\ncase "$*" in *kubelet*) [ ! -d /proc/%s ] || exit 101 ;; esac\n' $$ >$policy
  chmod 755 $policy
fi`;

function addRepository(repository: TrustedRepository): Script {
  const keyPath = `/etc/apt/keyrings/kubewright-${repository.name}.asc`;
  const list = listOf(repository);
  const files = [
    { path: keyPath, content: repository.key },
    { path: list, content: `deb [signed-by=${keyPath}] ${repository.url} ${repository.suite}\n` },
  ];
  return sh`if grep -rsE '^[^#]*http' /etc/apt/sources.list /etc/apt/sources.list.d --include '*.list' --include '*.sources' |
  grep -vF ${`${list}:`} | grep -qF ${repository.url.replace(/\/$/, "")}; then
  update_all
else
${syncFiles(files)}
  patiently apt-get update -o ${`Dir::Etc::sourcelist=${list}`} -o Dir::Etc::sourceparts=- -o APT::Get::List-Cleanup=0 \
    -o APT::Update::Error-Mode=any || give_up
fi`;
}

function chooseRelease({ version, packageVersion }: Order): Script {
  const matches = packageVersion
    ? sh`grep -xF ${packageVersion}`
    : sh`awk -v prefix=${`${version}-`} 'index($0, prefix) == 1'`;
  return sh`releases=$(apt-cache madison kubeadm | awk '{ print $3 }' | sort -urV)
release=$(printf '%s\n' "$releases" | ${matches} | head -n 1)
if [ -z "$release" ]; then echo $releases >&2; exit ${exitNoSuchVersion}; fi`;
}

/** Refreshes the distribution's lists, which is slow, only if the order cannot be met without. */
export function aptScript(order: Order): Script {
  const { programs, others } = order;
  const pinned = programs.length > 0;
  return lines([
    sh`export DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1 APT_LISTCHANGES_FRONTEND=none`,
    definePatiently(order.patienceSeconds),
    sh`update_all() { patiently apt-get update || :; }`,
    ...order.repositories.map(addRepository),
    ...(pinned ? [chooseRelease(order)] : []),
    ...(programs.includes("kubelet") ? [spareKubelet] : []),
    sh`set -- ${others}
for program in ${programs}; do set -- "$@" "$program=$release"; done
install_all() {
  patiently apt-get install -y -q --no-install-recommends --allow-downgrades --allow-change-held-packages \
    -o Dpkg::Options::=--force-confdef -o Dpkg::Options::=--force-confold -o Dpkg::Use-Pty=0 "$@"
}
install_all "$@" || { update_all; install_all "$@" || give_up; }`,
    ...(pinned ? [sh`patiently apt-mark hold ${programs} || give_up`] : []),
  ]);
}
