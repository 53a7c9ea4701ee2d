import type { Context } from "../context.js";
import type { Host } from "../ssh/host.js";
import { lines, sh } from "../ssh/shell.js";
import { Answers } from "./system/answers.js";
import { claimAndSurvey, parseSurvey, printSurvey } from "./packages/survey.js";
import { refuseUnlessWaived } from "./checks/finding.js";
import { checkModules } from "./checks/kernel.js";
import { applyConfiguration, obsoletePaths, wantedFiles } from "./configuration.js";
import { changedPaths, diffFiles, stateOf } from "./system/files.js";
import { printBlocked } from "./system/firewall.js";
import { printKernelDrift } from "./system/kernel.js";
import { markerFile } from "./system/marker.js";
import { repairRepositories, repositoryRepairs } from "./packages/maintenance.js";
import { printSelinuxDrift } from "./system/selinux.js";
import { type HostSpec, modulesOf } from "./system/spec.js";

const printServiceDrift = sh`for unit in containerd kubelet; do
  systemctl -q is-enabled "$unit" 2>/dev/null || echo "drift enable $unit"
done
systemctl -q is-active containerd || echo drift start containerd`;

/** What `configureHost` would do. It changes nothing. */
export async function hostDrift(
  ctx: Context,
  host: Host,
  spec: HostSpec,
): Promise<{ changes: string[]; gpus: number }> {
  const script = [
    printSurvey(spec, { software: false }),
    diffFiles([markerFile(spec)]),
    printKernelDrift(spec),
    printSelinuxDrift(spec),
    printBlocked(spec),
    printServiceDrift,
  ];
  const stdout = await host.run("look for drift", lines(script));
  const survey = parseSurvey(stdout);
  const answers = new Answers(stdout);
  // The inputs may ask more of the kernel than they did when the machine was checked.
  const missingModules = survey.missingModules.filter((name) => modulesOf(spec).includes(name));
  const lacking = checkModules({ ...survey, missingModules }, spec).map((each) => ({ ...each, machine: host.address }));
  refuseUnlessWaived(ctx, lacking, spec.settings.ignore_checks);
  const files = await wantedFiles(ctx, host, spec, survey);
  const stale = files.filter((file) => survey.files[file.path] !== stateOf(file) || survey.pending.includes(file.path));
  const changes = [
    ...changedPaths(stdout).map((path) => `write ${path}`),
    ...stale.map(({ path, restart }) => `write ${path}${restart ? ` and restart ${restart}` : ""}`),
    ...obsoletePaths(files, survey).map((path) => `remove ${path}`),
    ...answers.all("drift"),
    ...answers.all("blocked").map((rule) => `allow ${rule} in the firewall`),
    ...(await repositoryRepairs(ctx, host, spec, survey)).map(({ change }) => change),
  ];
  return { changes: [...new Set(changes)], gpus: survey.gpus };
}

/** Repairs what `hostDrift` finds. It installs no software. */
export async function configureHost(ctx: Context, host: Host, spec: HostSpec): Promise<void> {
  const survey = await claimAndSurvey(host, spec);
  const files = await wantedFiles(ctx, host, spec, survey);
  await host.run("configure the machine", applyConfiguration(spec, files, survey));
  await repairRepositories(ctx, host, spec, survey);
}
