/** Machines that answer by the name of the step, for faults that are slow to cause. */
import { afterEach, beforeEach } from "mocha";
import type { ClusterNode } from "../../plugin/cluster/cluster.js";
import type { KubeNode } from "../../plugin/kubernetes/nodes.js";
import type { Role } from "../../plugin/cluster/record.js";
import { KubewrightError } from "../../plugin/errors.js";
import type { Host, Result } from "../../plugin/ssh/host.js";
import type { Script } from "../../plugin/ssh/shell.js";
import { Deployment } from "../plugin/deployment.js";

export type Answer = string | object[] | Partial<Result> | undefined;
export type Rule = (machine: string, script: string) => Answer;

const API = "10.152.183.1";
const realNow = Date.now;
let [skipped, secondsPerAnswer] = [0, 0];

/** Moves the clock on at each answer, so that waits of minutes end after a few looks. Call it in a `describe`. */
export function useFastClock(seconds = 10): void {
  beforeEach(() => {
    secondsPerAnswer = seconds;
    Date.now = () => realNow() + skipped;
  });
  afterEach(() => void (Date.now = realNow));
}

/** What the probe prints on a node whose network works: every address that the script names answers. */
export function workingNetwork(script: string): string {
  const reached = [API, ...[...script.matchAll(/^reach '(\S+)'/gm)].map(([, address]) => address)];
  const named = script.includes("unshare --mount") ? `resolver 10.152.183.10\nresolved ${API}\n` : "";
  return `api ${API}\n${named}${reached.map((address) => `reached ${address}\n`).join("")}`;
}

export class ScriptedCluster {
  readonly deployment: Deployment;
  readonly nodes: KubeNode[];
  readonly steps: { machine: string; step: string; script: string }[] = [];
  readonly logged: string[] = [];
  readonly secrets: Record<string, string> = { bootstrap_token: "abcdef.0123456789abcdef" };
  /** Machines that SSH does not reach. */
  readonly silent = new Set<string>();
  dnsOn = ["m1"];
  /** By step. A rule that returns nothing leaves the answer to the healthy cluster. */
  rules: Record<string, Rule> = {};

  constructor(counts: Record<Role, number>, inputs = {}) {
    this.deployment = new Deployment(counts, { network: "weave", ...inputs });
    const { record } = this.deployment;
    Object.assign(record, { id: String(Math.random()), initialised: true, networkApplied: true });
    record.endpoint = { host: "192.0.2.1", port: 6443 };
    record.lock = { execution: "first", renewedAt: Number.MAX_SAFE_INTEGER, revisions: [] };
    record.tokenChecked = { execution: "first", at: Number.MAX_SAFE_INTEGER };
    this.nodes = Object.values(record.machines).map(({ name }) => ({
      metadata: { name, resourceVersion: "1" },
      spec: {},
      status: {
        allocatable: { pods: "110" },
        conditions: [{ type: "Ready", status: "True" }],
        nodeInfo: { kubeletVersion: "v1.34.3" },
      },
    }));
  }

  kubeNode(name: string): KubeNode {
    return this.nodes.find(({ metadata }) => metadata.name === name)!;
  }

  /** The machines on which that step ran, in order. */
  ran(step: string | RegExp): string[] {
    return this.steps.filter((each) => each.step.match(step)).map(({ machine }) => machine);
  }

  node(instance: string, context: object = {}): ClusterNode {
    const { cluster, hostId } = this.deployment.node(instance);
    const log = (text: string): void => void this.logged.push(text);
    Object.assign(cluster.ctx, {
      workflow: "heal",
      parameters: {},
      logger: { debug: () => undefined, info: log, warn: log, error: log },
      secrets: { get: (key: string) => Promise.resolve(this.secrets[key]) },
      ...context,
    });
    for (const pool of cluster.pools) for (const host of pool.hosts) host.state = "started";
    cluster.host = (address) => {
      const { name } = Object.values(cluster.record.machines).find((member) => member.address === address)!;
      return { ...this.#host(name), address, logger: cluster.ctx.logger, signal: cluster.ctx.signal } as Host;
    };
    return cluster.node(hostId)!;
  }

  #host(machine: string): Partial<Host> {
    const attempt = async (step: string, { text: script }: Script): Promise<Result> => {
      await Promise.resolve();
      if (this.silent.has(machine)) throw new KubewrightError({ code: "ssh-unreachable", message: "no route" });
      skipped += secondsPerAnswer * 1000;
      this.steps.push({ machine, step, script });
      const answer = this.rules[step]?.(machine, script) ?? this.#healthy(step, machine, script);
      if (Array.isArray(answer)) return { code: 0, stdout: JSON.stringify({ items: answer }), stderr: "" };
      return { code: 0, stdout: "", stderr: "", ...(typeof answer === "string" ? { stdout: answer } : answer) };
    };
    const run = async (step: string, script: Script): Promise<string> => {
      const { code, stdout, stderr } = await attempt(step, script);
      if (code !== 0) throw new KubewrightError({ code: "command-failed", step, message: stderr });
      return stdout;
    };
    const probe = () => Promise.resolve(this.silent.has(machine) ? "no route" : undefined);
    return { attempt, run, runDetached: attempt, probe };
  }

  #healthy(step: string, machine: string, script: string): Answer {
    const endpoints = this.dnsOn.map((nodeName, index) => ({ addresses: [`10.32.0.${index + 2}`], nodeName }));
    const answers: Record<string, Answer> = {
      "list the nodes": this.nodes,
      "read its Node": JSON.stringify(this.kubeNode(machine)),
      "find cluster DNS": script.includes("endpointslices") ? [{ endpoints }] : [],
      "look at the pods": [],
      "list the network policies": [],
      "read the controllers' leases": '0\n\n{"items":[]}',
      "read the kubelet's lease": String(skipped),
      "start a probe pod": "running 0a1b 4321",
      "ask from the probe pod": workingNetwork(script),
      "listen in the probe pod": `address 10.32.9.${machine.slice(1)}`,
      "look at its health": "prepared\nmember\nhas-pods\napi-ready\n",
      "look at its membership": "member\n",
    };
    return answers[step] ?? (step.startsWith("list the pods of") ? [] : "");
  }
}
