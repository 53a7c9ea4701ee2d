import { lines, sh, type Script } from "../../ssh/shell.js";
import { type ManagedFile, syncFiles } from "../system/files.js";
import type { Repository } from "./repositories.js";

/**
 * Writes the file that lists a repository. It has the name that upstream's instructions use, so one that was made by
 * hand is kept beside it, under an ending that apt and dnf ignore.
 */
export function writeSource({ keyPath }: Repository, file: ManagedFile): Script {
  const keep = sh`if [ -f ${file.path} ] && ! grep -qF ${keyPath} ${file.path}; then
  cp -p --backup=numbered ${file.path} ${`${file.path}.orig`}
fi`;
  return lines([keep, syncFiles([file])]);
}
