/** The copy of the record and the inputs that is kept in the cluster, so that no operator's state is the only one. */
import { gunzipSync, gzipSync } from "node:zlib";
import * as z from "zod";
import type { Cluster } from "../cluster/cluster.js";
import { type ClusterRecord, type Member, RECORDED, recordIn } from "../cluster/record.js";
import { KubewrightError } from "../errors.js";
import { onMaster } from "../kubernetes/kubectl.js";
import { type KubeObject, serverSide } from "../kubernetes/objects.js";

export const STATE_SECRET = "kubewright-state";
const FORMAT = 1;
const MAX_BYTES = 64 * 1024 * 1024;

export interface SavedState {
  /** The Lease's revision when it was saved. If the Lease has another, a later workflow ended without saving. */
  revision?: string;
  record: ClusterRecord;
  inputs?: string;
}

/** These are laid over the operator's settings, so any other key, such as `ssh`, is left out. */
const frozen = z.object(Object.fromEntries(RECORDED.map((key) => [key, z.string().optional()])));

const schema = z.object({
  format: z.number(),
  revision: z.string().optional(),
  record: z.looseObject({
    format: z.number(),
    id: z.string(),
    machines: z.record(z.string(), z.looseObject({})),
    frozen: frozen.optional(),
  }),
  inputs: z.string().optional(),
});

export function stateObject(record: ClusterRecord, inputs?: string): KubeObject {
  // The rest describes one operator's executions and secrets, and means nothing to another.
  const shared = { ...record, turns: {}, lock: { revisions: [] }, issued: undefined, tokenChecked: undefined };
  const text = JSON.stringify({ format: FORMAT, revision: record.lock.seen, record: shared, inputs });
  const metadata = { name: STATE_SECRET, namespace: "kube-system" };
  return { apiVersion: "v1", kind: "Secret", metadata, data: { "state.json.gz": gzipSync(text).toString("base64") } };
}

export async function saveState(cluster: Cluster, inputs?: string): Promise<void> {
  const script = serverSide([stateObject(cluster.record, inputs)]);
  await onMaster(cluster, "save the state in the cluster", script, { patienceSeconds: 0, timeoutSeconds: 15 });
}

function decode(secret: KubeObject | undefined): unknown {
  try {
    const data = Buffer.from((secret?.data as Record<string, string>)["state.json.gz"] ?? "", "base64");
    return JSON.parse(gunzipSync(data, { maxOutputLength: MAX_BYTES }).toString());
  } catch {
    return undefined;
  }
}

/** A Secret that is missing or damaged counts as none: the machines and the API tell what matters most. */
export function parseSavedState(secret: KubeObject | undefined): SavedState | undefined {
  const decoded = decode(secret);
  const { format = FORMAT } = (decoded ?? {}) as { format?: number };
  if (format > FORMAT) {
    throw new KubewrightError({
      code: "record-too-new",
      message: `The Secret ${STATE_SECRET} has format ${format}, and this kubewright reads format ${FORMAT}.`,
      advice: "Upgrade kubewright.",
    });
  }
  const { data } = schema.safeParse(decoded);
  return data && { revision: data.revision, record: recordIn(data), inputs: data.inputs };
}

/** What neither a machine nor its Node shows: why it is out of service, and what is to be done when it returns. */
export function withSavedFacts(member: Member, saved: Member[]): Member {
  const same = saved.find(({ name, machineId }) => name === member.name && machineId === member.machineId);
  if (!same) return member;
  const { maintenance, unfinished, wasReady, rejoining } = same;
  const facts = Object.entries({ maintenance, unfinished, wasReady, rejoining }).filter(
    ([, fact]) => fact !== undefined,
  );
  return { ...Object.fromEntries(facts), ...member };
}
