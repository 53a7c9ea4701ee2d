import type { Host } from "../ssh/host.js";
import { sh } from "../ssh/shell.js";
import { originalConfigPath } from "./configuration.js";
import { containerdConfigPath } from "./runtime/containerd.js";
import { eraseContainerTraces } from "./runtime/container-traces.js";
import { takeBackAllFiles } from "./system/extra-files.js";
import { stateFolder } from "./system/files.js";
import { restoreFirewall } from "./system/firewall.js";
import { restoreSwap } from "./system/kernel.js";
import { markerIsOurs, markerPath } from "./system/marker.js";
import { registriesFolder } from "./runtime/registries.js";
import { ADVERTISEMENTS_FILE } from "./system/router-advertisements.js";
import { restoreSelinux } from "./system/selinux.js";
import { bundleStampFolder, fileListPath } from "./packages/survey.js";
import { removeSnapshots, SNAPSHOTS } from "./system/snapshots.js";
import type { HostSpec } from "./system/spec.js";

/**
 * Among these are etcd's snapshots, the data that a restore has replaced or uploaded, and the results of steps that
 * nobody collected. The bundle's stamps describe the software, which stays.
 */
const removeState = sh`if [ -d ${stateFolder} ]; then
  find ${stateFolder}/ -mindepth 1 -maxdepth 1 ! -path ${bundleStampFolder} ! -name lost+found ! -path ${SNAPSHOTS} \
    -exec rm -rf --one-file-system {} +
  ${removeSnapshots}
fi
find /run/kubewright/ -mindepth 1 -maxdepth 1 ! -name 'step[-.]*' -exec rm -rf {} + 2>/dev/null || true
find /run/kubewright/ -name 'step-*' ! -name '*.status' -exec truncate -s 0 {} + 2>/dev/null || true
rm -rf /run/kubewright-render.* /var/cache/kubewright /var/lib/kubewright-lease.json`;

/**
 * Takes our settings and every copy of the cluster's data off a machine that is ours, and frees it for another cluster.
 * Software and images stay. The marker goes last, so that an interrupted release can be repeated.
 */
export async function releaseHost(host: Host, spec: HostSpec): Promise<void> {
  await eraseContainerTraces(host, markerIsOurs(spec));
  await host.run(
    "release the machine",
    sh`${markerIsOurs(spec)} || exit 0
${restoreFirewall}
${restoreSwap}
rm -f ${ADVERTISEMENTS_FILE}
${restoreSelinux}
${takeBackAllFiles}
if [ -f ${fileListPath} ]; then
  systemctl -q disable --now kubelet 2>/dev/null || :
  while IFS= read -r path; do rm -f "$path"; done <${fileListPath}
  rmdir ${registriesFolder}/* 2>/dev/null || :
  if [ -f ${originalConfigPath} ]; then cp -p ${originalConfigPath} ${containerdConfigPath}; fi
  systemctl daemon-reload
  systemctl try-restart containerd || :
fi
${removeState}
rm -f ${markerPath}
rmdir /etc/kubewright 2>/dev/null || :`,
  );
}
