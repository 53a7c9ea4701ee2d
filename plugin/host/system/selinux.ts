/** SELinux confines keepalived's scripts, so that the check of the API server may not connect to its port. */
import { sh, type Script } from "../../ssh/shell.js";
import { stateFolder } from "./files.js";
import { type HostSpec, needsKeepalived } from "../../settings/host.js";

const BOOLEAN = "keepalived_connect_any";
const changeNote = `${stateFolder}/selinux-changed`;
/** getsebool fails where SELinux is off or absent. A permissive machine gets the setting too, for when it enforces. */
const isOff = sh`getsebool ${BOOLEAN} 2>/dev/null | grep -q ' off$'`;

export function configureSelinux(spec: HostSpec): Script {
  return needsKeepalived(spec) ? sh`if ${isOff}; then : >${changeNote}; setsebool -P ${BOOLEAN} on; fi` : sh`:`;
}

export function printSelinuxDrift(spec: HostSpec): Script {
  return needsKeepalived(spec) ? sh`if ${isOff}; then echo ${`drift turn SELinux's ${BOOLEAN} on`}; fi` : sh`:`;
}

export const restoreSelinux = sh`if [ -e ${changeNote} ]; then
  if getsebool ${BOOLEAN} >/dev/null 2>&1; then setsebool -P ${BOOLEAN} off; fi
  rm -f ${changeNote}
fi`;
