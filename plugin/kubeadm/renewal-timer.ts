/** The systemd timer behind `auto_renew_certificates`. */
import type { ClusterNode } from "../cluster/cluster.js";
import { diffFiles, type ManagedFile, syncFiles, writeChanged } from "../host/system/files.js";
import { RENEWAL_FOLDER } from "../kubernetes/lease-store.js";
import { lines, type Script, sh } from "../ssh/shell.js";
import { lifetimeOf } from "./renewal-lifetime.js";
import { LONGEST_SECONDS } from "./renewal-lock.js";
import { renewalProgram } from "./renewal-program.js";
import { USERS } from "./renewal-steps.js";
import { programFile, removeTimer, RENEWAL_NOTES, RENEWAL_TIMER } from "./timers.js";

const TIMER = `${RENEWAL_TIMER.name}.timer`;
const PAUSE_SECONDS = { least: 10, most: 900 };

/** An adopted master's owner may renew its certificates by other means, so it gets the timer only when the inputs ask. */
export function renewsItself({ cluster, member }: ClusterNode): boolean {
  const wish = cluster.settings.auto_renew_certificates;
  return member.role === "master" && (wish === "auto" ? !member.adopted : wish);
}

function filesOf(node: ClusterNode): ManagedFile[] {
  const { urgentSeconds } = lifetimeOf(node.cluster);
  const pause = Math.min(Math.max(urgentSeconds, PAUSE_SECONDS.least), PAUSE_SECONDS.most);
  const service = `[Unit]
Description=Renewal of this master's certificates
After=time-sync.target containerd.service kubelet.service

[Service]
Type=oneshot
ExecStart=${RENEWAL_TIMER.program}
RuntimeDirectory=${RENEWAL_FOLDER.replace("/run/", "")}
TimeoutStartSec=${LONGEST_SECONDS}
`;
  const timer = `[Unit]
Description=Checks of this master's certificates

[Timer]
OnActiveSec=30
OnUnitInactiveSec=${pause}
AccuracySec=1s

[Install]
WantedBy=timers.target
`;
  return [
    programFile(RENEWAL_TIMER, renewalProgram(node)),
    { path: RENEWAL_TIMER.serviceFile, content: service },
    { path: RENEWAL_TIMER.timerFile, content: timer, restart: TIMER },
  ];
}

const noteUser = sh`(umask 077; mkdir -p ${RENEWAL_NOTES})
if user=$(printenv SUDO_USER) && ! grep -qsxF "$user" ${USERS}; then echo "$user" >>${USERS}; fi`;

/** For a master that is about to be initialised or to join. The program does nothing until that has ended. */
export function installRenewalTimer(node: ClusterNode): Script | false {
  if (!renewsItself(node)) return false;
  const files = filesOf(node).map((file) => ({ ...file, restart: undefined }));
  return lines([writeChanged(files), noteUser, sh`systemctl enable -q --no-reload --now ${TIMER}`]);
}

/** Prints `renewal_timer off` unless the timer runs. */
export const printTimerState: Script = sh`systemctl -q is-active ${TIMER} || echo renewal_timer off`;

/** Prints `renewal_drift yes` if `syncRenewalTimer` has something to do. */
export function printRenewalDrift(node: ClusterNode): Script {
  const isCurrent = renewsItself(node)
    ? sh`[ -z "$(${diffFiles(filesOf(node))})" ] && systemctl -q is-active ${TIMER} && systemctl -q is-enabled ${TIMER}`
    : sh`[ ! -e ${RENEWAL_TIMER.timerFile} ]`;
  return sh`${isCurrent} || echo renewal_drift yes`;
}

/** No part of Kubernetes restarts. */
export async function syncRenewalTimer(node: ClusterNode): Promise<void> {
  const script = renewsItself(node)
    ? lines([syncFiles(filesOf(node)), noteUser, sh`systemctl enable -q --now ${TIMER}`])
    : removeTimer(RENEWAL_TIMER);
  await node.host.run("set the timer that renews the certificates", script);
}
