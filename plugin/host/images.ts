import { dump } from "js-yaml";
import type { Context } from "../context.js";
import type { Host } from "../ssh/host.js";
import { lines, sh, type Script } from "../ssh/shell.js";
import { Answers } from "./system/answers.js";
import { CRI_SOCKET } from "./runtime/containerd.js";
import { downloadEnvironment } from "./system/proxy.js";
import { registriesFolder } from "./runtime/registries.js";
import type { Survey } from "./packages/survey.js";
import { upload, uploadedPath } from "./system/upload.js";
import type { HostSpec } from "./system/spec.js";
import { parseReference } from "../bundle/reference.js";
import { openBundle } from "../bundle/read.js";

/** The name under which containerd stores an image: `ctr` knows no short names. */
const qualify = (image: string): string => parseReference(image)?.name ?? image;

const lastPart = (image: string): string => image.slice(image.lastIndexOf("/") + 1);

function runsOn(spec: HostSpec, image: string): boolean {
  const name = lastPart(image).replace(/[:@].*/, "");
  if (name === "kube-proxy") return spec.kubeProxy;
  if (name === "etcd") return spec.role === "master" && !spec.externalEtcd;
  return spec.role === "master" || !["kube-apiserver", "kube-controller-manager", "kube-scheduler"].includes(name);
}

/** The images that the role runs and the machine lacks. */
export function missingImages(spec: HostSpec, survey: Pick<Survey, "kubeadmImages" | "images">): string[] {
  const wanted = [...survey.kubeadmImages.filter((image) => runsOn(spec, image)), ...spec.extraImages].map(qualify);
  return [...new Set(wanted)].filter((image) => !survey.images.includes(image));
}

/** Those that `ctr` can pull. It takes a password only on its command line, so the others are left to the kubelet. */
function withoutPassword({ settings: { registries } }: HostSpec, images: string[]): string[] {
  return images.filter((image) => !(registries[image.split("/")[0] ?? ""] ?? registries._default)?.password_secret);
}

/** Brings the role's images to the machine. `first` is a step to run before, in the same round trip where possible. */
export async function loadImages(
  ctx: Context,
  host: Host,
  spec: HostSpec,
  survey: Survey,
  first?: { step: string; script: Script },
): Promise<void> {
  const missing = missingImages(spec, survey);
  if (spec.settings.install_from === "bundle") {
    if (first) await host.run(first.step, first.script);
    await importImages(host, spec, survey, missing);
    return;
  }
  if (!first && withoutPassword(spec, missing).length === 0) return;
  const script = lines([first?.script, await startPulls(ctx, spec, missing), awaitPulls]);
  warnOfUnpulled(host, await host.run(first?.step ?? "pull images", script, { timeoutSeconds: 900 }));
}

/**
 * For a machine that is waiting anyway. A pull through kubeadm costs half the processor time of one by ctr, but kubeadm
 * pulls one image at a time, and always all of a master's.
 */
export async function pullThroughKubeadm(ctx: Context, host: Host, spec: HostSpec, survey: Survey): Promise<void> {
  const lacksAll = survey.kubeadmImages.every((image) => !survey.images.includes(qualify(image)));
  if (spec.role !== "master" || !lacksAll || spec.settings.install_from === "bundle")
    return loadImages(ctx, host, spec, survey);
  const init = {
    apiVersion: "kubeadm.k8s.io/v1beta4",
    kind: "InitConfiguration",
    nodeRegistration: { criSocket: CRI_SOCKET },
  };
  const config = `${spec.kubeadmImagesConfig}---\n${dump(init)}`;
  const script = lines([
    await startPulls(ctx, spec, missingImages(spec, { ...survey, kubeadmImages: [] })),
    orWarn(
      "the control plane's images",
      sh`printf %s ${config} | timeout 800 kubeadm config images pull --config /dev/stdin`,
    ),
    awaitPulls,
  ]);
  warnOfUnpulled(host, await host.run("pull images", script, { timeoutSeconds: 900 }));
}

/** ctr 2 fetches the manifest of every platform, and Docker Hub counts each as a pull. ctr 1 neither does, nor has the flag. */
const chooseOwnPlatform = sh`case $(ctr --version) in *" v1."* | *" 1."*) own_platform= ;; *) own_platform=--skip-metadata ;; esac`;

/** Pulls in the background, until `awaitPulls`. */
export async function startPulls(ctx: Context, spec: HostSpec, images: string[]): Promise<Script> {
  const open = withoutPassword(spec, images);
  const pull = (image: string): Script =>
    orWarn(image, sh`timeout 600 ctr -n k8s.io images pull $own_platform --hosts-dir ${registriesFolder} ${image}`);
  const pulls = open.map((image) => sh`{ ${pull(image)}; } &`);
  if (pulls.length === 0) return sh`pulls=`;
  return sh`(
${lines([await downloadEnvironment(ctx, spec), chooseOwnPlatform, ...pulls])}
wait
) & pulls=$!`;
}

export const awaitPulls = sh`[ -z "$pulls" ] || wait "$pulls"`;

function orWarn(what: string, pull: Script): Script {
  return sh`reason=$(${pull} 2>&1 >/dev/null) ||
    printf 'unpulled %s: %s\n' ${what} "$(printf '%s\n' "$reason" | grep -v 'stack trace' | tail -n 1)"`;
}

export function warnOfUnpulled(host: Host, stdout: string): void {
  for (const failure of new Answers(stdout).all("unpulled")) {
    host.logger.warn(`Could not pull ${failure}. The kubelet tries again when it needs the image.`);
  }
}

/** An image that the cluster knows under another repository than the bundle does gets that name too. */
async function importImages(host: Host, spec: HostSpec, survey: Survey, missing: string[]): Promise<void> {
  const bundle = await openBundle(spec.settings.bundle_file);
  const bundled = bundle.members.flatMap((member) =>
    member.image ? [{ ...member, image: qualify(member.image) }] : [],
  );
  const needed = bundled.filter(({ image }) => runsOn(spec, image) && !survey.images.includes(image));
  const tags = missing.flatMap((image) => {
    if (bundled.some((member) => member.image === image)) return [];
    const twin = bundled.find((member) => lastPart(member.image) === lastPart(image));
    if (!twin) host.logger.warn(`The bundle lacks ${image}, so the kubelet has to pull it.`);
    return twin ? [sh`ctr -n k8s.io images tag --force ${twin.image} ${image} >/dev/null`] : [];
  });
  if (needed.length === 0 && tags.length === 0) return;
  const imports = needed.map(
    (member) => sh`ctr -n k8s.io images import ${uploadedPath(member)} >/dev/null & imports="$imports $!"`,
  );
  const script = lines([sh`imports=`, ...imports, sh`for pid in $imports; do wait "$pid"; done`, ...tags]);
  await upload(host, "import images", bundle, needed, script);
}
