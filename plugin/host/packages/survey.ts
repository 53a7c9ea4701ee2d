import { lines, type Script, sh } from "../../ssh/shell.js";
import { Answers } from "../system/answers.js";
import { printPending, printState, stateFolder } from "../system/files.js";
import { keyPathOf } from "./repositories.js";
import { parseSystem, printSystem, type System } from "../system/system.js";
import { type HostSpec, modulesOf, programs } from "../system/spec.js";
import { KubewrightError } from "../../errors.js";
import { awaitRunningStep, type Host } from "../../ssh/host.js";
import { claimMachine, describeOwner, ownerAdvice, parseMarker } from "../system/marker.js";

/** Lists the files that we have written, so that those no longer wanted can be found. */
export const fileListPath = `${stateFolder}/host-files`;
/** Holds the checksum of each archive that was unpacked from a bundle. */
export const bundleStampFolder = `${stateFolder}/bundle`;

/** What a machine has now, as far as preparing it depends on that. */
export interface Survey extends System {
  /** The signing keys that we have stored, in base64, by the repository's name. */
  signingKeys: Record<string, string>;
  /** The images that kubeadm wants, on any role. Empty without kubeadm. */
  kubeadmImages: string[];
  /** The images in containerd's store. */
  images: string[];
  /** Mode and checksum of the files that we have written, by path. */
  files: Record<string, string>;
  /** Paths whose unit has not restarted since they changed. */
  pending: string[];
  /** Checksums of what is installed of a bundle, by member. */
  bundled: Record<string, string>;
}

const printSigningKeys = lines(
  (["kubernetes", "docker"] as const).map(
    (name) => sh`for key in ${[keyPathOf(name, "apt"), keyPathOf(name, "dnf")]}; do
    [ -f "$key" ] && echo signing_key ${name} "$(base64 -w 0 <"$key")"
  done`,
  ),
);

function printSoftware(spec: HostSpec): Script {
  const bundled = sh`for name in ${[...programs]}; do
    [ -f "/usr/local/bin/$name" ] && echo "bundled $name $(sha256sum <"/usr/local/bin/$name" | cut -c1-64)" &
  done
  for stamp in ${bundleStampFolder}/*.tgz; do [ -f "$stamp" ] && echo "bundled $(basename "$stamp") $(cat "$stamp")"; done`;
  return sh`if [ -S /run/containerd/containerd.sock ] && systemctl -q is-active containerd; then
    timeout 20 ctr -n k8s.io images ls -q | while read -r image; do echo "image $image"; done &
  fi
  ${spec.settings.install_from === "bundle" ? bundled : sh`:`}`;
}

/** Without `software`, it has only what the machine's configuration depends on: no programs or images. */
export function printSurvey(spec: HostSpec, { software = true } = {}): Script {
  // kubeadm refuses a configuration for a version far from its own, as in the middle of an upgrade.
  return sh`${printSystem(spec.needs.packages, { versions: software, modules: modulesOf(spec) })} &
(
  set +e
  if command -v kubeadm >/dev/null; then
    {
      printf %s ${spec.kubeadmImagesConfig} | kubeadm config images list --config /dev/stdin ||
        kubeadm config images list --image-repository ${spec.imageRepository} --kubernetes-version "$(kubeadm version -o short)"
    } | while read -r image; do echo "kubeadm_image $image"; done &
  fi
  ${software ? printSoftware(spec) : sh`:`}
  cat ${fileListPath} | while IFS= read -r path; do echo "file $path $(${printState(sh`"$path"`)})"; done
  ${printPending}
  ${printSigningKeys}
  wait
  exit 0
) 2>/dev/null
wait`;
}

export function parseSurvey(stdout: string): Survey {
  const answers = new Answers(stdout);
  return {
    ...parseSystem(answers),
    signingKeys: answers.pairs("signing_key"),
    kubeadmImages: answers.all("kubeadm_image"),
    images: answers.all("image"),
    files: answers.pairs("file"),
    pending: answers.all("pending"),
    bundled: answers.pairs("bundled"),
  };
}

/** Marks the machine as this cluster's before anything else on it changes, and learns what it has. */
export async function claimAndSurvey(host: Host, spec: HostSpec): Promise<Survey> {
  const step = "claim the machine";
  const stdout = await host.run(step, lines([claimMachine(spec), awaitRunningStep, printSurvey(spec)]));
  const answers = new Answers(stdout);
  if (!answers.has("refused")) return parseSurvey(stdout);
  throw new KubewrightError({
    code: "machine-claimed",
    host: host.address,
    step,
    message: describeOwner(parseMarker(answers.text("marker"))),
    advice: ownerAdvice,
  });
}
