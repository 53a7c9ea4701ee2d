/** What a restore finds on the machines, before it changes any. */
import type { Cluster } from "../cluster/cluster.js";
import { listMembers, localEtcdctl, parseMembers } from "../cluster/etcd.js";
import { isKubewrightError } from "../errors.js";
import { Answers } from "../host/answers.js";
import { type Marker, parseMarker, printMarker } from "../host/marker.js";
import { JOINED, type Membership, membershipIn, printMembership } from "../kubeadm/membership.js";
import { awaitRunningStep } from "../ssh/host.js";
import { sh } from "../ssh/shell.js";
import { findData } from "./etcd-data.js";
import { printVersion } from "./master-files.js";

export interface Sighting {
  marker?: Marker;
  membership: Membership;
  /** By its own clock, in seconds. */
  joinedAt: number;
  /** Of its API server, or else of its kubelet. */
  version: string;
  hasData: boolean;
  hasQuorum: boolean;
}

/** By address. A machine that is gone has no entry. */
export type Sightings = Map<string, Sighting>;

const look = sh`${awaitRunningStep}
${printMarker}
${printMembership}
stat -c 'joined %Y' ${JOINED} 2>/dev/null || true
${printVersion} 2>/dev/null || true
kubelet --version 2>/dev/null | sed -n 's/^Kubernetes v\([0-9.]*[0-9]\).*/version \1/p'
${findData}
if [ -s "$data/member/snap/db" ] && [ -n "$image" ]; then echo data yes; fi
${localEtcdctl}; { ${listMembers}; } || true`;

/** A machine that answers but refuses us is not gone: it may be running the old cluster, so that is an error. */
export async function sight(cluster: Cluster, addresses: string[]): Promise<Sightings> {
  const found = await Promise.all(
    addresses.map(async (address): Promise<[string, Sighting][]> => {
      try {
        const ask = (): Promise<string> => cluster.host(address).run("look at the machine", look);
        // One lost packet must not cost a machine its place.
        const output = await ask().catch((error: unknown) => {
          if (isKubewrightError(error, "ssh-unreachable")) return ask();
          throw error;
        });
        const answers = new Answers(output);
        const sighting = {
          marker: parseMarker(answers.text("marker")),
          membership: membershipIn(output),
          joinedAt: answers.number("joined"),
          version: answers.text("version"),
          hasData: answers.has("data"),
          hasQuorum: parseMembers(output).some((member) => member.healthy),
        };
        return [[address, sighting]];
      } catch (error) {
        if (!isKubewrightError(error, "ssh-unreachable")) throw error;
        cluster.ctx.logger.warn(`${address} counts as gone: ${error.problem.message}`);
        return [];
      }
    }),
  );
  return new Map(found.flat());
}
