/** Brings the control plane's images to a master while it still runs, so that no restore resets it in vain. */
import type { ClusterNode } from "../cluster/cluster.js";
import { hostSpec } from "../kubeadm/host-spec.js";
import { KubewrightError } from "../errors.js";
import { claimAndSurvey, type Survey } from "../host/packages/survey.js";
import { loadImages, missingImages } from "../host/images.js";
import { sh } from "../ssh/shell.js";

/** The machine's kubeadm may be of a later release than the backup, and then lists its own. CoreDNS runs elsewhere too. */
export function imagesOfRelease(listed: string[], version: string): string[] {
  return listed
    .filter((image) => !/\/coredns[:@]/.test(image))
    .map((image) =>
      image.replace(/(\/kube-(?:apiserver|controller-manager|scheduler|proxy)):[^:/]+$/, `$1:v${version}`),
    );
}

export async function fetchControlPlaneImages({ cluster, pool, host }: ClusterNode): Promise<void> {
  const spec = { ...hostSpec(cluster, pool), extraImages: [] };
  // A bundle has been checked already, and is uploaded after the reset.
  if (spec.settings.install_from === "bundle") return;
  const survey = async (): Promise<Survey> => {
    const found = await claimAndSurvey(host, spec);
    return { ...found, kubeadmImages: imagesOfRelease(found.kubeadmImages, spec.version) };
  };
  await host.run("start containerd", sh`systemctl start containerd`);
  const before = await survey();
  if (missingImages(spec, before).length === 0) return;
  await loadImages(cluster.ctx, host, spec, before);
  if (missingImages(spec, await survey()).length === 0) return;
  // From a registry with a password, only the kubelet and kubeadm can pull.
  const pull = sh`printf %s ${spec.kubeadmImagesConfig} | timeout 800 kubeadm config images pull --config /dev/stdin`;
  await host.attempt("pull images", pull);
  const missing = missingImages(spec, await survey());
  if (missing.length === 0) return;
  throw new KubewrightError({
    code: "images-missing",
    host: host.address,
    message: `The restored control plane needs images that cannot be pulled: ${missing.join(", ")}.`,
    advice: "Check image_repository and registries, or import the images there. No machine was reset.",
  });
}
