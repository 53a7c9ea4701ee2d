/** The probe pods of one run, at most one on each machine. */
import { randomBytes } from "node:crypto";
import type { Cluster, Place } from "../cluster/cluster.js";
import { attemptOnMaster, hasControl, unlessApiDown } from "../cluster/control.js";
import type { KubeNode } from "../cluster/nodes.js";
import { Sharing } from "../cluster/sharing.js";
import { isKubewrightError } from "../errors.js";
import { Answers } from "../host/answers.js";
import type { Script } from "../ssh/shell.js";
import { sh } from "../ssh/shell.js";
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
  readonly #used = new Map<string, Place>();
  readonly #running = new Map<string, RunningPod>();
  readonly #starting = new Sharing<Finding>();
  readonly #serving = new Sharing<Target | undefined>();

  constructor(private readonly cluster: Cluster) {}

  /** Starts the machine's pod unless it runs, and waits some seconds for it. */
  start(place: Place, node: KubeNode): Promise<Finding> {
    const { address } = place.member;
    return this.#starting.ask(address, async () => {
      if (this.#running.has(address)) return { result: "passed", detail: "A pod started." };
      const maxPods = Number(node.status.allocatable?.pods ?? 0);
      const script = startProbe(this.#name, this.#run, { name: node.metadata.name, maxPods });
      const answers = await this.#send(place, "start a probe pod", script);
      this.#used.set(address, place);
      const [container, pid] = answers.text("running").split(" ");
      if (container && pid) this.#running.set(address, { container, pid });
      return judgeStart(answers);
    });
  }

  /** Nothing, if the pod has ended meanwhile. */
  ask(place: Place, questions: Questions): Promise<Answers | undefined> {
    return this.#inPod(place, "ask from the probe pod", (pod) => askFromPod(this.#name, pod, questions));
  }

  /** Where the machine's pod takes connections. Nothing, if no pod runs there. */
  serve(place: Place, node: KubeNode): Promise<Target | undefined> {
    return this.#serving.ask(place.member.address, async () => {
      await this.start(place, node);
      const answers = await this.#inPod(place, "listen in the probe pod", (pod) => serveFromPod(this.#name, pod));
      return answers?.has("address") ? { address: answers.text("address"), port: SERVER_PORT } : undefined;
    });
  }

  /** A pod that cannot be removed now removes itself. The kubelets would take some seconds to delete the mirror pods. */
  async remove(): Promise<void> {
    const { cluster } = this;
    if (this.#used.size === 0 || cluster.ctx.signal.aborted) return;
    await Promise.all(
      [...this.#used.values()].map(({ host }) =>
        host.attempt("remove the probe pod", removeProbe(this.#name)).catch((error: unknown) => {
          if (!isKubewrightError(error)) throw error;
        }),
      ),
    );
    if (!(await hasControl(cluster))) return;
    const path = `/api/v1/namespaces/kube-system/pods?labelSelector=${RUN_LABEL}=${this.#run}&gracePeriodSeconds=0`;
    const script = sh`kubectl delete --request-timeout 20s --raw ${path} >/dev/null`;
    await unlessApiDown(attemptOnMaster(cluster, "delete the probes' mirror pods", script, { patienceSeconds: 0 }));
  }

  async #inPod(place: Place, step: string, script: (pod: RunningPod) => Script): Promise<Answers | undefined> {
    const pod = this.#running.get(place.member.address);
    const answers = pod && (await this.#send(place, step, script(pod)));
    if (!answers?.has("gone")) return answers;
    this.#running.delete(place.member.address);
    return undefined;
  }

  async #send({ host }: Place, step: string, script: Script): Promise<Answers> {
    return new Answers(await host.run(step, script, { timeoutSeconds: 90 }));
  }
}
