import type { Context } from "../context.js";
import { KubewrightError } from "../errors.js";
import type { Host } from "../ssh/host.js";
import { installFromBundle } from "./packages/bundle.js";
import { claimAndSurvey, type Survey } from "./packages/survey.js";
import { applyConfiguration, wantedFiles } from "./configuration.js";
import { loadImages } from "./images.js";
import { installPackages } from "./packages/install.js";
import { repairRepositories } from "./packages/maintenance.js";
import { containerdWillDo, type Wanted } from "./packages/needs.js";
import type { HostSpec, Program } from "./system/spec.js";
import { leastContainerd } from "../settings/host.js";
import { lines } from "../ssh/shell.js";
import { configureSelinux } from "./system/selinux.js";
import { openFirewall } from "./system/firewall.js";

/** Installs what is wanted and not there, from the spec's source, and returns what the machine has afterwards. */
export async function installSoftware(
  ctx: Context,
  host: Host,
  spec: HostSpec,
  before: Survey,
  wanted: Wanted,
): Promise<Survey> {
  const { install_from: source, ignore_checks: waived } = spec.settings;
  let after = before;
  if (source === "packages") after = await installPackages(ctx, host, spec, before, wanted);
  if (source === "bundle") {
    const containerd = wanted.containerd && !containerdWillDo(spec, before);
    after = await installFromBundle(host, spec, before, { ...wanted, containerd });
  }
  await repairRepositories(ctx, host, spec, after);

  const where = { host: host.address, step: "check the software" };
  const wrong = wanted.programs.find((program) => after.versions[program] !== spec.version);
  if (wrong && !waived.includes("software")) {
    throw new KubewrightError({
      code: "software-version",
      ...where,
      message: `${wrong} is ${after.versions[wrong] ?? "not installed"}, and the cluster needs ${spec.version}.`,
      advice:
        source === "preinstalled"
          ? "Install that version, or set install_from to packages or bundle."
          : `Remove the other ${wrong} that comes first on root's PATH.`,
    });
  }
  if (wanted.containerd && !containerdWillDo(spec, after)) {
    const found = after.versions.containerd ?? "not installed";
    throw new KubewrightError({
      code: "containerd-too-old",
      ...where,
      message: `containerd is ${found}, and Kubernetes ${spec.version} needs ${leastContainerd(spec.version)} or later.`,
      advice:
        source === "packages"
          ? "Set package_repository.containerd to docker, and remove any other containerd from root's PATH."
          : "Install a newer containerd.",
    });
  }
  return after;
}

/** Replaces the programs with the spec's version. A running kubelet goes on as it is until the caller restarts it. */
export async function installKubernetes(
  ctx: Context,
  host: Host,
  spec: HostSpec,
  programs: Program[],
): Promise<{ packageVersion?: string }> {
  const wanted = { programs, containerd: false };
  const survey = await installSoftware(ctx, host, spec, await claimAndSurvey(host, spec), wanted);
  const packaged = spec.settings.install_from === "packages";
  return { packageVersion: packaged ? survey.packageVersions[programs[0] ?? "kubeadm"] : undefined };
}

/** Upgrades containerd if it is too old for the spec's version, and gives it the installed kubeadm's pause image. */
export async function ensureContainerd(ctx: Context, host: Host, spec: HostSpec): Promise<void> {
  const wanted = { programs: [], containerd: true };
  const survey = await installSoftware(ctx, host, spec, await claimAndSurvey(host, spec), wanted);
  await host.run("configure containerd", applyConfiguration(spec, await wantedFiles(ctx, host, spec, survey), survey));
}

/** Fetches the role's images, as the installed kubeadm names them: call it once kubeadm has the spec's version. */
export async function fetchImages(ctx: Context, host: Host, spec: HostSpec): Promise<void> {
  await loadImages(ctx, host, spec, await claimAndSurvey(host, spec));
}

/** Gives a running node what `spec.needs` asks for. It restarts nothing. */
export async function provideNeeds(ctx: Context, host: Host, spec: HostSpec): Promise<void> {
  const wanted = { programs: [], containerd: false, packages: spec.needs.packages };
  await installSoftware(ctx, host, spec, await claimAndSurvey(host, spec), wanted);
  await host.run("open the firewall", lines([configureSelinux(spec), openFirewall(spec)]));
}
