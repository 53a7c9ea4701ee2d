/** The Cluster's record: all that operations tell each other. It is kept under the runtime property `record`. */
import type { Properties } from "../context.js";
import { KubewrightError } from "../errors.js";
import type { Identity } from "../host/checks/identity.js";
import type { KubeadmDocument } from "../settings/kubeadm-documents.js";
import { DEFAULTS, FROZEN, type Settings } from "../settings/cluster.js";
import { isDualStack } from "../settings/families.js";
import { fixedByKubeadmConfig } from "../settings/kubeadm-inputs.js";
import type { Taint } from "../settings/node.js";
import type { Endpoint } from "../settings/ranges.js";

export const RECORD_FORMAT = 1;

export type Role = "master" | "worker";

/** A machine that a Host instance has claimed. */
export interface Member extends Identity {
  pool: string;
  role: Role;
  joined?: boolean;
  /** The images to pull while its `kubeadm init` or `join` runs. */
  imagesDue?: string[];
  /** Why heal must leave it alone, such as "stopped". */
  maintenance?: string;
  /** The rolling workflow, such as upgrade, that has begun on it and has not finished. */
  unfinished?: string;
  /** Set while it is drained: its Node was Ready before the drain. */
  wasReady?: boolean;
  /** The heal execution in which a restart did not mend it. */
  restartFailed?: string;
  /** The labels and taints that were set on its Node by hand, kept while heal resets and rejoins it. */
  rejoining?: { labels: Record<string, string>; taints: Taint[] };
  /** Made by plain kubeadm: its containerd configuration is its owner's. */
  adopted?: boolean;
}

/** The endpoint is kept beside the frozen settings, because a new one takes effect only when an update has moved the nodes. */
export const RECORDED = [...FROZEN, "virtual_ip" as const, "control_plane_endpoint" as const];

export type Frozen = Pick<Settings, (typeof RECORDED)[number]>;

/** The settings that no update changes on this cluster. The endpoint of an adopted cluster is its owner's. */
export const unchangeable = ({ inherited }: ClusterRecord): (keyof Frozen)[] => (inherited ? RECORDED : FROZEN);

export interface Turn {
  execution: string;
  holders: string[];
  failed?: string;
}

/** What a restore has decided, and how far it has come. The lists hold Host instances. */
export interface RestorePlan {
  /** Names the folder of replaced data on each machine, and is the new etcd's cluster token. */
  id: string;
  execution: string;
  source: "archive" | "survivor";
  /** The master that gets the data. The others join it. */
  seed: string;
  seeded: boolean;
  revisionBump: number;
  /** Machines that have yet to be reset. */
  toClear: string[];
  /** Machines that are prepared and joined anew. */
  rebuild: string[];
  /** Their machine is gone, and there is no spare. */
  vacant: string[];
  pending: string[];
  /** Nodes of the restored data that no running machine stands behind. */
  staleNodes: string[];
}

