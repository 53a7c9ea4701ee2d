import { Cluster } from "../../plugin/cluster/cluster.js";
import { type ClusterRecord, emptyRecord, type Member, type Role } from "../../plugin/cluster/record.js";
import type { KubeNode } from "../../plugin/kubernetes/nodes.js";
import type { Context, Properties } from "../../plugin/context.js";
import type { Host } from "../../plugin/ssh/host.js";
import { parseNodeSettings } from "../../plugin/settings/node.js";
import { settingsWith } from "./settings.js";
import type { Pool } from "../../plugin/cluster/pools.js";

export function memberNamed(name: string, role: Role, n = 1): Member {
  const address = `192.0.2.${n}`;
  return { name, role, pool: `${role}s`, address, nodeAddress: address, gpus: 0, joined: true } as Member;
}

export function nodeWith({
  metadata = {},
  spec = {},
  ready = "True",
}: { metadata?: object; spec?: KubeNode["spec"]; ready?: string } = {}): KubeNode {
  return {
    metadata: { name: "w1", resourceVersion: "7", ...metadata },
    spec,
    status: {
      conditions: [{ type: "Ready", status: ready, message: "no network" }],
      nodeInfo: { kubeletVersion: "v1.34.3" },
    },
  };
}

/** A cluster's record in memory, with the instances m1, m2, ... and w1, w2, ... No machine is behind them. */
export class Deployment {
  private readonly properties: Properties;
  private readonly pools: Pool[];

  constructor(
    counts: Record<Role, number>,
    private readonly inputs = {},
    nodeProperties = {},
  ) {
    const record = emptyRecord();
    this.properties = { record };
    this.pools = (["master", "worker"] as const).map((role) => {
      const hosts = Array.from({ length: counts[role] }, (_, index) => {
        const instance = `${role[0]}${index + 1}`;
        record.machines[`host_${instance}`] = memberNamed(instance, role, Object.keys(record.machines).length + 1);
        return { id: `host_${instance}`, instance };
      });
      const settings = parseNodeSettings({ labels: {}, taints: [], ...nodeProperties }, { name: `${role}s` });
      return { name: `${role}s`, role, machines: [], hosts, settings };
    });
  }

  get record(): ClusterRecord {
    return this.properties.record as ClusterRecord;
  }

  /** What one attempt at an operation of that instance sees. */
  node(instance: string, { executionId = "first", retryNumber = 0 } = {}) {
    const ctx = {
      executionId,
      retryNumber,
      inputs: {},
      signal: new AbortController().signal,
      instance: { id: instance },
      readTarget: () => Promise.resolve(structuredClone(this.properties)),
      updateTarget: (_id: string, change: (properties: Properties) => unknown) =>
        Promise.resolve(change(this.properties)),
    } as unknown as Context;
    const cluster = new Cluster(ctx, "cluster", settingsWith(this.inputs), this.pools, structuredClone(this.record));
    cluster.host = (address) => ({ address }) as Host;
    return cluster.node(`host_${instance}`)!;
  }
}

/** Work that has begun once `begun` resolves, and lasts until `end` is called. */
export function heldWork() {
  let begin!: () => void;
  let end!: () => void;
  const begun = new Promise<void>((resolve) => (begin = resolve));
  const ended = new Promise<void>((resolve) => (end = resolve));
  return { begun, end, work: () => (begin(), ended) };
}
