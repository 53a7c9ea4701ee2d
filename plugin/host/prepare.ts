import type { Context } from "../context.js";
import type { Host } from "../ssh/host.js";
import { claimAndSurvey } from "./claim.js";
import { applyConfiguration, wantedFiles } from "./configuration.js";
import { loadImages } from "./images.js";
import { needsKeepalived, programs, type HostSpec } from "./settings.js";
import { installSoftware } from "./software.js";

/**
 * Makes a machine ready for kubeadm. On one that is ready, it changes and restarts nothing.
 * Its images are loaded once `beforeImages` has ended.
 */
export async function prepareHost(
  ctx: Context,
  host: Host,
  spec: HostSpec,
  beforeImages?: () => Promise<unknown>,
): Promise<{ packageVersion?: string }> {
  const before = await claimAndSurvey(host, spec);
  // Only an upgrade, which drains first, may replace what a node is running.
  const replaceable = (name: keyof typeof before.versions): boolean => !before.joined || !before.versions[name];
  const survey = await installSoftware(ctx, host, spec, before, {
    programs: programs.filter(replaceable),
    containerd: replaceable("containerd"),
    keepalived: needsKeepalived(spec),
  });
  const files = await wantedFiles(ctx, host, spec, survey);
  const configure = { step: "configure the machine", script: applyConfiguration(spec, files, survey) };
  if (beforeImages) {
    await host.run(configure.step, configure.script);
    await beforeImages();
  }
  await loadImages(ctx, host, spec, survey, beforeImages ? undefined : configure);
  return { packageVersion: spec.settings.install_from === "packages" ? survey.packageVersions.kubeadm : undefined };
}
