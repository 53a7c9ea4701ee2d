import { openBundle, type Bundle } from "../../bundle/read.js";
import { KubewrightError } from "../../errors.js";
import type { Host } from "../../ssh/host.js";
import { lines, sh, type Script } from "../../ssh/shell.js";
import { containerdConfigPath } from "../runtime/containerd.js";
import { noteRestart, writeFile } from "../system/files.js";
import type { Wanted } from "./needs.js";
import { bundleStampFolder, parseSurvey, printSurvey, type Survey } from "./survey.js";
import type { System } from "../system/system.js";
import { containerdUnit, kubeletUnit } from "../runtime/units.js";
import { upload, uploadedPath } from "../system/upload.js";
import type { HostSpec } from "../system/spec.js";
import { containerdIsUsable, leastContainerd } from "../../settings/host.js";
import type { Member } from "../../bundle/manifest.js";

/** Why the bundle cannot serve this machine, if it cannot. */
export function bundleMisfit(
  bundle: Bundle,
  system: System,
  spec: HostSpec,
): { message: string; advice: string } | undefined {
  const advice = `Make one with \`kubewright bundle\` for Kubernetes ${spec.version} on ${system.arch}.`;
  if (bundle.arch !== system.arch) {
    return { message: `The bundle is for ${bundle.arch}, and the machine is ${system.arch}.`, advice };
  }
  if (bundle.version.replace(/^v/, "") !== spec.version) {
    return { message: `The bundle holds Kubernetes ${bundle.version}, and the cluster needs ${spec.version}.`, advice };
  }
  if (
    [system.versions.containerd, bundle.containerdVersion].some((version) => containerdIsUsable(version, spec.version))
  ) {
    return undefined;
  }
  const least = leastContainerd(spec.version);
  return {
    message: `The bundle holds containerd ${bundle.containerdVersion}, and the cluster needs ${least}.`,
    advice,
  };
}

/** Uploads and installs only the members that the machine lacks. */
export async function installFromBundle(host: Host, spec: HostSpec, survey: Survey, wanted: Wanted): Promise<Survey> {
  const step = "install from the bundle";
  const bundle = await openBundle(spec.settings.bundle_file);
  const misfit = bundleMisfit(bundle, survey, spec);
  if (misfit)
    throw new KubewrightError({ code: "bundle-unfit", host: host.address, step, input: "bundle_file", ...misfit });

  const members = bundle.members.filter(({ name, sha256 }) => {
    if (name === "containerd.tgz") return wanted.containerd;
    if (name === "runc") return wanted.containerd || !survey.commands.includes("runc");
    const asked =
      name === "cni-plugins.tgz"
        ? wanted.programs.includes("kubelet")
        : wanted.programs.some((program) => program === name);
    return asked && survey.bundled[name] !== sha256;
  });
  if (members.length === 0) return survey;
  // The kubelet's package makes the folder of static pods too. Without it, a worker's kubelet complains every second.
  const script = sh`mkdir -p /usr/local/bin /opt/cni/bin /etc/kubernetes/manifests ${bundleStampFolder}
${lines(members.map(installMember))}
if command -v restorecon >/dev/null; then restorecon -R /usr/local/bin /opt/cni/bin; fi
systemctl daemon-reload
hash -r
${printSurvey(spec)}`;
  return parseSurvey(await upload(host, step, bundle, members, script));
}

function installMember(member: Member): Script {
  const file = uploadedPath(member);
  const stamp = sh`echo ${member.sha256} >${`${bundleStampFolder}/${member.name}`}`;
  if (member.name === "cni-plugins.tgz") return lines([unpack(file, "/opt/cni/bin"), stamp]);
  if (member.name === "containerd.tgz") {
    return lines([
      noteRestart("containerd", containerdConfigPath),
      writeFile(containerdUnit),
      unpack(file, "/usr/local/bin"),
      stamp,
    ]);
  }
  const unit = member.name === "kubelet" ? [writeFile(kubeletUnit), overridePackagedCommand] : [];
  return lines([...unit, place(file, sh`${`/usr/local/bin/${member.name}`}`), stamp]);
}

/** A drop-in of the same name in /etc hides the package's, which would start the package's kubelet. */
const packagedDropIn = "/etc/systemd/system/kubelet.service.d/10-kubeadm.conf";
const overridePackagedCommand = writeFile({
  path: packagedDropIn,
  content: "# The kubelet comes from a kubewright bundle.\n",
});

/** Undoes a bundle's Kubernetes programs, which would hide those of packages. */
export function removeBundled(program: string): Script {
  const stamp = `${bundleStampFolder}/${program}`;
  const units = program === "kubelet" ? [kubeletUnit.path, packagedDropIn] : [];
  return sh`if [ -e ${stamp} ]; then rm -f ${[`/usr/local/bin/${program}`, ...units, stamp]}; fi`;
}

const bundledRuntime = ["containerd", "containerd-shim-runc-v2", "containerd-stress", "ctr", "runc"];
/** Undoes a bundle's containerd, which would hide that of a package. */
export const removeBundledContainerd = sh`if [ -e ${`${bundleStampFolder}/containerd.tgz`} ]; then
  systemctl -q disable containerd
  rm -f ${bundledRuntime.map((name) => `/usr/local/bin/${name}`)} ${containerdUnit.path}
  rm -f ${[`${bundleStampFolder}/runc`, `${bundleStampFolder}/containerd.tgz`]}
fi`;

/** Renames into place, as a running program cannot be written to. */
function place(source: Script, target: Script): Script {
  return sh`chmod 755 ${source}; mv -f ${source} ${target}.new; mv -f ${target}.new ${target}`;
}

/** Takes the archive's programs, wherever in it they are. */
function unpack(file: Script, folder: string): Script {
  return sh`mkdir ${file}.d
tar -x -z --no-same-owner -f ${file} -C ${file}.d
for program in ${file}.d/* ${file}.d/bin/*; do
  if [ -f "$program" ]; then ${place(sh`"$program"`, sh`${folder}/"$(basename "$program")"`)}; fi
done`;
}
