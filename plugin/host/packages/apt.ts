import { lines, sh, type Script } from "../../ssh/shell.js";
import { syncFiles } from "../system/files.js";
import { DOCKER_PACKAGE, REPLACED_BY_DOCKER } from "../system/system.js";
import {
  BRIEF_PATIENCE_SECONDS,
  exitNoSuchVersion,
  type Order,
  type PackageManager,
  type Query,
  defineWaiting,
  writeSource,
} from "./order.js";
import type { TrustedRepository } from "./repositories.js";

/** The names that upstream's instructions use, so that a list made by hand is replaced: apt refuses two that differ. */
const listOf = ({ name }: TrustedRepository): string => `/etc/apt/sources.list.d/${name}.list`;

/** Defines `patiently COMMAND`. apt can wait for dpkg's lock, but not for those of its lists and archives. */
function definePatiently(seconds: number): Script {
  const locked = sh`*"Could not get lock"* | *"Unable to lock"* | *"Unable to acquire"* | *"lock was locked"* | *"is locked by"*`;
  const cases = sh`*"dpkg was interrupted"*)
        [ -z "$repaired" ] || return 1
        repaired=1
        dpkg --force-confdef --force-confold --configure -a >/dev/null 2>&1 </dev/null || : ;;
      *) return 1 ;;`;
  return lines([sh`repaired=`, defineWaiting(seconds, locked, cases)]);
}

/** Keeps maintainer scripts from restarting the kubelet. The file is void once this script has ended. */
const spareKubelet = sh`policy=/usr/sbin/policy-rc.d
if [ ! -e $policy ] || grep -q kubewright $policy; then
  trap 'rm -f $policy' EXIT
  printf '#!/bin/sh\n# kubewright\ncase "$*" in *kubelet*) [ ! -d /proc/%s ] || exit 101 ;; esac\n' $$ >$policy
  chmod 755 $policy
fi`;

/** Prints the machine's other files that list the repository. apt refuses a second entry with another key. */
function printOwnLists(repository: TrustedRepository): Script {
  return sh`grep -rsE '^[^#]*http' /etc/apt/sources.list /etc/apt/sources.list.d --include '*.list' --include '*.sources' |
  grep -vF ${`${listOf(repository)}:`} | grep -F ${repository.url.replace(/\/$/, "")} | cut -d : -f 1 | sort -u`;
}

function trustKey({ keyPath, key }: TrustedRepository): Script {
  return syncFiles([{ path: keyPath, content: key }]);
}

function addRepository(repository: TrustedRepository): Script {
  const { keyPath, url, suite } = repository;
  const list = listOf(repository);
  return sh`if [ -n "$(${printOwnLists(repository)})" ]; then
  update_all
else
${trustKey(repository)}
${writeSource(repository, { path: list, content: `deb [signed-by=${keyPath}] ${url} ${suite}\n` })}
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

/** apt would remove whatever stands in a package's way, such as the docker.io that depends on the old runc. */
const replaceOnlyTheRuntime = sh`apt_install --simulate "$@" || return
  lost=$(printf '%s\n' "$output" | awk '$1 == "Remv" { print $2 }' | grep -vxF ${REPLACED_BY_DOCKER.join("\n")} || :)
  [ -z "$lost" ] || { echo "Installing" ${DOCKER_PACKAGE} "would remove" $lost >&2; exit 1; }
  apt_install "$@"`;

/** Refreshes the distribution's lists, which is slow, only if the order cannot be met without. */
function install(order: Order): Script {
  const { programs, others, containerdRelease } = order;
  const held = [...programs, ...(containerdRelease ? [DOCKER_PACKAGE] : [])];
  const pinned = programs.length > 0;
  return lines([
    sh`export DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1 APT_LISTCHANGES_FRONTEND=none`,
    definePatiently(order.patienceSeconds),
    sh`update_all() { patiently apt-get update || :; }`,
    ...order.repositories.map(addRepository),
    ...(pinned ? [chooseRelease(order)] : []),
    ...(programs.includes("kubelet") ? [spareKubelet] : []),
    sh`set -- ${others} ${containerdRelease !== undefined && `${DOCKER_PACKAGE}=${containerdRelease}`}
for program in ${programs}; do set -- "$@" "$program=$release"; done
apt_install() {
  patiently apt-get install -y -q --no-install-recommends --allow-downgrades --allow-change-held-packages \
    -o Dpkg::Options::=--force-confdef -o Dpkg::Options::=--force-confold -o Dpkg::Use-Pty=0 "$@"
}
install_all() { ${containerdRelease ? replaceOnlyTheRuntime : sh`apt_install --no-remove "$@"`}; }
install_all "$@" || { update_all; install_all "$@" || give_up; }`,
    held.length > 0 && sh`patiently apt-mark hold ${held} || give_up`,
  ]);
}

/** Makes the repository the only source in the scratch folder, in the form in which an install would read it. */
function listAlone(repository: TrustedRepository): Script {
  return sh`mkdir "$scratch/parts"; : >"$scratch/sources.list"
printf 'Dir::Etc::sourcelist "%s/sources.list"; Dir::Etc::sourceparts "%s/parts";\n' "$scratch" "$scratch" >>"$APT"
${printOwnLists(repository)} | while IFS= read -r list; do echo "own_list $list"; cp "$list" "$scratch/parts/"; done
if [ -z "$(ls "$scratch/parts")" ]; then
  printf %s ${repository.key} >"$scratch/key.asc"
  printf 'deb [signed-by=%s/key.asc] %s %s\n' "$scratch" ${repository.url} ${repository.suite} >"$scratch/sources.list"
fi`;
}

/** The hooks are cleared because they write to the system's caches and stamps. */
const fetchIndexes = sh`mkdir -p "$scratch/lists/partial"
printf 'Dir::State::lists "%s/lists"; Acquire::Languages "none";\n' "$scratch" >>"$APT"
printf '#clear APT::Update::%s;\n' Pre-Invoke Post-Invoke Post-Invoke-Success >>"$APT"
apt-get -c "$APT" update 2>&1 </dev/null | sed -n 's/^[EW]: /complaint /p' | head -n 3`;

function printOffers({ names, repository, refresh }: Query): Script {
  return lines([
    sh`export LC_ALL=C; APT=$scratch/apt.conf; printf 'Dir::Cache "%s";\n' "$scratch" >"$APT"`,
    repository && listAlone(repository),
    (repository !== undefined || refresh) && fetchIndexes,
    repository && sh`sha256sum "$scratch"/lists/*InRelease 2>/dev/null | sed 's/^/signed_index /'`,
    // The package of another architecture has that after its name.
    sh`apt-cache -c "$APT" madison ${names} | awk -v names=${names.join(" ")} '
  BEGIN { for (at = split(names, list, " "); at > 0; at--) key[list[at]] = "offer:" (at - 1) }
  { sub(/:.*/, "", $1) } $NF == "Packages" && $1 in key { print key[$1], $3 }'`,
    repository?.name === "docker" &&
      sh`apt-get -c "$APT" -o Dir::Log="$scratch" --simulate --allow-change-held-packages install ${names} 2>/dev/null |
  awk '$1 == "Remv" { print "displaced", $2 }'`,
  ]);
}

export const apt: PackageManager = {
  install,
  printOffers,
  trustKey,
  hold: () =>
    lines([definePatiently(BRIEF_PATIENCE_SECONDS), sh`patiently apt-mark hold ${DOCKER_PACKAGE} || give_up`]),
};
