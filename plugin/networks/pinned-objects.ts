/** Adapts a maker's manifest to the cluster. A change whose target the manifest lacks is an error. */
import { type Download, sha256Of } from "../bundle/pinned.js";
import type { Cluster } from "../cluster/cluster.js";
import type { KubewrightError } from "../errors.js";
import { parseJson } from "../json.js";
import { readPinnedManifest } from "../kubernetes/applied/source.js";
import { badManifest, type KubeObject } from "../kubernetes/objects.js";
import { isMapping, valueAt } from "../settings/kubeadm-documents.js";

export interface PodContainer {
  name: string;
  image: string;
  command?: string[];
  args?: string[];
  env?: { name: string; value?: string; valueFrom?: object }[];
  [field: string]: unknown;
}

export interface PodTemplate {
  metadata: { labels?: Record<string, string>; annotations?: Record<string, string> };
  spec: { containers: PodContainer[]; initContainers?: PodContainer[]; [field: string]: unknown };
}

export function cannotAdapt({ url }: Download, what: string): KubewrightError {
  return badManifest(
    url,
    `it has no ${what}, which kubewright must adapt.`,
    "This release of kubewright does not fit the file that it pins. Please report that.",
  );
}

/** The last part of an image's name, without its tag. */
const programOf = (image: string): string => image.slice(image.lastIndexOf("/") + 1).replace(/[:@].*/, "");

/** The image under another prefix, such as "registry.example.org/mirror", if one is given. */
export const imageFrom = (registry: string | undefined, image: string): string =>
  registry ? `${registry}/${image.slice(image.lastIndexOf("/") + 1)}` : image;

const templateOf = (object: KubeObject): PodTemplate | undefined =>
  valueAt(object, "spec.template") as PodTemplate | undefined;

const allContainers = (template?: PodTemplate): PodContainer[] => [
  ...(template?.spec.initContainers ?? []),
  ...(template?.spec.containers ?? []),
];

export class PinnedObjects {
  constructor(
    private readonly source: Download,
    public objects: KubeObject[],
  ) {}

  static async read(cluster: Cluster, source: Download): Promise<PinnedObjects> {
    return new PinnedObjects(source, await readPinnedManifest(cluster, source));
  }

  /** Gives the value, unless the manifest lacks it. */
  need<T>(value: T | undefined, what: string): T {
    if (value === undefined) throw cannotAdapt(this.source, what);
    return value;
  }

  find(kind: string, name: string): KubeObject {
    const found = this.objects.find((object) => object.kind === kind && object.metadata.name === name);
    return this.need(found, `${kind} ${name}`);
  }

  pod(kind: string, name: string): PodTemplate {
    return this.need(templateOf(this.find(kind, name)), `pod template in the ${kind} ${name}`);
  }

  container(pod: PodTemplate, name: string): PodContainer {
    const found = allContainers(pod).find((container) => container.name === name);
    return this.need(found, `container ${name}`);
  }

  /** Changes a key of a ConfigMap, and returns its new text. */
  editConfig(name: string, key: string, edit: (text: string) => string): string {
    const data = (this.find("ConfigMap", name).data ?? {}) as Record<string, string>;
    return (data[key] = edit(this.need(data[key], `${key} in the ConfigMap ${name}`)));
  }

  /** For a key that holds a JSON object, which must have each of the `fields`. */
  editJsonConfig(
    name: string,
    key: string,
    fields: string[],
    edit: (config: Record<string, unknown>) => object,
  ): string {
    return this.editConfig(name, key, (text) => {
      const parsed = parseJson(text);
      const config = this.need(isMapping(parsed) ? parsed : undefined, `JSON object in ${key}`);
      for (const field of fields) this.need(valueAt(config, field), `${field} in ${key}`);
      return `${JSON.stringify(edit(config), null, 2)}\n`;
    });
  }

  /** For variables that the container has. */
  changeVariables(container: PodContainer, values: Record<string, string>): void {
    for (const name of Object.keys(values)) {
      const found = container.env?.find((variable) => variable.name === name);
      this.need(found, `variable ${name} in the container ${container.name}`);
    }
    setVariables(container, values);
  }

  /**
   * Gives each container the one of these images that has its program's name. So the manifest runs exactly the images
   * that machines pull ahead and that bundles hold.
   */
  useImages(images: string[]): void {
    const containers = this.objects.flatMap((object) => allContainers(templateOf(object)));
    for (const image of images) {
      const user = containers.find((container) => programOf(container.image) === programOf(image));
      this.need(user, `container with the image ${programOf(image)}`);
    }
    for (const container of containers) {
      const image = images.find((each) => programOf(each) === programOf(container.image));
      container.image = this.need(image, `known image in the container ${container.name}`);
    }
  }

  /** Moves all that is in a namespace of the manifest's own, and drops that. */
  moveNamespace(from: string, to: string): void {
    const namespace = this.find("Namespace", from);
    this.objects = this.objects.filter((object) => object !== namespace);
    const subjects = this.objects.flatMap((object) => (object.subjects ?? []) as { namespace?: string }[]);
    for (const each of [...this.objects.map(({ metadata }) => metadata), ...subjects]) {
      if (each.namespace === from) each.namespace = to;
    }
  }
}

/** Adds or replaces variables. One that is undefined is left as it is. */
export function setVariables(container: PodContainer, values: Record<string, string | undefined>): void {
  const env = (container.env ??= []);
  for (const [name, value] of Object.entries(values)) {
    if (value === undefined) continue;
    const index = env.findIndex((variable) => variable.name === name);
    env[index < 0 ? env.length : index] = { name, value };
  }
}

/** Pods read their ConfigMap only when they start, so a change of it must change their template too. */
export function restartWith(pod: PodTemplate, configuration: string): void {
  const digest = sha256Of(configuration).slice(0, 16);
  pod.metadata.annotations = { ...pod.metadata.annotations, "kubewright.io/configuration": digest };
}
