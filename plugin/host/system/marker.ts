import * as z from "zod";
import { sh, type Script } from "../../ssh/shell.js";
import { noteCniConfig } from "./cni.js";
import { syncFiles, type ManagedFile } from "./files.js";
import type { HostSpec } from "./spec.js";
import { parseJson } from "../../json.js";

export const markerPath = "/etc/kubewright/marker.json";

/** Says on the machine itself whose it is, which holds across deployments, managers and lost state. */
const schema = z.object({
  format: z.literal(1),
  cluster: z.string(),
  deployment: z.string(),
  role: z.enum(["master", "worker"]),
  pool: z.string(),
  network: z.string(),
});

export type Marker = z.output<typeof schema>;

export function markerFile(spec: HostSpec): ManagedFile {
  const { clusterId: cluster, deployment, role, pool, network } = spec;
  const marker: Marker = { format: 1, cluster, deployment, role, pool, network };
  return { path: markerPath, content: `${JSON.stringify(marker, null, 2)}\n` };
}

export function parseMarker(text: string): Marker | undefined {
  return schema.safeParse(parseJson(text)).data;
}

export const printMarker = sh`if [ -e ${markerPath} ]; then printf 'marker %s\n' "$(tr -d '\r\n' <${markerPath} | grep . || echo empty)"; fi`;

export function markerIsOurs(spec: HostSpec): Script {
  return sh`tr -d ' \t\r\n' 2>/dev/null <${markerPath} | grep -qF ${`"cluster":${JSON.stringify(spec.clusterId).replaceAll(" ", "")}`}`;
}

/** Ends the script, having printed `refused` and the marker, if the machine is another cluster's. */
export function claimMachine(spec: HostSpec): Script {
  return sh`exec 7>/run/kubewright-claim.lock
flock 7
if [ -e ${markerPath} ] && ! ${markerIsOurs(spec)}; then
  echo refused yes
  ${printMarker}
  exit 0
fi
if [ ! -e ${markerPath} ]; then
${noteCniConfig}
fi
${syncFiles([markerFile(spec)])}
exec 7>&-`;
}

export function describeOwner(marker: Marker | undefined): string {
  return marker
    ? `The machine is a ${marker.role} of another cluster (${marker.cluster}, deployment ${marker.deployment}).`
    : `The machine has a ${markerPath} that this version of kubewright cannot read.`;
}

export const ownerAdvice =
  "If these inputs are that deployment's, apply them under its name. Otherwise use another machine, or scale it out of that cluster first.";
