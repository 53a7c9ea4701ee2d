/** Moves a running cluster to the virtual IP or load balancer that the inputs ask for, or away from one. */
import { allFinished } from "../async/wait.js";
import type { Cluster, ClusterNode } from "../cluster/cluster.js";
import { type ClusterRecord, frozenOf, joinedMasters } from "../cluster/record.js";
import { endpointKindOf, isBalanced, stableEndpoint } from "../endpoints/endpoints.js";
import { KubewrightError } from "../errors.js";
import { checkCanProvide } from "../host/readiness.js";
import { provideNeeds } from "../host/software.js";
import {
  endpointCanDrift,
  endpointDrift,
  prepareWorkers,
  readyMaster,
  syncEndpoint,
  strandedNodes,
} from "../kubeadm/cluster-endpoint.js";
import { addonsWanted } from "../kubeadm/config.js";
import { hostSpec } from "../kubeadm/host-spec.js";
import { awaitApiAt, installEndpoint, pointAtEndpoint, urlOf, usesEndpoint } from "../kubeadm/node-endpoint.js";
import { phases, runKubeadm, writeConfig } from "../kubeadm/run.js";
import { locateExisting } from "../lifecycle/existing.js";
import { lines } from "../ssh/shell.js";
import { addCertificateName } from "./certificate.js";
import { type Step, stepIf } from "./drift.js";
import { wantedDocuments } from "./render.js";
import { apiAnswers } from "./turn.js";

const joinedNodes = (cluster: Cluster, role?: "master"): ClusterNode[] =>
  cluster.nodes(role).filter(({ member }) => member.joined);

/** How the record changes with the move that the inputs ask for. Nothing, if they ask for none. */
export async function plannedMove(cluster: Cluster): Promise<Partial<ClusterRecord> | undefined> {
  const { record, requested, settings } = cluster;
  const { virtual_ip, control_plane_endpoint } = requested;
  const frozen = { ...frozenOf(settings), virtual_ip, control_plane_endpoint };
  const shared = stableEndpoint(cluster.withRecord({ frozen, balanced: false }));
  const asBefore = virtual_ip === settings.virtual_ip && control_plane_endpoint === settings.control_plane_endpoint;
  // kubeadm_config can move the endpoint of an older record with no change in the inputs.
  const isThere = !shared || new URL(urlOf(shared)).href === new URL(urlOf(record.endpoint!)).href;
  if (asBefore && isThere) return undefined;
  const balanced = !shared && joinedMasters(record).length > 1;
  return { frozen, balanced, endpoint: shared ?? (await readyMaster(cluster)), endpointMoved: true };
}

/** A node that missed the move would be cut off from the API when the former address goes. */
async function checkAllAreUp(cluster: Cluster): Promise<void> {
  const states = joinedNodes(cluster).map(async (node) =>
    (await node.host.probe()) || (await usesEndpoint(node)) === undefined ? node.member.address : [],
  );
  const down = (await Promise.all(states)).flat();
  if (down.length === 0) return;
  throw new KubewrightError({
    code: "endpoint-cannot-move",
    message: `The endpoint can move only while every node runs, and these do not: ${down.join(", ")}.`,
    advice: "Start, heal or remove them first. No machine was changed.",
  });
}

async function checkMove(cluster: Cluster, next: Cluster): Promise<void> {
  await checkAllAreUp(cluster);
  const masters = joinedNodes(next, "master");
  const kind = endpointKindOf(next);
  const targets = masters.map(({ host, pool }) => ({ host, spec: hostSpec(next, pool) }));
  await checkCanProvide(next.ctx, targets, kind.isInstalled);
  await kind.checkMove?.(masters);
  if (kind.files) return;
  // kubewright has nothing to set up for this address, so it must work already.
  const options = { seconds: 15, serverName: "kubernetes" };
  await allFinished(joinedNodes(next).map((node) => awaitApiAt(node, urlOf(next.record.endpoint!), options)));
}

/** Both addresses work from the first step to the last, so a move that is interrupted cuts no node off. */
async function move(cluster: Cluster, change: Partial<ClusterRecord>): Promise<void> {
  const next = cluster.withRecord(change);
  const endpoint = next.record.endpoint!;
  const kind = endpointKindOf(next);
  const masters = joinedNodes(next, "master");
  if (!isBalanced(next)) await allFinished(masters.map((master) => addCertificateName(master, endpoint.host)));
  await allFinished(masters.map(({ host, pool }) => provideNeeds(next.ctx, host, hostSpec(next, pool))));
  for (const master of masters) {
    await installEndpoint(master, kind.filesDuringMove?.(master, cluster.settings) ?? []);
    await awaitApiAt(master, urlOf(endpoint));
  }
  await prepareWorkers(cluster, next);
  await cluster.change((record) => Object.assign(record, change));
  // kubeadm gives kube-proxy its list of the addresses that are reached without the proxy.
  const { http, https } = cluster.settings.proxy;
  const [first] = joinedNodes(cluster, "master");
  if (first && (http || https) && addonsWanted(cluster).proxy) {
    await runKubeadm(
      first,
      "apply kube-proxy",
      lines([writeConfig(wantedDocuments(first)), phases("addon kube-proxy")]),
    );
  }
  await syncEndpoint(cluster);
}

/** Workers that were added to another deployment's cluster follow its kubeconfig. */
async function followOwner(cluster: Cluster): Promise<Step[]> {
  const { record } = cluster;
  const { endpoint, caHashes } = await locateExisting(cluster, { joined: true });
  if (!endpoint || urlOf(endpoint) === urlOf(record.endpoint!) || String(caHashes) !== String(record.caHashes))
    return [];
  return stepIf([`point the workers at ${urlOf(endpoint)}`], async () => {
    await checkAllAreUp(cluster);
    for (const node of joinedNodes(cluster.withRecord({ endpoint }))) await pointAtEndpoint(node);
    await cluster.change((each) => void (each.endpoint = endpoint));
  });
}

/** What the running nodes go through when a master joins. A move to a shared address has its own line in the plan. */
export function changesForNewMaster(cluster: Cluster): string[] {
  const { record, requested } = cluster;
  if (!record.initialised || stableEndpoint(cluster) || requested.virtual_ip || requested.control_plane_endpoint)
    return [];
  return ["give each worker a balancer for the API, and restart the kubelets and kube-proxy"];
}

export async function endpointSteps(cluster: Cluster): Promise<Step[]> {
  const { record, settings } = cluster;
  if (!record.endpoint || record.inherited) return [];
  if (settings.existing) return (await apiAnswers(cluster)) ? followOwner(cluster) : [];
  const change = await plannedMove(cluster);
  if (!change) {
    const drift = endpointCanDrift(cluster) && (await apiAnswers(cluster)) ? await endpointDrift(cluster) : [];
    return stepIf(drift, () => syncEndpoint(cluster));
  }
  const next = cluster.withRecord(change);
  await checkMove(cluster, next);
  const target = isBalanced(next) ? "a balancer on each worker" : urlOf(next.record.endpoint!);
  const changes = [
    `move the API's endpoint from ${urlOf(record.endpoint)} to ${target}, and restart the kubelets and kube-proxy`,
  ];
  const formerGoes = stableEndpoint(cluster) && !isBalanced(cluster) && urlOf(record.endpoint) !== target;
  return [{ changes, losses: formerGoes ? await strandedNodes(cluster) : [], apply: () => move(cluster, change) }];
}
