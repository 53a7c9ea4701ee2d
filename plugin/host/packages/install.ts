import type { Context } from "../../context.js";
import { KubewrightError } from "../../errors.js";
import type { Host } from "../../ssh/host.js";
import { lines, sh } from "../../ssh/shell.js";
import { removeBundled, removeBundledContainerd } from "./bundle.js";
import { containerdConfigPath } from "../runtime/containerd.js";
import { noteRestart } from "../system/files.js";
import { downloadEnvironment } from "../system/proxy.js";
import { parseSurvey, printSurvey, type Survey } from "./survey.js";
import { findContainerdRelease } from "./containerd-release.js";
import { trustRepository } from "./keys.js";
import { managerOf } from "./offers.js";
import { DOCKER_PACKAGE } from "../system/system.js";
import { needsOf, sharedRelease, type Wanted } from "./needs.js";
import { exitLocked, exitNoSuchVersion } from "./order.js";
import { dockerRepository, kubernetesRepository } from "./repositories.js";
import type { HostSpec } from "../system/spec.js";

const step = "install packages";
const patienceSeconds = 900;

export async function installPackages(
  ctx: Context,
  host: Host,
  spec: HostSpec,
  survey: Survey,
  wanted: Wanted,
): Promise<Survey> {
  const { programs, containerd, tools, modules } = needsOf(spec, survey, wanted);
  const others = [...tools, ...(modules ? [modules] : []), ...(containerd === "distribution" ? ["containerd"] : [])];
  if (programs.length === 0 && others.length === 0 && !containerd) return survey;

  const environment = await downloadEnvironment(ctx, spec);
  const [kubernetes, docker] = await Promise.all([
    programs.length > 0 ? trustRepository(host, kubernetesRepository(spec, survey), environment) : undefined,
    containerd === "docker" ? trustRepository(host, dockerRepository(spec, survey), environment) : undefined,
  ]);
  const order = {
    repositories: [kubernetes, docker].filter((repository) => repository !== undefined),
    programs,
    others,
    version: spec.version,
    packageVersion: sharedRelease(spec, survey),
    containerdRelease: docker && (await findContainerdRelease(host, spec, survey, environment, docker)),
  };
  // Detached, because a package manager that dies with the connection leaves its database half written.
  const install = (patienceSeconds: number): ReturnType<Host["runDetached"]> =>
    host.runDetached(
      step,
      lines([
        environment,
        // Not every package restarts the daemon that it replaces.
        containerd && noteRestart("containerd", containerdConfigPath),
        managerOf(survey).install({ ...order, patienceSeconds }),
        containerd && removeBundledContainerd,
        ...programs.map(removeBundled),
        sh`hash -r`,
        printSurvey(spec),
      ]),
      { timeoutSeconds: patienceSeconds + 1800 },
    );

  const listed = [
    ...programs.map((program) => `${program} ${spec.version}`),
    ...(order.containerdRelease ? [`${DOCKER_PACKAGE} ${order.containerdRelease}`] : []),
    ...others,
  ];
  host.logger.info(`Installing ${listed.join(", ")}`);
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
