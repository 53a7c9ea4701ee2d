import type { Context } from "../context.js";
import { KubewrightError } from "../errors.js";
import type { Host } from "../ssh/host.js";
import { lines, sh, type Script } from "../ssh/shell.js";
import { containerdConfig, containerdConfigHeader, containerdConfigPath } from "./runtime/containerd.js";
import { noteRestart, stateFolder, syncFiles, writeFile, type ManagedFile } from "./system/files.js";
import { openFirewall } from "./system/firewall.js";
import { configureKernel, kernelFiles } from "./system/kernel.js";
import { proxyFiles, proxyVariables } from "./system/proxy.js";
import { readRegistries, registriesFolder, registryFiles } from "./runtime/registries.js";
import { configureSelinux } from "./system/selinux.js";
import { fileListPath, type Survey } from "./packages/survey.js";
import { containerdDropIn, kubeletDropIn, kubeletUnit } from "./runtime/units.js";
import type { HostSpec } from "./system/spec.js";

export const originalConfigPath = `${stateFolder}/containerd-config.original`;

/** Every file that the machine should have from us, apart from its marker. */
export async function wantedFiles(ctx: Context, host: Host, spec: HostSpec, survey: Survey): Promise<ManagedFile[]> {
  const pauseImage = survey.kubeadmImages.find((image) => image.includes("/pause:"));
  const version = survey.versions.containerd;
  if (!pauseImage || !version) {
    throw new KubewrightError({
      code: "software-missing",
      host: host.address,
      step: "configure the machine",
      message: version ? "kubeadm is not installed, or cannot list its images." : "containerd is not installed.",
      advice: "Install it again, or run `kubewright heal`.",
    });
  }
  const registries = await readRegistries(ctx, spec);
  const overrides = spec.settings.containerd_config;
  return [
    ...kernelFiles(spec),
    kubeletDropIn(spec),
    containerdDropIn,
    ...registries.flatMap(registryFiles),
    ...proxyFiles(await proxyVariables(ctx, spec)),
    containerdConfig({ version, pauseImage, nvidia: survey.gpus > 0, registries, overrides }),
  ];
}

export function obsoletePaths(files: ManagedFile[], survey: Survey): string[] {
  return Object.keys(survey.files).filter((path) => !files.some((file) => file.path === path));
}

/** Brings files, kernel, firewall and services to what they should be, and touches nothing that is so already. */
export function applyConfiguration(spec: HostSpec, files: ManagedFile[], survey: Survey): Script {
  const obsolete = obsoletePaths(files, survey);
  const removals = obsolete.flatMap((path) => [
    ...(path.startsWith(registriesFolder) ? [] : [noteRestart("containerd", containerdConfigPath)]),
    sh`rm -f ${path}`,
  ]);
  const list = { path: fileListPath, content: files.map(({ path }) => `${path}\n`).join("") };
  return sh`mkdir -p ${stateFolder} /etc/cni/net.d /opt/cni/bin
if [ -f ${containerdConfigPath} ] && [ ! -e ${fileListPath} ] && ! grep -qxF ${containerdConfigHeader} ${containerdConfigPath}; then
  cp -p ${containerdConfigPath} ${originalConfigPath}
fi
${configureKernel(spec)}
${configureSelinux(spec)}
${openFirewall(spec)}
if ! systemctl cat kubelet >/dev/null 2>&1; then
${writeFile(kubeletUnit)}
fi
${lines(removals)}
${syncFiles([list, ...files])}
for unit in containerd kubelet; do systemctl -q is-enabled "$unit" || systemctl -q enable --no-reload "$unit"; done
systemctl -q is-active containerd || systemctl start containerd
${assertRuntimeServes}`;
}

/** containerd starts even when its CRI plugin rejects the configuration, and kubeadm then fails far from the cause. */
const assertRuntimeServes = sh`if ! ctr plugins ls | awk '/cri/ { seen = 1; if ($NF != "ok") bad = 1 } END { exit bad || !seen }'; then
  echo "containerd runs without its CRI plugin. Check containerd_config." >&2
  journalctl -q --no-pager -o cat -n 200 -u containerd | grep 'failed to load plugin.*cri' | tail -n 1 >&2
  exit 1
fi`;
