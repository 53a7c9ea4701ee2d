/** The probe pods of one run, at most one on each machine. */
import { randomBytes } from "node:crypto";
import type { Cluster, ClusterNode } from "../cluster/cluster.js";
import { attemptOnMaster, hasControl, unlessApiDown } from "../kubernetes/kubectl.js";
import type { KubeNode } from "../kubernetes/nodes.js";
import { Sharing } from "../async/sharing.js";
import { unlessFails } from "../errors.js";
import { Answers } from "../host/system/answers.js";
import { type Family, familyOf } from "../settings/families.js";
import { type Script, sh } from "../ssh/shell.js";
import { type Finding, judgeStart } from "./findings.js";
import {
  askFromPod,
  PROBE_PREFIX,
  type Questions,
  removeProbe,
  RUN_LABEL,
  type RunningPod,
  SERVER_PORT,
  serveFromPod,
  startProbe,
  type Target,
} from "./probe-scripts.js";

export class Probes {
  readonly #run = randomBytes(4).toString("hex");
  readonly #name = `${PROBE_PREFIX}-${this.#run}`;
  /** All by address. */
  readonly #used = new Map<string, ClusterNode>();
  readonly #running = new Map<string, RunningPod>();
  readonly #starting = new Sharing<Finding>();
  readonly #serving = new Sharing<string[]>();

  constructor(private readonly cluster: Cluster) {}

  /** Starts the machine's pod unless it runs, and waits some seconds for it. */
  start(node: ClusterNode, kubeNode: KubeNode): Promise<Finding> {
    const { address } = node.member;
    return this.#starting.ask(address, async () => {
      if (this.#running.has(address)) return { result: "passed", detail: "A pod started." };
      const maxPods = Number(kubeNode.status.allocatable?.pods ?? 0);
      const script = startProbe(this.#name, this.#run, { name: kubeNode.metadata.name, maxPods });
      const answers = await this.#send(node, "start a probe pod", script);
      this.#used.set(address, node);
      const [container, pid] = answers.text("running").split(" ");
      if (container && pid) this.#running.set(address, { container, pid });
      return judgeStart(answers);
    });
  }

  /** Nothing, if the pod has ended meanwhile. */
  ask(node: ClusterNode, questions: Questions): Promise<Answers | undefined> {
    return this.#inPod(node, "ask from the probe pod", (pod) => askFromPod(this.#name, pod, questions));
  }

  /** Where the machine's pod takes connections. Nothing, if no pod runs there, or it has no address of that family. */
  async serve(node: ClusterNode, kubeNode: KubeNode, family?: Family): Promise<Target | undefined> {
    const addresses = await this.#serving.ask(node.member.address, async () => {
      await this.start(node, kubeNode);
      const answers = await this.#inPod(node, "listen in the probe pod", (pod) => serveFromPod(this.#name, pod));
      return answers?.all("address") ?? [];
    });
    const address = addresses.find((each) => !family || familyOf(each) === family);
    return address ? { address, port: SERVER_PORT } : undefined;
  }

  /** A pod that cannot be removed now removes itself. The kubelets would take some seconds to delete the mirror pods. */
  async remove(): Promise<void> {
    const { cluster } = this;
    if (this.#used.size === 0 || cluster.ctx.signal.aborted) return;
    const used = [...this.#used.values()];
    await Promise.all(
      used.map(({ host }) => unlessFails(host.attempt("remove the probe pod", removeProbe(this.#name)))),
    );
    if (!(await hasControl(cluster))) return;
    const path = `/api/v1/namespaces/kube-system/pods?labelSelector=${RUN_LABEL}=${this.#run}&gracePeriodSeconds=0`;
    const script = sh`kubectl delete --request-timeout 20s --raw ${path} >/dev/null`;
    await unlessApiDown(attemptOnMaster(cluster, "delete the probes' mirror pods", script, { patienceSeconds: 0 }));
  }

  async #inPod(node: ClusterNode, step: string, script: (pod: RunningPod) => Script): Promise<Answers | undefined> {
    const pod = this.#running.get(node.member.address);
    const answers = pod && (await this.#send(node, step, script(pod)));
    if (!answers?.has("gone")) return answers;
    this.#running.delete(node.member.address);
    return undefined;
  }

  async #send({ host }: ClusterNode, step: string, script: Script): Promise<Answers> {
    return new Answers(await host.run(step, script, { timeoutSeconds: 90 }));
  }
}
