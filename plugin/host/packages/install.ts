import semver from "semver";
import type { Context } from "../../context.js";
import { KubewrightError } from "../../errors.js";
import type { Host } from "../../ssh/host.js";
import { lines, sh } from "../../ssh/shell.js";
import { removeBundled } from "../bundle.js";
import { downloadEnvironment } from "../proxy.js";
import type { HostSpec, Program } from "../settings.js";
import type { Wanted } from "../software.js";
import { parseSurvey, printSurvey, type Survey } from "../survey.js";
import { aptScript } from "./apt.js";
import { dnfScript } from "./dnf.js";
import { trustRepositories } from "./keys.js";
import { exitLocked, exitNoSuchVersion } from "./order.js";
import { dockerRepository, kubernetesRepository, usesDockerRepository } from "./repositories.js";

const step = "install packages";
const patienceSeconds = 900;

/** The cluster's release counts only if it is of this version and in this machine's format: deb and rpm differ. */
function sharedRelease({ packageVersion, version }: HostSpec, { packageManager }: Survey): string | undefined {
  if (!packageVersion?.startsWith(`${version}-`)) return undefined;
  return /-\d{6}\./.test(packageVersion) === (packageManager === "dnf") ? packageVersion : undefined;
}

function isInstalled(program: Program, spec: HostSpec, survey: Survey): boolean {
  const installed = survey.packageVersions[program] ?? "";
  const release = sharedRelease(spec, survey);
  const fits = release ? installed === release : installed.startsWith(`${spec.version}-`);
  return fits && survey.heldPackages.includes(program) && survey.versions[program] === spec.version;
}

function otherPackages(spec: HostSpec, survey: Survey, wanted: Wanted): string[] {
  const dnf = survey.packageManager === "dnf";
  const tools = {
    iptables: "iptables",
    ip: dnf ? "iproute" : "iproute2",
    ...(semver.minor(spec.version) < 32 ? { conntrack: dnf ? "conntrack-tools" : "conntrack" } : {}),
  };
  const lacking = Object.entries(tools).filter(([command]) => !survey.commands.includes(command));
  return [
    ...(wanted.programs.includes("kubelet") ? lacking.map(([, name]) => name) : []),
    ...(wanted.containerd ? [usesDockerRepository(spec, survey) ? "containerd.io" : "containerd"] : []),
    ...(wanted.keepalived ? ["keepalived"] : []),
  ];
}

export async function installPackages(
  ctx: Context,
  host: Host,
  spec: HostSpec,
  survey: Survey,
  wanted: Wanted,
): Promise<Survey> {
  const programs = wanted.programs.filter((program) => !isInstalled(program, spec, survey));
  const others = otherPackages(spec, survey, wanted);
  if (programs.length === 0 && others.length === 0) return survey;

  const environment = await downloadEnvironment(ctx, spec);
  const needed = [
    ...(programs.length > 0 ? [kubernetesRepository(spec, survey)] : []),
    ...(others.includes("containerd.io") ? [dockerRepository(spec, survey)] : []),
  ];
  const repositories = await trustRepositories(host, needed, environment);
  const order = { repositories, programs, others, version: spec.version, packageVersion: sharedRelease(spec, survey) };
  const render = survey.packageManager === "apt" ? aptScript : dnfScript;
  // Detached, because a package manager that dies with the connection leaves its database half written.
  const install = (patienceSeconds: number): ReturnType<Host["runDetached"]> =>
    host.runDetached(
      step,
      lines([
        environment,
        render({ ...order, patienceSeconds }),
        ...programs.map(removeBundled),
        sh`hash -r`,
        printSurvey(spec),
      ]),
      { timeoutSeconds: patienceSeconds + 1800 },
    );

  host.logger.info(`Installing ${[...programs.map((program) => `${program} ${spec.version}`), ...others].join(", ")}`);
  let result = await install(0);
  if (result.code === exitLocked) {
    host.logger.info(
      `Waiting up to ${patienceSeconds / 60} minutes for another package manager: ${result.stderr.trim()}`,
    );
    result = await install(patienceSeconds);
  }
  if (result.code !== 0)
    throw failure(host.address, order.packageVersion ?? spec.version, result.code, result.stderr.trim());
  return parseSurvey(result.stdout);
}

function failure(host: string, version: string, exitCode: number, detail: string): KubewrightError {
  if (exitCode === exitLocked) {
    return new KubewrightError({
      code: "package-lock-held",
      host,
      step,
      message: `Another package manager has held its lock for ${patienceSeconds / 60} minutes. ${detail}`,
      advice: "Let it finish, or end it if it is stuck, and run the workflow again.",
    });
  }
  if (exitCode === exitNoSuchVersion) {
    return new KubewrightError({
      code: "package-version-missing",
      host,
      step,
      input: "kubernetes_version",
      message: `The repository has no Kubernetes ${version}.${detail ? ` It has ${detail}.` : ""}`,
      advice: "Choose a kubernetes_version that it has.",
    });
  }
  return new KubewrightError({
    code: "package-install-failed",
    host,
    step,
    message: `The package manager failed:\n${detail}`,
    advice: "Mend what it reports, and run the workflow again.",
  });
}
