/**
 * Where the Lease is kept. Its place is the API, and the machine that writes it there keeps a copy in a file. While
 * no API server answers, the files alone are the lock, and whoever takes the Lease next reads the file too.
 */
import type { Host } from "../ssh/host.js";
import { sh } from "../ssh/shell.js";
import type { Cluster } from "../cluster/cluster.js";
import { attemptOnMaster, type ControlOptions, failureOf, onMaster, printJson } from "./kubectl.js";
import { EXECUTION, type Lease, LEASE_NAME, renewedAt } from "./lease.js";
import { membersOf, type Role } from "../cluster/record.js";

export const LEASE_FILE = "/var/lib/kubewright-lease.json";
export const LEASE_FILE_LOCK = "/run/kubewright-lease.lock";
/** It exists while a master's timer is at work. Its Lease counts in place of the copy, which it leaves as it is. */
export const RENEWAL_FOLDER = "/run/kubewright-certificates";
export const RENEWAL_LEASE_FILE = `${RENEWAL_FOLDER}/lease.json`;
/** Without a master that answers, this many workers keep the file. */
const WORKER_COPIES = 3;

export interface Reading {
  lease?: Lease;
  /** Whether the Lease comes from a file. A file can be older than what this state has already seen. */
  isCopy: boolean;
  /** By the machine's clock. */
  now: number;
  /** False if somebody else has written since the reading. */
  replace(next: Lease): Promise<boolean>;
}

export interface LeaseStore {
  read(): Promise<Reading>;
  release(execution: string): Promise<void>;
}

interface Copy extends Lease {
  /** True if it was written while no API server answered. */
  offline?: boolean;
}

const STEP = "lock the cluster";
const printCopy = sh`{ [ -e ${RENEWAL_LEASE_FILE} ] && cat ${RENEWAL_LEASE_FILE} || cat ${LEASE_FILE} || :; } 2>/dev/null`;
const printTimeAndCopy = sh`date +%s; printf '%s\n' "$(${printCopy})"`;
const writeCopy = (copy: Copy) => sh`${printJson(copy)} >${LEASE_FILE}.$$ && mv ${LEASE_FILE}.$$ ${LEASE_FILE}`;
const releaseCopy = (execution: string) =>
  sh`! grep -qsF ${JSON.stringify(execution)} ${LEASE_FILE} || sed -i 's/"holderIdentity":"[^"]*",//' ${LEASE_FILE}`;

function parseReading(output: string): { now: number; text: string; copy?: Copy; rest: string } {
  const [seconds, text = "", ...rest] = output.split("\n");
  // A power cut can leave the file cut short.
  const copy = text.endsWith("}") ? (JSON.parse(text) as Copy) : undefined;
  return { now: Number(seconds) * 1000, text, copy, rest: rest.join("\n").trim() };
}

export function leaseInApi(cluster: Cluster, options?: ControlOptions): LeaseStore {
  const kubectl = sh`kubectl -n kube-system --request-timeout 15s`;
  return {
    async read() {
      const script = sh`${printTimeAndCopy}; ${kubectl} get lease ${LEASE_NAME} --ignore-not-found -o json`;
      const { now, copy, rest } = parseReading(await onMaster(cluster, "read the cluster's lock", script, options));
      const stored = rest ? (JSON.parse(rest) as Lease) : undefined;
      const isCopy = copy?.offline === true && (!stored || renewedAt(copy) >= renewedAt(stored));
      async function replace(next: Lease): Promise<boolean> {
        const lease = { ...next, metadata: { ...next.metadata, resourceVersion: stored?.metadata.resourceVersion } };
        const write = sh`${printJson(lease)} | ${kubectl} ${stored ? "replace" : "create"} --validate=false -f - && ${writeCopy(next)}`;
        const outcome = await attemptOnMaster(cluster, STEP, write, options);
        if (outcome.code === 0 || /\((Conflict|AlreadyExists)\)/.test(outcome.stderr)) return outcome.code === 0;
        throw failureOf(STEP, outcome);
      }
      return { lease: isCopy ? copy : stored, isCopy, now, replace };
    },
    async release(execution) {
      const patch = [
        { op: "test", path: `/metadata/annotations/${EXECUTION.replace("/", "~1")}`, value: execution },
        { op: "remove", path: "/spec/holderIdentity" },
      ];
      const script = sh`${releaseCopy(execution)}; ${kubectl} patch lease ${LEASE_NAME} --type json -p ${JSON.stringify(patch)}`;
      await onMaster(cluster, "unlock the cluster", script, options);
    },
  };
}

/** The first of the machines decides a race, so every operator must list them in the same order. */
export function leaseOnMachines(first: Host, ...others: Host[]): LeaseStore {
  const all = [first, ...others];
  return {
    async read() {
      const outputs = await Promise.all(all.map((host) => host.run("read the cluster's lock", printTimeAndCopy)));
      const readings = outputs.map(parseReading);
      const [lease] = readings.flatMap(({ copy }) => copy ?? []).sort((a, b) => renewedAt(b) - renewedAt(a));
      async function replace(next: Lease): Promise<boolean> {
        const write = writeCopy({ ...next, offline: true });
        const swap = sh`exec 9>${LEASE_FILE_LOCK}; flock 9
          if [ "$(${printCopy})" = ${readings[0]!.text} ]; then ${write}; else echo changed; fi`;
        if ((await first.run(STEP, swap)).trim() === "changed") return false;
        await Promise.all(others.map((host) => host.run(STEP, write)));
        return true;
      }
      return { lease, isCopy: true, now: readings[0]!.now, replace };
    },
    async release(execution) {
      await Promise.all(all.map((host) => host.run("unlock the cluster", releaseCopy(execution))));
    },
  };
}

/** The machines that keep the files: the masters that answer, or else some workers. `sshFaults` says why others do not. */
export async function findLeaseKeepers(cluster: Cluster): Promise<{ hosts: Host[]; sshFaults: string[] }> {
  const sshFaults: string[] = [];
  async function answering(role: Role): Promise<Host[]> {
    const areFounders = role === "master" && !cluster.record.initialised;
    const keepers = membersOf(cluster.record, role).filter(({ joined }) => areFounders || joined);
    const addresses = keepers.map(({ address }) => address);
    const hosts = addresses.sort().map((address) => cluster.host(address));
    const found = await Promise.all(hosts.map((host) => host.probe()));
    sshFaults.push(...found.flatMap((sshFault, index) => (sshFault ? [`${addresses[index]}: ${sshFault}`] : [])));
    return hosts.filter((_, index) => !found[index]);
  }
  const masters = await answering("master");
  return { hosts: masters.length > 0 ? masters : (await answering("worker")).slice(0, WORKER_COPIES), sshFaults };
}
