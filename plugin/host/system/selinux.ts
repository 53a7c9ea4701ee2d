import { lines, sh, type Script } from "../../ssh/shell.js";
import { stateFolder } from "./files.js";
import type { HostSpec } from "./spec.js";

/** With a boolean's name appended, the file that says that we turned it on. */
const NOTE = `${stateFolder}/selinux-changed`;

/** getsebool fails where SELinux is off or absent. A permissive machine gets the setting too, for when it enforces. */
function whereOff({ needs }: HostSpec, act: (name: string) => Script): Script {
  const each = (name: string): Script => sh`if getsebool ${name} 2>/dev/null | grep -q ' off$'; then ${act(name)}; fi`;
  return lines([sh`:`, ...needs.selinux.map(each)]);
}

export function configureSelinux(spec: HostSpec): Script {
  return whereOff(spec, (name) => sh`echo ${name} >${`${NOTE}-${name}`}; setsebool -P ${name} on`);
}

export function printSelinuxDrift(spec: HostSpec): Script {
  return whereOff(spec, (name) => sh`echo ${`drift turn SELinux's ${name} on`}`);
}

/** The first release changed only one boolean, and left an empty note. */
export const restoreSelinux = sh`for note in ${NOTE}*; do
  [ -e "$note" ] || continue
  name=$(grep . "$note" || echo keepalived_connect_any)
  if getsebool "$name" >/dev/null 2>&1; then setsebool -P "$name" off; fi
  rm -f "$note"
done`;
