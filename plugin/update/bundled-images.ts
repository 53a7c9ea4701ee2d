import { Sharing } from "../async/sharing.js";
import { bundleOf } from "../bundle/pinned.js";
import type { Cluster, ClusterNode } from "../cluster/cluster.js";
import { loadImages } from "../host/images.js";
import { parseSurvey, printSurvey } from "../host/packages/survey.js";
import { hostSpec } from "../kubeadm/host-spec.js";

const imports = new Sharing<unknown>();

async function importOn({ cluster, host, pool }: ClusterNode): Promise<void> {
  const sshFault = await host.probe();
  if (sshFault) return host.logger.warn(`${host.address}: could not import the bundle's images: ${sshFault}`);
  const spec = hostSpec(cluster, pool);
  const survey = parseSurvey(await host.run("list the images", printSurvey(spec)));
  // The bundle may already be that of the next Kubernetes release, so it need not have this one's images.
  await loadImages(cluster.ctx, host, spec, { ...survey, kubeadmImages: [] });
}

/** A machine imports the bundle's images when it is prepared. A later bundle may have more, for a new add-on. */
export async function importBundledImages(cluster: Cluster): Promise<void> {
  if (cluster.ctx.workflow === "install" || !(await bundleOf(cluster))) return;
  const nodes = cluster.nodes().filter(({ member }) => member.joined && member.maintenance !== "stopped");
  await imports.ask(cluster.ctx.executionId, () => Promise.all(nodes.map(importOn)));
}