export interface ClusterRecord {
  format: typeof RECORD_FORMAT;
  /** Written into the marker on each machine. */
  id: string;
  /** The folder of its archives in the bucket, where that is not `id`: a copy made from a backup has its own. */
  backupSeries?: string;
  /** By Host instance. */
  machines: Record<string, Member>;
  /** Machines that were given up while unreachable. They are no spares until `reclaim` has cleaned them. */
  replaced: Member[];
  /** Why the machines were refused at install, for `status`. */
  refusal?: string;
  /** The last upgrade that passed its checks, and the Host instances that it has to upgrade. */
  upgrading?: { execution: string; hosts: string[] };
  /** The last restore, and how far it has come. */
  restore?: RestorePlan;
  /** The Node names that may not register. */
  fenced?: string[];
  /** The machine that runs `kubeadm init`, noted before it does. */
  initOn?: string;
  /** Once this is true, no operation runs `kubeadm init` again. */
  initialised: boolean;
  frozen?: Frozen;
  /** What the cluster runs, and so what a later node gets. */
  version?: string;
  packageVersion?: string;
  endpoint?: Endpoint;
  /** It has or had several masters and no shared address, so each worker runs a balancer. */
  balanced?: boolean;
  /** The endpoint is not the one that the cluster was installed with. */
  endpointMoved?: boolean;
  caCertificate?: string;
  caHashes: string[];
  networkApplied?: boolean;
  /** An update has changed the network, and has not seen its pods start. */
  networkUnfinished?: true;
  /** Whether the API servers have kubewright's key file. The file on the masters says which keys are in use. */
  encrypted?: boolean;
  /** Whether the cluster has the CIS settings. */
  cis?: boolean;
  /** CoreDNS has one replica until the nodes are Ready, so that the second lands on another node. */
  dnsHeldBack?: boolean;
  /** Whether kube-proxy and CoreDNS were last on, so that an update removes only what it turns off. */
  addons?: { proxy: boolean; dns: boolean };
  masterLabels?: Record<string, string>;
  masterTaints?: Taint[];
  /** The configuration of an adopted cluster. It takes the place of our defaults. */
  inherited?: KubeadmDocument[];
  /** The ports that each pool's ingress controller listens on. */
  ingressPorts: Record<string, string[]>;
  /** By applied set, the pool in which that ingress controller has opened its ports. */
  ingressPools?: Record<string, string>;
  /** The ports that the cluster services listen on at every node. */
  servicePorts?: string[];
  /** The cluster services that were applied, and were not seen to start. */
  unfinishedServices?: string[];
  /** The applied sets that have an inventory in the cluster. */
  appliedSets?: string[];
  /** When the bootstrap token was last seen to be live. */
  tokenChecked?: { execution: string; at: number };
  /** The names of the secrets that hold issued kubeconfigs. */
  issued?: string[];
  /** Whether `frozen` is what the cluster really has. If not, a value in `kubeadm_config` may have overridden it. */
  frozenExact?: boolean;
  turns: Record<string, Turn>;
  lock: {
    /** The execution that holds it. */
    execution?: string;
    renewedAt?: number;
    /** It was taken on the masters before the cluster existed, and has yet to be taken in the API. */
    beforeInit?: boolean;
    /** This state's own executions that the Lease may name. */
    revisions: string[];
    /** The revision that adopt or restore found. */
    seen?: string;
    /** True from an adopt until this state first changes the cluster. */
    adopted?: boolean;
  };
}

export function emptyRecord(): ClusterRecord {
  return {
    format: RECORD_FORMAT,
    id: "",
    machines: {},
    replaced: [],
    initialised: false,
    caHashes: [],
    ingressPorts: {},
    turns: {},
    lock: { revisions: [] },
  };
}

export function recordIn(runtimeProperties: Properties): ClusterRecord {
  const record = runtimeProperties.record as { format: number; frozen?: Frozen } | undefined;
  if (!record) return emptyRecord();
  if (record.format === RECORD_FORMAT) {
    // A cluster that was installed before a frozen setting existed has that setting's default.
    if (record.frozen) record.frozen = { ...frozenOf(DEFAULTS), ...record.frozen };
    return record as ClusterRecord;
  }
  throw new KubewrightError({
    code: "record-too-new",
    message: `The cluster's record has format ${record.format}, and this kubewright reads format ${RECORD_FORMAT}.`,
    advice: "Upgrade kubewright.",
  });
}

export function membersOf(record: ClusterRecord, role?: Role): Member[] {
  return Object.values(record.machines).filter((member) => !role || member.role === role);
}

export function joinedMasters(record: ClusterRecord): Member[] {
  return membersOf(record, "master").filter((member) => member.joined);
}

export function frozenOf(settings: Frozen): Frozen {
  return Object.fromEntries(RECORDED.map((key) => [key, settings[key]])) as Frozen;
}

/** An older record has the inputs' ranges and endpoint, even where `kubeadm_config` gave the cluster others. */
export function frozenInForce(record: ClusterRecord, requested: Settings): Partial<Frozen> {
  return { ...record.frozen, ...(record.frozenExact || record.inherited ? {} : fixedByKubeadmConfig(requested)) };
}

/** An older record has one range even where `kubeadm_config` gave the cluster two. Its nodes are left as they were built. */
export function asBuilt(record: ClusterRecord, requested: Settings): Settings {
  const { singleStack } = requested.followed;
  const { frozen, frozenExact, inherited } = record;
  if (!singleStack || !frozen || frozenExact || inherited) return requested;
  return [frozen.pod_cidr, frozen.service_cidr].some(isDualStack) ? requested : { ...requested, ...singleStack };
}

/** A warning for each frozen setting whose input differs from the value in use. */
export function frozenWarnings(record: ClusterRecord, requested: Settings): string[] {
  if (!record.frozen) return [];
  const frozen = frozenInForce(record, requested);
  return unchangeable(record)
    .filter((key) => frozen[key] !== requested[key])
    .map(
      (key) =>
        `${key} cannot change on a running cluster: "${requested[key]}" is not applied, and "${frozen[key]}" stays in use.`,
    );
}
