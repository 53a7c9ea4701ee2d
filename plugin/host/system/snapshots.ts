/** Where a master keeps its etcd snapshots. */
import { type Script, sh } from "../../ssh/shell.js";
import { stateFolder } from "./files.js";

export const SNAPSHOTS = `${stateFolder}/snapshots`;

/** Matches the name of every snapshot that kubewright has saved. */
export const OUR_SNAPSHOTS: Script = sh`*-????????T??????Z-??????.db`;

/** Only ours: the folder may be a disk of its own, or hold snapshots that an operator took. */
export const removeSnapshots: Script = sh`systemctl stop 'kubewright-backup-*.service' 2>/dev/null || true
rm -f ${SNAPSHOTS}/${OUR_SNAPSHOTS} ${SNAPSHOTS}/.draft.* ${SNAPSHOTS}/.lock
rmdir ${SNAPSHOTS} 2>/dev/null || true`;
