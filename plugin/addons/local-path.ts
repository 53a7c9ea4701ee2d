/** Rancher's local-path-provisioner, as the default StorageClass. Each volume is a folder on its pod's node. */
import yaml from "js-yaml";
import type { Cluster } from "../cluster/cluster.js";
import { readPinnedManifest } from "../kubernetes/applied/source.js";
import { attemptOnMaster, listItems, onMaster } from "../kubernetes/kubectl.js";
import { listLocalVolumes, nameVolumes } from "../kubernetes/local-volumes.js";
import type { KubeObject } from "../kubernetes/objects.js";
import type { Proof } from "../report.js";
import { hasLocalPath, storageInputs } from "../settings/services.js";
import { sh } from "../ssh/shell.js";
import type { ClusterService } from "./addon.js";
import { BUSYBOX, ProbeJob } from "./probe-job.js";
import { masterTolerations, objectNamed, type PodTemplate, templateOf } from "./upstream.js";

const VERSION = "v0.0.37";
const MANIFEST = {
  url: `https://raw.githubusercontent.com/rancher/local-path-provisioner/${VERSION}/deploy/local-path-storage.yaml`,
  sha256: "9781b39c24f3f651bd6d6e41b561e04e4904bbdb6d4f8c7a6009df3a702dcd65",
};

const CLASS = "local-path";
const NAMESPACE = "local-path-storage";
const IS_DEFAULT = "storageclass.kubernetes.io/is-default-class";

export function adjustLocalPath(objects: KubeObject[], cluster: Pick<Cluster, "pools">): KubeObject[] {
  objectNamed(objects, "StorageClass", CLASS).metadata.annotations = { [IS_DEFAULT]: "true" };
  // The helper pods, which make and delete the folders, mount a hostPath.
  objectNamed(objects, "Namespace", NAMESPACE).metadata.labels = { "pod-security.kubernetes.io/enforce": "privileged" };
  const { spec } = templateOf(objectNamed(objects, "Deployment", "local-path-provisioner"));
  Object.assign(spec, { tolerations: masterTolerations(cluster), priorityClassName: "system-cluster-critical" });

  const config = objectNamed(objects, "ConfigMap", "local-path-config").data as { "helperPod.yaml": string };
  const helper = yaml.load(config["helperPod.yaml"]) as PodTemplate;
  // The manifest names no tag, and a bundle needs one.
  for (const container of helper.spec.containers) container.image = BUSYBOX;
  helper.spec.tolerations = [{ operator: "Exists" }];
  config["helperPod.yaml"] = yaml.dump(helper);
  return objects;
}

async function verify(cluster: Cluster, seconds: number): Promise<Proof> {
  const job = new ProbeJob(cluster);
  const pod = {
    command: ["sh", "-ec", 'echo "$0" >/data/probe; sync /data/probe; [ "$(cat /data/probe)" = "$0" ]', job.name],
    container: { volumeMounts: [{ name: "data", mountPath: "/data" }] },
    volumes: [{ name: "data", persistentVolumeClaim: { claimName: job.name } }],
  };
  const spec = { storageClassName: CLASS, accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Mi" } } };
  const { node, volume, troubles } = await job.run(pod, { kind: "PersistentVolumeClaim", spec }, async () => {
    const ended = await job.awaitPod(seconds, ({ status }) => status.phase === "Succeeded");
    const read = sh`kubectl -n kube-system get pvc ${job.name} -o 'jsonpath={.spec.volumeName}'`;
    return {
      node: ended?.spec.nodeName,
      volume: (await onMaster(cluster, "look at the probe's claim", read)).trim(),
      troubles: ended ? [] : await job.troubles(NAMESPACE),
    };
  });
  const failed = (...why: string[]): Proof => ({ result: "failed", detail: why.join("\n") });
  if (!volume) return failed(`A claim of the class ${CLASS} is not bound.`, ...troubles);
  const gone = sh`kubectl wait --for delete ${`pv/${volume}`} --timeout 60s`;
  const { code } = await attemptOnMaster(cluster, "wait for the probe's volume to go", gone);
  if (!node) return failed("A claim was bound, and a pod could not write to it.", ...troubles);
  if (code !== 0)
    return failed(`The volume ${volume} was not deleted with its claim.`, ...(await job.troubles(NAMESPACE)));
  return { result: "passed", detail: `A claim was bound on ${node}, written to and deleted.` };
}

/** Kubernetes takes the newest of several default classes. */
async function changeLosses(cluster: Cluster): Promise<string[]> {
  const path = "/apis/storage.k8s.io/v1/storageclasses";
  const classes = await listItems<KubeObject>(cluster, "list the storage classes", path);
  if (classes.some(({ metadata }) => metadata.name === CLASS)) return [];
  return classes
    .filter(({ metadata }) => metadata.annotations?.[IS_DEFAULT] === "true")
    .map(({ metadata }) => `New claims that name no class get a local volume, and no longer one of ${metadata.name}.`);
}

async function removalLosses(cluster: Cluster): Promise<string[]> {
  const volumes = (await listLocalVolumes(cluster)).filter(({ storageClass }) => storageClass === CLASS);
  if (volumes.length === 0) return [];
  const fate = "Their data stays on the nodes, and deleting a claim no longer frees it.";
  return [`These local volumes lose their provisioner: ${nameVolumes(volumes)}. ${fate}`];
}

export const localPath: ClusterService = {
  name: "local-path",
  inputs: storageInputs,
  isOn: hasLocalPath,
  images: () => [`docker.io/rancher/local-path-provisioner:${VERSION}`, BUSYBOX],
  downloads: () => [MANIFEST],
  objects: async (cluster) => adjustLocalPath(await readPinnedManifest(cluster, MANIFEST), cluster),
  verify,
  changeLosses,
  removalLosses,
};
