/** The pod network, whichever kind it is. */
import { applySet } from "../kubernetes/applied/apply.js";
import { type AppliedSet, checkObjects } from "../kubernetes/applied/inventory.js";
import type { Cluster, ClusterNode } from "../cluster/cluster.js";
import { hasControl, onMaster } from "../kubernetes/kubectl.js";
import type { KubeObject } from "../kubernetes/objects.js";
import { membersOf } from "../cluster/record.js";
import { readSecret, writeSecret } from "../secrets/cluster-secrets.js";
import { type ManagedFile, restartPending, writeChanged } from "../host/system/files.js";
import { renderKubeconfig } from "../kubeadm/kubeconfig.js";
import { addressIn } from "../settings/ranges.js";
import { readSource } from "../settings/sources.js";
import { lines, type Script, sh } from "../ssh/shell.js";
import { admissionObjects } from "./admission.js";
import { readManifest } from "./manifest.js";
import { checkPodRange } from "./pod-range.js";
import { routedFiles, routedObjects, ROUTES_SECRET, ROUTES_UNIT } from "./routed.js";
import { choosePassword, readRunningWeave } from "./weave-state.js";
import { WEAVE, weaveObjects } from "./weave.js";

async function suppliedPassword({ ctx, settings }: Cluster): Promise<string | undefined> {
  const secret = settings.weave.password_secret;
  return secret ? readSource(ctx, "weave", { secret }) : undefined;
}

async function manifestObjects({ ctx, settings, record }: Cluster): Promise<KubeObject[]> {
  const objects = await readManifest(ctx, "network_manifest", settings.network_manifest);
  checkObjects(objects, "network_manifest");
  checkPodRange(objects, settings.pod_cidr, { running: Boolean(record.networkApplied) });
  return objects;
}

/** The objects that pod traffic needs. It asks no machine, and refuses a source that is missing or does not fit. */
export async function networkObjects(cluster: Cluster): Promise<KubeObject[]> {
  switch (cluster.settings.network) {
    case "weave":
      return weaveObjects(cluster.settings, "nft", await suppliedPassword(cluster));
    case "manifest":
      return manifestObjects(cluster);
    case "routed":
      return routedObjects;
    case "none":
      return [];
  }
}

export interface NetworkSet extends AppliedSet {
  /** Weave's routers run with another password than they are to have. */
  changesPassword?: boolean;
}

/** As an applied set, so that an update prunes the objects that the network no longer has. */
export async function networkSet(cluster: Cluster): Promise<NetworkSet> {
  const { settings, record, ctx } = cluster;
  const asSet = (objects: KubeObject[]): AppliedSet => ({
    id: "network",
    objects: [...admissionObjects(settings, objects), ...objects],
    ours: settings.network !== "manifest",
  });
  if (settings.network !== "weave") return asSet(await networkObjects(cluster));
  const running = await readRunningWeave(cluster);
  const password = choosePassword(running, await suppliedPassword(cluster));
  if (!password) {
    ctx.logger.warn("Weave was installed without a password. Set weave.password_secret to encrypt its traffic.");
  }
  const backend = settings.weave.iptables_backend ?? running.backend ?? membersOf(record)[0]?.iptablesBackend ?? "nft";
  const changesPassword = Boolean(running.backend) && password !== (running.open ? undefined : running.password);
  return { ...asSet(weaveObjects(settings, backend, password)), changesPassword };
}

/** With a new password, a rolling restart would keep the mesh split in two until the last router had had its turn. */
export async function applyNetwork(cluster: Cluster, set: NetworkSet): Promise<void> {
  await applySet(cluster, set);
  if (cluster.settings.network === "routed") await storeRoutesToken(cluster);
  if (!set.changesPassword) return;
  const restart = sh`kubectl -n kube-system delete pods -l ${`name=${WEAVE}`} --wait=false`;
  await onMaster(cluster, "restart Weave with its new password", restart);
}

/** Keeps the routed network's token among the secrets, so that a joining node need not ask a master for it. */
async function storeRoutesToken(cluster: Cluster): Promise<string> {
  const script = sh`kubectl -n kube-system wait ${`secret/${ROUTES_SECRET}`} --for 'jsonpath={.data.token}' --timeout 180s -o 'jsonpath={.data.token}'`;
  const token = Buffer.from(await onMaster(cluster, "read the network's token", script), "base64").toString();
  await writeSecret(cluster, "network_token", token);
  return token;
}

/** What the network needs on a machine. Only the routed one needs anything. */
export async function networkFiles({ cluster, member }: ClusterNode): Promise<ManagedFile[]> {
  const { settings, record } = cluster;
  const { endpoint, caCertificate } = record;
  if (settings.network !== "routed" || !endpoint || !caCertificate) return [];
  if (!record.networkApplied && !(settings.existing && (await hasControl(cluster)))) return [];
  const token = (await readSecret(cluster, "network_token")) ?? (await storeRoutesToken(cluster));
  return routedFiles({
    nodeAddress: member.nodeAddress,
    podCidr: settings.pod_cidr,
    serviceCidr: settings.service_cidr,
    apiAddress: addressIn(settings.service_cidr, 1),
    kubeconfig: renderKubeconfig("routes", endpoint, caCertificate, { token }),
  });
}

export async function attachToNetwork(node: ClusterNode): Promise<void> {
  const files = await networkFiles(node);
  if (files.length === 0) return;
  const script = lines([
    writeChanged(files),
    sh`systemctl -q is-enabled ${ROUTES_UNIT} || systemctl enable -q --no-reload ${ROUTES_UNIT}`,
    restartPending([ROUTES_UNIT]),
    sh`systemctl start ${ROUTES_UNIT}`,
  ]);
  await node.host.run("set up pod routes", script);
}

/** Lets the node be Ready as soon as it has registered. kubeadm reloads systemd, and `attachToNetwork` reports faults. */
export async function attachBeforeJoin(node: ClusterNode): Promise<Script | undefined> {
  const files = (await networkFiles(node)).map((file) => ({ ...file, restart: undefined }));
  if (files.length === 0) return undefined;
  return sh`${writeChanged(files)}
    { systemctl enable -q --no-reload ${ROUTES_UNIT} && systemctl restart ${ROUTES_UNIT}; } 2>/dev/null || :`;
}
