import type { Context } from "../context.js";
import type { Host } from "../ssh/host.js";
import { claimAndSurvey } from "./packages/survey.js";
import { applyConfiguration, wantedFiles } from "./configuration.js";
import { loadImages, pullThroughKubeadm, missingImages } from "./images.js";
import { installSoftware } from "./software.js";
import { programs, type HostSpec } from "./system/spec.js";

/** When to load the images: at once, at once but with little load on the processor, or beside `kubeadm init` or `join`. */
export type ImageTiming = "now" | "gently" | "with-kubeadm";

export interface Prepared {
  packageVersion?: string;
  /** The images to pull beside kubeadm. It pulls a master's own by itself, so those are not among them. */
  imagesDue?: string[];
}

/** Makes a machine ready for kubeadm. On one that is ready, it changes and restarts nothing. */
export async function prepareHost(
  ctx: Context,
  host: Host,
  spec: HostSpec,
  images: ImageTiming = "now",
): Promise<Prepared> {
  const before = await claimAndSurvey(host, spec);
  // Only an upgrade, which drains first, may replace what a node is running.
  const replaceable = (name: keyof typeof before.versions): boolean => !before.joined || !before.versions[name];
  const survey = await installSoftware(ctx, host, spec, before, {
    programs: programs.filter(replaceable),
    containerd: replaceable("containerd"),
    packages: spec.needs.packages,
  });
  const files = await wantedFiles(ctx, host, spec, survey);
  const configure = { step: "configure the machine", script: applyConfiguration(spec, files, survey) };
  const packageVersion = spec.settings.install_from === "packages" ? survey.packageVersions.kubeadm : undefined;
  if (images === "now" || (images === "with-kubeadm" && spec.settings.install_from === "bundle")) {
    await loadImages(ctx, host, spec, survey, configure);
    return { packageVersion };
  }
  await host.run(configure.step, configure.script);
  if (images === "with-kubeadm") {
    const kubeadmImages = spec.role === "master" ? [] : survey.kubeadmImages;
    return { packageVersion, imagesDue: missingImages(spec, { ...survey, kubeadmImages }) };
  }
  await pullThroughKubeadm(ctx, host, spec, survey);
  return { packageVersion };
}
