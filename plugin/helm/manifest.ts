/** Reads what a chart has rendered. */
import { type KubeObject, itemsOf, readDocuments } from "../kubernetes/objects.js";
import { isMapping, valueAt } from "../settings/kubeadm-documents.js";
import type { ReleaseName } from "./release.js";

const OWNER = "meta.helm.sh/release-name";
const OWNER_NAMESPACE = "meta.helm.sh/release-namespace";

/** The objects as Helm applies them: in the release's namespace unless they name another, and marked as its own. */
export function objectsOfRelease(manifest: string, { name, namespace }: ReleaseName): KubeObject[] {
  const items = readDocuments(manifest, `the chart of ${name}`, { lastKeyWins: true }).flatMap(itemsOf);
  return (items as (Partial<KubeObject> | null)[])
    .filter((item): item is KubeObject => Boolean(item?.apiVersion && item.kind && item.metadata?.name))
    .map((object) => ({
      ...object,
      metadata: {
        ...object.metadata,
        namespace: object.metadata.namespace?.length ? object.metadata.namespace : namespace,
        labels: { ...object.metadata.labels, "app.kubernetes.io/managed-by": "Helm" },
        annotations: { ...object.metadata.annotations, [OWNER]: name, [OWNER_NAMESPACE]: namespace },
      },
    }));
}

export function belongsTo({ metadata: { annotations } }: KubeObject, { name, namespace }: ReleaseName): boolean {
  return annotations?.[OWNER] === name && annotations[OWNER_NAMESPACE] === namespace;
}

/** Helm never deletes such an object. */
export const isKept = ({ metadata }: KubeObject): boolean =>
  metadata.annotations?.["helm.sh/resource-policy"]?.trim().toLowerCase() === "keep";

export const isWorkload = ({ kind }: KubeObject): boolean => /^(Deployment|DaemonSet|StatefulSet|Job)$/.test(kind);

export const ownsVolumes = (object: KubeObject): boolean =>
  valueAt(object, "spec.persistentVolumeClaimRetentionPolicy.whenDeleted") === "Delete";

const DISPOSABLE =
  /^(CronJob|ConfigMap|Service|ServiceAccount|Ingress|NetworkPolicy|PodDisruptionBudget|HorizontalPodAutoscaler|(Cluster)?Role(Binding)?)$/;

/** Any custom resource may, and so may a Secret with a generated password. */
export const mayHoldData = (object: KubeObject): boolean =>
  isWorkload(object) ? ownsVolumes(object) : !DISPOSABLE.test(object.kind);

/** The events at which Helm would create the object, if it is a hook. */
export function hookEvents({ metadata }: KubeObject): string[] {
  return (metadata.annotations?.["helm.sh/hook"] ?? "").toLowerCase().match(/[\w-]+/g) ?? [];
}

/** `helm template` also prints the hooks that are meant for a test, an upgrade, a rollback or a deletion. */
export function isPartOfInstall(object: KubeObject): boolean {
  const events = hookEvents(object);
  return events.length === 0 || events.some((event) => event.endsWith("-install"));
}

const isBlank = (value: unknown): boolean =>
  value === null || value === "" || (typeof value === "object" && Object.keys(value).length === 0);

/**
 * Whether the live value has all that the wanted one sets. Controllers fill in what a chart leaves blank, such as the
 * rules of an aggregated role, and they replace a webhook's CA.
 */
export function isSatisfied(wanted: unknown, live: unknown): boolean {
  if (isBlank(wanted)) return true;
  if (Array.isArray(wanted))
    return (
      Array.isArray(live) && live.length === wanted.length && wanted.every((each, at) => isSatisfied(each, live[at]))
    );
  if (!isMapping(wanted)) return wanted === live;
  return Object.entries(wanted).every(
    ([key, value]) => key === "caBundle" || isSatisfied(value, isMapping(live) ? live[key] : undefined),
  );
}

/** The images of the containers in these objects, at any depth. Those of tests are left out. */
export function imagesIn(objects: KubeObject[]): string[] {
  const search = (value: unknown, key: string): string[] => {
    if (Array.isArray(value)) return value.flatMap((item) => search(item, key));
    if (!isMapping(value)) return [];
    if (/^(initC|c)ontainers$/.test(key)) return typeof value.image === "string" ? [value.image.trim()] : [];
    return Object.entries(value).flatMap(([inner, item]) => search(item, inner));
  };
  const isTest = (object: KubeObject): boolean => hookEvents(object).some((event) => event.startsWith("test"));
  return [...new Set(objects.filter((object) => !isTest(object)).flatMap((object) => search(object, "")))];
}
