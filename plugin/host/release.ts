import type { Host } from "../ssh/host.js";
import { sh } from "../ssh/shell.js";
import { originalConfigPath } from "./configuration.js";
import { containerdConfigPath } from "./containerd.js";
import { extraFileList, stateFolder } from "./files.js";
import { restoreFirewall } from "./firewall.js";
import { restoreSwap } from "./kernel.js";
import { markerIsOurs, markerPath } from "./marker.js";
import { registriesFolder } from "./registries.js";
import type { HostSpec } from "./settings.js";
import { fileListPath } from "./survey.js";

/**
 * Takes our settings off a machine that is ours, and frees it for another cluster. Software and images stay. The
 * marker goes last, so that an interrupted release can be repeated.
 */
export async function releaseHost(host: Host, spec: HostSpec): Promise<void> {
  await host.run(
    "release the machine",
    sh`${markerIsOurs(spec)} || exit 0
${restoreFirewall}
${restoreSwap}
if [ -f ${extraFileList} ]; then
  while IFS= read -r path; do rm -f "$path"; done <${extraFileList}
fi
if [ -f ${fileListPath} ]; then
  systemctl -q disable --now kubelet 2>/dev/null || :
  while IFS= read -r path; do rm -f "$path"; done <${fileListPath}
  rmdir ${registriesFolder}/* 2>/dev/null || :
  if [ -f ${originalConfigPath} ]; then cp -p ${originalConfigPath} ${containerdConfigPath}; fi
  systemctl daemon-reload
  systemctl try-restart containerd || :
fi
rm -rf ${[fileListPath, extraFileList, originalConfigPath, `${stateFolder}/pending`]}
rm -f ${markerPath}
rmdir /etc/kubewright 2>/dev/null || :`,
  );
}
