import { lines, sh, type Script } from "../../ssh/shell.js";
import { type ManagedFile, syncFiles } from "../system/files.js";
import { DOCKER_PACKAGE } from "../system/system.js";
import {
  BRIEF_PATIENCE_SECONDS,
  exitNoSuchVersion,
  type Order,
  type PackageManager,
  type Query,
  defineWaiting,
  writeSource,
} from "./order.js";
import type { Repository, TrustedRepository } from "./repositories.js";
import { programs } from "../system/spec.js";

/** Defines `patiently COMMAND`, which waits while another dnf or rpm holds a lock. */
function definePatiently(seconds: number): Script {
  const cases = sh`*"No match for argument: kube"*) exit ${exitNoSuchVersion} ;; *) give_up ;;`;
  return lines([sh`export LC_ALL=C`, defineWaiting(seconds, sh`*"already locked"* | *"transaction lock"*`, cases)]);
}

const sectionOf = ({ name, url }: Repository): string => `[${name}]\nname=${name}\nbaseurl=${url}\nenabled=1\n`;

/** The exclude line holds the versions: only a command that lifts it sees these packages. */
function repoFile(repository: Repository): ManagedFile {
  const held =
    repository.name === "kubernetes"
      ? `exclude=${programs.join(" ")} cri-tools kubernetes-cni`
      : `includepkgs=${DOCKER_PACKAGE}\nexclude=${DOCKER_PACKAGE}`;
  return {
    path: `/etc/yum.repos.d/${repository.name}.repo`,
    content: `${sectionOf(repository)}gpgcheck=1\ngpgkey=file://${repository.keyPath}\n${held}\n`,
  };
}

/**
 * Before rpm 6, the database keeps the first copy of a key that it was given, however long ago that copy expired. So
 * the old one is erased. It goes by the fingerprint's last eight digits, and from rpm 6 on by all of them.
 */
function replaceKey({ keyPath, key, fingerprint }: TrustedRepository): Script {
  const names = [fingerprint.slice(-8), fingerprint].map((id) => `gpg-pubkey-${id.toLowerCase()}`);
  return sh`for name in ${names}; do
  if rpm -q "$name" >/dev/null 2>&1; then patiently rpm --erase --allmatches "$name"; fi
done
${syncFiles([{ path: keyPath, content: key }])}
patiently rpm --import ${keyPath}`;
}

function install(order: Order): Script {
  const release = order.packageVersion ?? order.version;
  const packages = [
    ...order.others,
    ...(order.containerdRelease ? [`${DOCKER_PACKAGE}-${order.containerdRelease}`] : []),
    ...order.programs.map((program) => `${program}-${release}`),
  ];
  // dnf would trust its index for two days, and miss a release of yesterday. exit_on_lock lets us say what we wait for.
  const options = [
    "--setopt=exit_on_lock=True",
    ...order.repositories.flatMap(({ name }) => [`--setopt=${name}.exclude=`, `--setopt=${name}.metadata_expire=0`]),
    ...(order.programs.length > 0 ? ["--setopt=disable_excludes=kubernetes"] : []),
  ];
  return lines([
    definePatiently(order.patienceSeconds),
    ...order.repositories.flatMap((repository) => [
      replaceKey(repository),
      writeSource(repository, repoFile(repository)),
    ]),
    sh`patiently dnf -y ${options} install ${packages}`,
  ]);
}

/** Its options are those that dnf 4 and dnf 5 both take. */
function printOffers({ names, repository, refresh }: Query): Script {
  const inScratch = (...options: string[]): Script[] => options.map((option) => sh`--setopt=${option}="$scratch"`);
  const options = [
    ...inScratch("logdir", "persistdir"),
    ...(repository || refresh ? inScratch("cachedir", "system_cachedir") : [sh`--cacheonly`]),
    ...(repository ? [...inScratch("reposdir"), sh`--setopt=skip_if_unavailable=False`] : []),
  ];
  const ask = (name: string, index: number): Script =>
    sh`dnf -q -y ${options} repoquery --arch "$(uname -m),noarch" --qf ${`offer:${index} %{version}-%{release}\\n`} \
  --whatprovides ${name} 2>"$scratch/errors" </dev/null ||
  { tail -n 1 "$scratch/errors" | sed 's/^/complaint /'; exit 0; }`;
  return lines([
    sh`export LC_ALL=C`,
    repository && sh`printf %s ${sectionOf(repository)} >"$scratch/only.repo"`,
    ...names.map(ask),
  ]);
}

export const dnf: PackageManager = {
  install,
  printOffers,
  trustKey: (repository) => lines([definePatiently(BRIEF_PATIENCE_SECONDS), replaceKey(repository)]),
  hold: (docker) => writeSource(docker, repoFile(docker)),
};
