/** A script that runs on a machine beside a step. It is a transient unit, so nothing of it outlasts a reboot. */
import type { ClusterNode } from "../cluster/cluster.js";
import { unlessFails } from "../errors.js";
import { familyOf } from "../settings/families.js";
import { lines, type Script, sh } from "../ssh/shell.js";

/** The unit ends by itself after this, in case the engine was killed. */
const LIFETIME_SECONDS = 3600;

export const iptablesFor = (address: string): Script =>
  sh`${familyOf(address) === "IPv6" ? "ip6tables" : "iptables"} -w`;

const stop = (unit: string): Script => sh`systemctl stop ${unit} 2>/dev/null || :`;

/** `atEnd` runs however the unit ends. A unit of that name from an earlier run is stopped first. */
export function startHelper(unit: string, work: Script, atEnd: Script): Script {
  const [workFile, endFile] = [`/run/${unit}.sh`, `/run/${unit}-end.sh`];
  return sh`${stop(unit)}
printf '%s\n' ${work.text} >${workFile}
printf '%s\n' ${lines([atEnd, sh`rm -f ${workFile} ${endFile}`]).text} >${endFile}
systemd-run --quiet --collect --unit ${unit} --setenv "PATH=$PATH" -p ${`RuntimeMaxSec=${LIFETIME_SECONDS}`} \
  -p ${`ExecStopPost=/bin/sh ${endFile}`} /bin/sh ${workFile}`;
}

export async function stopHelper({ host }: ClusterNode, unit: string): Promise<void> {
  if (!host.signal.aborted) await unlessFails(host.attempt(`stop ${unit}`, stop(unit)));
}
