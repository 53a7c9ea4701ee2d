/** The pod network, whichever kind it is. */
import type { AppliedSet } from "../addons/inventory.js";
import type { Cluster, Place } from "../cluster/cluster.js";
import { hasControl, onMaster } from "../cluster/control.js";
import type { KubeObject } from "../cluster/objects.js";
import { membersOf } from "../cluster/record.js";
import { readSecret, writeSecret } from "../cluster/secrets.js";
import { type ManagedFile, restartPending, writeChanged } from "../host/files.js";
import { renderKubeconfig } from "../kubeadm/kubeconfig.js";
import { addressIn } from "../settings/ranges.js";
import { readSource } from "../settings/sources.js";
import { lines, type Script, sh } from "../ssh/shell.js";
import { readManifest } from "./manifest.js";
import { routedFiles, routedObjects, ROUTES_SECRET, ROUTES_UNIT } from "./routed.js";
import { weaveObjects } from "./weave.js";

export async function networkObjects({ ctx, settings, record }: Cluster): Promise<KubeObject[]> {
  switch (settings.network) {
    case "weave": {
      const { password_secret: secret, iptables_backend: backend } = settings.weave;
      const password = secret ? await readSource(ctx, "weave", { secret }) : undefined;
      return weaveObjects(settings, backend ?? membersOf(record)[0]?.iptablesBackend ?? "nft", password);
    }
    case "manifest":
      return readManifest(ctx, "network_manifest", settings.network_manifest);
    case "routed":
      return routedObjects;
    case "none":
      return [];
  }
}

/** As an applied set, so that an update prunes the objects that the network no longer has. */
export async function networkSet(cluster: Cluster): Promise<AppliedSet> {
  return { id: "network", objects: await networkObjects(cluster), ours: cluster.settings.network !== "manifest" };
}

/** Keeps the routed network's token among the secrets, so that a joining node need not ask a master for it. */
export async function storeRoutesToken(cluster: Cluster): Promise<string> {
  const script = sh`kubectl -n kube-system wait ${`secret/${ROUTES_SECRET}`} --for 'jsonpath={.data.token}' --timeout 180s -o 'jsonpath={.data.token}'`;
  const token = Buffer.from(await onMaster(cluster, "read the network's token", script), "base64").toString();
  await writeSecret(cluster, "network_token", token);
  return token;
}

/** What the network needs on a machine. Only the routed one needs anything. */
export async function networkFiles({ cluster, member }: Place): Promise<ManagedFile[]> {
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

export async function attachToNetwork(place: Place): Promise<void> {
  const files = await networkFiles(place);
  if (files.length === 0) return;
  const script = lines([
    writeChanged(files),
    sh`systemctl -q is-enabled ${ROUTES_UNIT} || systemctl enable -q --no-reload ${ROUTES_UNIT}`,
    restartPending([ROUTES_UNIT]),
    sh`systemctl start ${ROUTES_UNIT}`,
  ]);
  await place.host.run("set up pod routes", script);
}

/** Lets the node be Ready as soon as it has registered. kubeadm reloads systemd, and `attachToNetwork` reports faults. */
export async function attachBeforeJoin(place: Place): Promise<Script | undefined> {
  const files = (await networkFiles(place)).map((file) => ({ ...file, restart: undefined }));
  if (files.length === 0) return undefined;
  return sh`${writeChanged(files)}
    { systemctl enable -q --no-reload ${ROUTES_UNIT} && systemctl restart ${ROUTES_UNIT}; } 2>/dev/null || :`;
}
