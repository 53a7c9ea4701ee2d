/** The steps of adopt that follow the discovery of the cluster. */
import type { ClusterNode } from "../cluster/cluster.js";
import { unchangeable, type Member } from "../cluster/record.js";
import { KubewrightError } from "../errors.js";
import { writeFile } from "../host/system/files.js";
import { markerFile, markerPath } from "../host/system/marker.js";
import { hostSpec } from "../kubeadm/host-spec.js";
import { markJoined } from "../kubeadm/membership.js";
import { applyLabelsAndTaints } from "../kubernetes/labels.js";
import { releaseLock, withLock } from "../kubernetes/lock.js";
import { applyObjects } from "../kubernetes/objects.js";
import { poolInput } from "../settings/node.js";
import { parseEndpoint } from "../settings/ranges.js";
import { sh } from "../ssh/shell.js";
import { countsOf, type Discovery } from "./discover.js";
import { inheritanceObject } from "./stored.js";

/** Gives each member a Host instance. The CLI has made as many as there are members; Cloudify has not. */
export function assignHosts(found: Discovery): Record<string, Member> {
  const { draft, members } = found;
  const counts = countsOf(found);
  const wrong = draft.pools.filter(({ name, hosts }) => hosts.length !== counts[name]);
  if (wrong.length > 0) {
    throw new KubewrightError({
      code: "counts-differ",
      message: wrong
        .map(
          ({ name, hosts }) =>
            `The pool ${name} has ${counts[name]} member(s), and this deployment has ${hosts.length}.`,
        )
        .join(" "),
      advice: `Use \`kubewright adopt\`, or create the deployment again with ${wrong.map((pool) => `${poolInput(pool, "count")}=${counts[pool.name]}`).join(" and ")}.`,
    });
  }
  return Object.fromEntries(
    draft.pools.flatMap(({ name, hosts }) =>
      members.filter(({ pool }) => pool === name).map((member, index) => [hosts[index]!.id, member]),
    ),
  );
}

/** The marker goes last: a machine that has it without the mark of a finished join would be reset. */
async function markMachine(node: ClusterNode): Promise<void> {
  const { cluster, pool, host } = node;
  if (!cluster.settings.existing) await applyLabelsAndTaints(node);
  const script = sh`[ ! -e ${markerPath} ] || exit 0
    mkdir -p /etc/kubernetes/manifests
    ${markJoined}
    ${writeFile(markerFile(hostSpec(cluster, pool)))}`;
  await host.run("mark the machine as adopted", script);
}

export async function markMachines({ draft, unmarked }: Discovery): Promise<void> {
  if (unmarked.length === 0) return;
  const { inherited } = draft.record;
  try {
    await withLock(draft, async () => {
      if (inherited) await applyObjects(draft, "keep kubeadm's configuration", [inheritanceObject(inherited)]);
      await Promise.all(
        draft.nodes().flatMap((node) => (unmarked.includes(node.member.address) ? markMachine(node) : [])),
      );
    });
  } finally {
    await releaseLock(draft);
  }
}

export function reportDiscovery({ draft, members, warnings }: Discovery): void {
  const { ctx, requested, settings, record } = draft;
  for (const { address, role, name } of members) ctx.logger.info(`${address} is the ${role} ${name}`);
  for (const warning of warnings) ctx.logger.warn(warning);
  const differing = [...unchangeable(record), "kubernetes_version" as const].filter(
    (key) => settings[key] !== requested[key],
  );
  if (differing.length > 0) {
    const values = differing.map((key) => `${key}: "${settings[key]}"`).join(", ");
    ctx.logger.warn(`The cluster keeps its own settings. Put them in the inputs: ${values}`);
  }
  const endpoint = parseEndpoint(settings.control_plane_endpoint)?.host;
  if (record.inherited && members.some(({ nodeAddress, name }) => endpoint === nodeAddress || endpoint === name))
    ctx.logger.warn(`The API's endpoint is the master ${endpoint} itself, so the cluster cannot do without that one.`);
}
