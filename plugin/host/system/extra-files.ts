/** A machine's ledger of the files that users' settings put there, by which they can be taken away again. */
import { type Script, sh } from "../../ssh/shell.js";

const STATE = "/var/lib/kubewright";
/** The paths at which there was nothing before we wrote them. */
export const extraFileList = `${STATE}/extra-files`;
/** The paths at which the machine had a file of its own, which is kept under `ORIGINALS`. */
const REPLACED = `${STATE}/replaced-files`;
const ORIGINALS = `${STATE}/originals`;
/** The paths that came from another master or from a backup. No input lists them, so an update leaves them. */
const COPIED = `${STATE}/copied-files`;

function strikeOff(path: Script, lists: string[]): Script {
  return sh`for list in ${lists}; do
    if grep -qsxF ${path} "$list"; then { grep -vxF ${path} "$list" || [ $? = 1 ]; } >"$list.new"; mv -f "$list.new" "$list"; fi
  done`;
}

/** Run it before the path is first written. It keeps what is there, with its owner and mode, or as the link it is. */
export function noteExtraFile(path: string): Script {
  return sh`if [ -d ${path} ]; then echo "error:" ${path} "is a folder, so no file can be written there" >&2; exit 1; fi
if ! grep -qsxF ${path} ${extraFileList} ${REPLACED}; then
  (umask 022; mkdir -p ${STATE})
  if [ -e ${path} ] || [ -L ${path} ]; then
    (umask 077; mkdir -p "$(dirname ${ORIGINALS}${path})")
    cp -aT ${path} ${ORIGINALS}${path}
    sync -f ${ORIGINALS}
    printf '%s\n' ${path} >>${REPLACED}
  else
    printf '%s\n' ${path} >>${extraFileList}
  fi
fi
${strikeOff(sh`${path}`, [COPIED])}`;
}

/** The same for a file that is copied to a master because the API server reads it. */
export function noteCopiedFile(path: string): Script {
  return sh`${noteExtraFile(path)}
printf '%s\n' ${path} >>${COPIED}`;
}

/** Prints `created PATH` or `replaced PATH` for each file that `extra_files` has put there. */
export const printExtraFiles: Script = sh`for list in created:${extraFileList} replaced:${REPLACED}; do
  cat "\${list#*:}" 2>/dev/null | while IFS= read -r path; do
    grep -qsxF "$path" ${COPIED} || printf '%s %s\n' "\${list%%:*}" "$path"
  done
done`;

/** The ledger changes last, so that a run which was cut short can be repeated. */
const defineTakeBack = sh`take_back() {
  if grep -qsxF "$1" ${REPLACED}; then
    if [ -e ${ORIGINALS}"$1" ] || [ -L ${ORIGINALS}"$1" ]; then
      mkdir -p "$(dirname "$1")"; mv -fT ${ORIGINALS}"$1" "$1"
    fi
  elif grep -qsxF "$1" ${extraFileList}; then
    rm -f -- "$1"
  fi
  ${strikeOff(sh`"$1"`, [extraFileList, REPLACED, COPIED])}
}`;

/** Deletes each of these that we created, and puts the machine's own file back in place of each that we replaced. */
export function takeBackFiles(paths: string[]): Script {
  return sh`${defineTakeBack}
for path in ${paths}; do take_back "$path"; done`;
}

/**
 * Masters that an earlier release joined got the API server's files, such as the encryption key, from another master,
 * and so have them in no list. They mount them as ours.
 */
export const listApiServerFiles: Script = sh`manifest=/etc/kubernetes/manifests/kube-apiserver.yaml
sed -nE 's#^ *- --[a-z-]*(-config|-config-file|-policy-file|-auth-file|oidc-ca-file)=(/.*)#\2#p' "$manifest" 2>/dev/null |
  while IFS= read -r path; do
    grep -A1 -xF "    - mountPath: $path" "$manifest" | grep -q 'name: kubewright-file-' || continue
    mkdir -p ${STATE}
    grep -qsxF "$path" ${extraFileList} ${REPLACED} || printf '%s\n' "$path" >>${extraFileList}
  done`;

/** Takes all of them back. Run it while the static pods' manifests are still there. */
export const takeBackAllFiles: Script = sh`(
${listApiServerFiles}
${defineTakeBack}
paths=$(cat ${extraFileList} ${REPLACED} 2>/dev/null || :)
printf '%s\n' "$paths" | while IFS= read -r path; do [ -z "$path" ] || take_back "$path"; done
rm -rf ${[extraFileList, REPLACED, COPIED, ORIGINALS]}
)`;
