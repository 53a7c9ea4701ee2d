/**
 * A short-lived Job that uses a cluster service as a workload would. It owns the other objects of its probe and has a
 * deadline, so Kubernetes removes them all even if kubewright is killed.
 */
import { randomBytes } from "node:crypto";
import { pollFor } from "../async/wait.js";
import type { Cluster } from "../cluster/cluster.js";
import { unlessFails } from "../errors.js";
import { listItems, onMaster } from "../kubernetes/kubectl.js";
import { type KubeObject, serverSide } from "../kubernetes/objects.js";
import { describeFailingPods, isStuck, SYSTEM_PODS } from "../kubernetes/pod-troubles.js";
import type { Pod } from "../kubernetes/pods.js";
import { sh } from "../ssh/shell.js";
import { masterTolerations } from "./upstream.js";

export const BUSYBOX = "docker.io/library/busybox:1.37.0";

const LIFE_SECONDS = 900;
const namespace = "kube-system";

export interface ProbePod {
  command: string[];
  /** Further fields of its container. */
  container?: object;
  volumes?: object[];
}

export class ProbeJob {
  readonly #run = randomBytes(4).toString("hex");
  /** Of the Job, and of the object that it owns. */
  readonly name = `kubewright-verify-${this.#run}`;
  readonly labels = { "kubewright.io/verify": this.#run };

  constructor(private readonly cluster: Cluster) {}

  /** Creates the Job and its object, and removes both once `use` has ended. */
  async run<T>(pod: ProbePod, owned: { kind: string; spec: object }, use: () => Promise<T>): Promise<T> {
    const { cluster, name, labels } = this;
    try {
      const start = sh`${serverSide([this.#job(pod)])} >/dev/null
        kubectl -n ${namespace} get job ${name} -o 'jsonpath={.metadata.uid}'`;
      const uid = (await onMaster(cluster, "start a probe", start)).trim();
      const ownerReferences = [{ apiVersion: "batch/v1", kind: "Job", name, uid, blockOwnerDeletion: true }];
      const metadata = { name, namespace, labels, ownerReferences };
      await onMaster(
        cluster,
        `create the probe's ${owned.kind}`,
        serverSide([{ apiVersion: "v1", metadata, ...owned }]),
      );
      return await use();
    } finally {
      const remove = sh`kubectl -n ${namespace} delete job ${name} --ignore-not-found --cascade foreground --timeout 90s`;
      if (!cluster.ctx.signal.aborted) await unlessFails(onMaster(cluster, "remove the probe", remove));
    }
  }

  /** Nothing, if the pod does not get there in time, or cannot. */
  async awaitPod(seconds: number, isThere: (pod: Pod) => boolean): Promise<Pod | undefined> {
    const began = Date.now();
    const isLost = (pod: Pod): boolean => pod.status.phase === "Failed" || isStuck(pod, (Date.now() - began) / 1000);
    const pod = await pollFor(this.cluster.ctx.signal, seconds, async () =>
      (await this.#pods()).find((each) => isThere(each) || isLost(each)),
    );
    return pod && isThere(pod) ? pod : undefined;
  }

  /** The last warning that Kubernetes has given about the Job or its object. */
  async warning(): Promise<string | undefined> {
    const path = `/api/v1/namespaces/${namespace}/events?fieldSelector=involvedObject.name=${this.name},type=Warning`;
    return (await listItems<{ message: string }>(this.cluster, "read the probe's events", path)).at(-1)?.message;
  }

  /** What is wrong with the probe, and with the pods in the service's namespace. */
  async troubles(serviceNamespace: string): Promise<string[]> {
    const { cluster } = this;
    const [own, others, warning] = await Promise.all([
      this.#pods(),
      listItems<Pod>(cluster, "look at the pods", `/api/v1/namespaces/${serviceNamespace}/pods`),
      this.warning(),
    ]);
    // The pod is older than its claim, and the scheduler's remark on that stays while it waits for a volume.
    const isOutdated = ({ status }: Pod): boolean =>
      (status.conditions ?? []).some(
        ({ message = "" }) => message.includes(this.name) && /not f(ou|i)nd/.test(message),
      );
    return [
      ...(warning ? [warning] : []),
      ...(others.length === 0 ? [`The namespace ${serviceNamespace} has no pod.`] : []),
      ...(await describeFailingPods(cluster, [...others, ...own.filter((pod) => !isOutdated(pod))])),
    ];
  }

  #pods(): Promise<Pod[]> {
    return listItems<Pod>(this.cluster, "look at the probe", `${SYSTEM_PODS}?labelSelector=job-name=${this.name}`);
  }

  #job({ command, container, volumes }: ProbePod): KubeObject {
    const { name, labels } = this;
    const securityContext = { allowPrivilegeEscalation: false, capabilities: { drop: ["ALL"] } };
    const spec = {
      restartPolicy: "Never",
      terminationGracePeriodSeconds: 1,
      automountServiceAccountToken: false,
      tolerations: masterTolerations(this.cluster),
      securityContext: { runAsNonRoot: true, runAsUser: 65534, seccompProfile: { type: "RuntimeDefault" } },
      containers: [{ name: "probe", image: BUSYBOX, command, securityContext, ...container }],
      volumes,
    };
    return {
      apiVersion: "batch/v1",
      kind: "Job",
      metadata: { name, namespace, labels },
      spec: {
        backoffLimit: 0,
        activeDeadlineSeconds: LIFE_SECONDS,
        ttlSecondsAfterFinished: 120,
        template: { metadata: { labels }, spec },
      },
    };
  }
}
