import type { Cluster } from "../../plugin/cluster/cluster.js";
import type { KubeObject } from "../../plugin/kubernetes/objects.js";
import type { Context, InstanceInfo } from "../../plugin/context.js";
import type { Host } from "../../plugin/ssh/host.js";
import type { Script } from "../../plugin/ssh/shell.js";
import { Deployment } from "../plugin/deployment.js";

export const object = (kind: string, name: string, namespace?: string, rest: object = {}): KubeObject => ({
  apiVersion: "v1",
  kind,
  metadata: { name, ...(namespace && { namespace }) },
  ...rest,
});

export const inState = (state: string): InstanceInfo => ({ id: "shop_1", nodeId: "shop", state, hostId: null });

const CLUSTER_WIDE = /^(Namespace|Cluster|IngressClass|Validating|CustomResource)/;
const pathOf = (kind: string, name: string, namespace = "default"): string =>
  CLUSTER_WIDE.test(kind) ? `${kind} ${name}` : `${kind} ${namespace}/${name}`;
const pathTo = ({ kind, metadata }: KubeObject): string => pathOf(kind, metadata.name, metadata.namespace);

/** A stand-in for a master, which keeps objects in memory. It knows the kubectl commands of applied sets. */
export class Api {
  readonly objects = new Map<string, KubeObject>();
  readonly warnings: string[] = [];
  /** Commands that match fail. */
  broken?: RegExp;
  private readonly deployment: Deployment;

  constructor(inputs = {}) {
    this.deployment = new Deployment({ master: 1, worker: 0 }, inputs);
  }

  /** As the embedded engine's update sees it, unless `context` says otherwise. */
  cluster(context: Partial<Context> = {}): Cluster {
    const { cluster } = this.deployment.node("m1");
    const logger = { warn: (message: string) => this.warnings.push(message) };
    Object.assign(cluster.ctx, { workflow: "update", instance: inState("started"), asksFirst: true, logger }, context);
    const attempt = async (_step: string, { text }: Script) => {
      if (this.broken?.test(text)) return { code: 1, stdout: "", stderr: "error: it broke" };
      return {
        code: 0,
        stdout: text
          .replaceAll("'\\''", "\\u0027")
          .split("\n")
          .map((line) => this.answer(line))
          .join(""),
        stderr: "",
      };
    };
    cluster.host = (address) => ({ address, attempt }) as Host;
    return cluster;
  }

  add(...objects: KubeObject[]): void {
    for (const each of objects) this.objects.set(pathTo(each), this.stored(each));
  }

  /** All but the inventories. */
  get names(): string[] {
    return [...this.objects.keys()].filter((path) => !path.startsWith("ConfigMap kube-system/kubewright-")).sort();
  }

  private stored(given: KubeObject): KubeObject {
    const namespace = CLUSTER_WIDE.test(given.kind) ? undefined : (given.metadata.namespace ?? "default");
    return { ...given, metadata: { ...given.metadata, namespace } };
  }

  private answer(line: string): string {
    const list = (items: unknown[]): string => `${JSON.stringify({ kind: "List", items: items.filter(Boolean) })}\n`;
    const { items = [] } = JSON.parse(/printf %s '(.*?)' \|/.exec(line)?.[1] ?? "{}") as { items?: KubeObject[] };
    const namespace = /-n'? '([^']+)'/.exec(line)?.[1];
    const named = [...line.matchAll(/'([A-Z]\w+)[\w.]*\/([^']+)'/g)].map(([, kind = "", name = ""]) =>
      pathOf(kind, name, namespace),
    );
    if (line.includes("--dry-run")) return list(items.map((item) => this.stored(item)));
    if (line.includes("kubectl apply")) this.add(...items);
    if (line.includes("kubectl delete")) for (const path of named) this.objects.delete(path);
    if (line.includes("kubectl get"))
      return list([...items.map(pathTo), ...named].map((path) => this.objects.get(path)));
    if (line.includes("paste"))
      return list([...this.objects.values()].filter(({ metadata }) => metadata.namespace === namespace));
    if (line.includes("get secret,daemonset")) {
      return list(["Secret", "DaemonSet"].map((kind) => this.objects.get(`${kind} kube-system/weave-net`)));
    }
    const inventory = /delete configmap '([^']+)'/.exec(line)?.[1];
    if (inventory) this.objects.delete(`ConfigMap kube-system/${inventory}`);
    return line.includes("echo ---") ? "---\n" : "";
  }
}
