import type { ClusterNode } from "../../plugin/cluster/cluster.js";
import type { Pod } from "../../plugin/kubernetes/pods.js";
import type { Role } from "../../plugin/cluster/record.js";
import type { Host, Result } from "../../plugin/ssh/host.js";
import type { Script } from "../../plugin/ssh/shell.js";
import { Deployment, nodeWith } from "../plugin/deployment.js";

export function podWith(
  name: string,
  { owner = "ReplicaSet", node = "w1", emptyDir = false, phase = "Running" } = {},
): Pod {
  return {
    metadata: { name, namespace: "shop", ownerReferences: owner ? [{ kind: owner, controller: true }] : [] },
    spec: { nodeName: node, volumes: [{ name: "data", ...(emptyDir && { emptyDir: {} }) }] },
    status: { phase },
  };
}

const REFUSED = { code: 1, stderr: "The connection to the server 192.0.2.1:6443 was refused" };

/** A cluster whose machines answer by the name of the step. It lists the Nodes and the pods unless told otherwise. */
export class ScriptedCluster {
  readonly deployment: Deployment;
  /** Each as `ADDRESS STEP`, with its script. */
  readonly calls: { step: string; script: string }[] = [];
  readonly warnings: string[] = [];
  readonly silent = new Set<string>();
  readonly notReady = new Set<string>();
  readonly secrets = new Map<string, string>();
  pods: Pod[] = [];
  apiDown = false;
  private readonly answers: [RegExp, () => Partial<Result>][] = [];

  constructor(counts: Record<Role, number>, inputs = {}) {
    this.deployment = new Deployment(counts, inputs);
    Object.assign(this.deployment.record, { id: "c-ours", initialised: true });
  }

  answer(step: RegExp, result: Partial<Result> | (() => Partial<Result>)): void {
    this.answers.unshift([step, typeof result === "function" ? result : () => result]);
  }

  steps(pattern: RegExp): string[] {
    return this.calls.map(({ step }) => step).filter((step) => pattern.test(step));
  }

  node(instance: string, workflow: string, inputs = {}): ClusterNode {
    const { cluster, hostId } = this.deployment.node(instance);
    const quiet = (): void => undefined;
    const logger = { debug: quiet, info: quiet, error: quiet, warn: (text: string) => void this.warnings.push(text) };
    const secrets = {
      get: async (key: string) => this.secrets.get(key),
      delete: async (key: string) => void this.secrets.delete(key),
    };
    Object.assign(cluster.ctx, { deploymentId: "prod", workflow, inputs, parameters: {}, logger, secrets });
    cluster.host = (address) => {
      const attempt = async (step: string, script: Script) => this.attempt(address, step, script);
      const run = async (step: string, script: Script) => (await attempt(step, script)).stdout;
      const probe = async () => (this.silent.has(address) ? "no route to host" : undefined);
      return { address, logger, attempt, run, runDetached: attempt, probe } as Host;
    };
    return cluster.node(hostId)!;
  }

  private attempt(address: string, name: string, { text: script }: Script): Result {
    const step = `${address} ${name}`;
    this.calls.push({ step, script });
    const given = this.answers.find(([pattern]) => pattern.test(step))?.[1]();
    return { code: 0, stdout: "", stderr: "", ...(given ?? this.usualAnswer(address, name, script)) };
  }

  private usualAnswer(address: string, step: string, script: string): Partial<Result> {
    if (this.apiDown && script.includes("kubectl")) return REFUSED;
    const members = Object.values(this.deployment.record.machines);
    const nodes = members.map(({ name }) =>
      nodeWith({ metadata: { name }, ready: this.notReady.has(name) ? "Unknown" : "True" }),
    );
    if (step === "list the nodes") return { stdout: JSON.stringify({ items: nodes }) };
    if (step === "read its Node")
      return { stdout: JSON.stringify(nodes[members.findIndex((m) => m.address === address)]) };
    if (step === "list the volumes") return { stdout: JSON.stringify({ items: [] }) };
    if (/^list (the|its) pods/.test(step)) return { stdout: JSON.stringify({ items: this.pods }) };
    return step === "look at its membership" ? { stdout: "member\n" } : {};
  }
}
