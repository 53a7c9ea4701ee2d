import { createHash } from "node:crypto";
import { posix } from "node:path";
import { lines, sh, type Script } from "../../ssh/shell.js";
import { Answers } from "./answers.js";
import { noteExtraFile } from "./extra-files.js";

export const stateFolder = "/var/lib/kubewright";
const pendingFolder = `${stateFolder}/pending`;

export interface ManagedFile<Content = string> {
  path: string;
  content: Content;
  /** In octal. The default is 0644. */
  mode?: string;
  /** The systemd unit that must restart when this file changes. */
  restart?: string;
  /** One of `extra_files`. It is entered in the machine's ledger, so that it can be taken back. */
  extra?: boolean;
}

/** A file of text, or one of the user's that may hold any bytes. */
export type AnyFile = ManagedFile<string | Buffer>;

const modeOf = (file: AnyFile): string => parseInt(file.mode ?? "644", 8).toString(8);
const noteOf = (unit: string): string => `${pendingFolder}/${unit}`;

/** What `printState` prints for a file that is as it should be. */
export function stateOf(file: AnyFile): string {
  return `${modeOf(file)}:${createHash("sha256").update(file.content).digest("hex")}`;
}

/** Prints the mode and checksum of the file that the shell word names, or nothing. */
export function printState(path: Script): Script {
  return sh`if [ -f ${path} ]; then sum=$(sha256sum <${path}); echo "$(stat -L -c %a ${path}):\${sum%% *}"; fi`;
}

/** Prints `pending PATH` for each file that was written although its unit has not restarted since. */
export const printPending = sh`cat ${pendingFolder}/* 2>/dev/null | sed 's/^/pending /'`;

function differs(file: AnyFile): Script {
  return sh`[ "$(${printState(sh`${file.path}`)})" != ${stateOf(file)} ]`;
}

/** Replaces the file in one step. The content passes through a shell builtin, so no command line shows it. */
export function writeFile(file: AnyFile): Script {
  const folder = posix.dirname(file.path);
  // The kubelet takes every file in its manifests folder for a pod, unless the name starts with a dot.
  const draft = sh`${`${folder}/.${posix.basename(file.path)}.`}$$`;
  const { content } = file;
  const print =
    typeof content === "string" ? sh`printf %s ${content}` : sh`printf %s ${content.toString("base64")} | base64 -d`;
  return sh`(umask 022; mkdir -p ${folder})
(umask 077; ${print} >${draft})
chmod ${modeOf(file)} ${draft}
sync ${draft} 2>/dev/null || :
mv -f ${draft} ${file.path}`;
}

/** Notes a restart before its cause takes effect, so that a crash in between does not lose it. */
export function noteRestart(unit: string, cause: string): Script {
  return sh`mkdir -p ${pendingFolder}; printf '%s\n' ${cause} >>${noteOf(unit)}`;
}

/** Restarts those of the units for which a restart is noted. */
export function restartPending(units: string[]): Script {
  return lines(
    units.map(
      (unit) => sh`if [ -e ${noteOf(unit)} ]; then
  systemctl daemon-reload; unit_files_changed=
  systemctl reset-failed ${unit} 2>/dev/null || :
  systemctl restart ${unit} || { journalctl -q --no-pager -o cat -n 8 -u ${unit} >&2; exit 1; }
  rm -f ${noteOf(unit)}
fi`,
    ),
  );
}

/** Writes the files that differ and prints `changed PATH` for each. Reloading systemd and restarts are left to do. */
export function writeChanged(files: AnyFile[]): Script {
  const writes = files.map((file) =>
    lines([
      file.extra && noteExtraFile(file.path),
      sh`if ${differs(file)}; then`,
      ...(file.restart ? [noteRestart(file.restart, file.path)] : []),
      writeFile(file),
      ...(!file.restart && file.path.startsWith("/etc/systemd/") ? [sh`unit_files_changed=1`] : []),
      sh`printf 'changed %s\n' ${file.path}`,
      sh`fi`,
    ]),
  );
  return lines([sh`unit_files_changed=`, ...writes]);
}

/** The systemd units that read these files. */
export const unitsOf = (files: AnyFile[]): string[] => [...new Set(files.flatMap((file) => file.restart ?? []))];

/** Writes the files that differ, prints `changed PATH` for each, and restarts the units that they name. */
export function syncFiles(files: AnyFile[]): Script {
  return lines([
    writeChanged(files),
    restartPending(unitsOf(files)),
    sh`if [ -n "$unit_files_changed" ]; then systemctl daemon-reload; fi`,
  ]);
}

/** Prints `changed PATH` for each file that differs or still awaits its restart. Writes nothing. */
export function diffFiles(files: AnyFile[]): Script {
  const tests = files.map((file) => {
    const note = file.restart && noteOf(file.restart);
    const pending = note ? sh`{ [ -e ${note} ] && grep -qsxF ${file.path} ${note}; }` : sh`false`;
    return sh`if ${differs(file)} || ${pending}; then printf 'changed %s\n' ${file.path}; fi`;
  });
  return lines([sh`:`, ...tests]);
}

export function changedPaths(stdout: string): string[] {
  return new Answers(stdout).all("changed");
}
