/**
 * How a master's timer takes the cluster's lock. It puts the Lease back as it found it, so no operator's state gets out
 * of date. The functions need `api`, which is kubectl for an API server that answers.
 */
import { DURATION_SECONDS, EXECUTION, LEASE_NAME } from "../kubernetes/lease.js";
import { LEASE_FILE, LEASE_FILE_LOCK, RENEWAL_FOLDER, RENEWAL_LEASE_FILE } from "../kubernetes/lease-store.js";
import { type Script, sh } from "../ssh/shell.js";

/** systemd ends a run after this long. */
export const LONGEST_SECONDS = 1200;

const executionPath = `/metadata/annotations/${EXECUTION.replace("/", "~1")}`;
const patchOf = (...operations: string[]): string => `[${operations.map((each) => `{${each}}`).join(",")}]`;
const isOurs = '"op":"test","path":"/spec/holderIdentity","value":"%s"';

/** These are formats for printf. */
const SPEC = '{"holderIdentity":"%s","leaseDurationSeconds":%s,"renewTime":"%s"}';
const COPY = `{"offline":true,"metadata":{"annotations":{"${EXECUTION}":"renewal"}},"spec":${SPEC}}\\n`;
const setTo = [`"op":"add","path":"${executionPath}","value":"%s"`, '"op":"add","path":"/spec","value":%s'];
const TAKE = patchOf('"op":"test","path":"/metadata/resourceVersion","value":"%s"', ...setTo);
const KEEP = patchOf(isOurs, '"op":"add","path":"/spec/renewTime","value":"%s"');
const PUT_BACK = patchOf(isOurs, ...setTo);

const FIELDS = `jsonpath={.metadata.resourceVersion}|{.metadata.annotations.${EXECUTION.replaceAll(".", "\\.")}}|{.spec}`;
const EMPTY = {
  apiVersion: "coordination.k8s.io/v1",
  kind: "Lease",
  metadata: { name: LEASE_NAME, annotations: { [EXECUTION]: "" } },
  spec: { leaseDurationSeconds: DURATION_SECONDS },
};

/**
 * `take_lease` and `lock_machine` set `holder` and fail if somebody else has the lock. An operator who finds no API
 * server keeps the lock in a file on each master, and reads the one that `lock_machine` writes.
 */
export function defineLock(nodeName: string): Script {
  return sh`identity=${`certificate renewal on ${nodeName}`} holder= former_spec= keeper=
lease_time() { date -u +%FT%T.000000Z; }
field() { printf '%s\n' "$2" | sed -nE "s/.*\"$1\":\"?([^\",}]*).*/\1/p"; }
is_held() {
  holder=$(field holderIdentity "$1")
  if [ -n "$holder" ] && [ "$holder" != "$identity" ]; then
    renewed=$(date -d "$(field renewTime "$1")" +%s) || return 0
    [ $((renewed + $(field leaseDurationSeconds "$1") + 0)) -le "$(date +%s)" ] || return 0
  fi
  holder=; return 1
}
is_held_here() {
  if systemctl -q is-active kubewright-step; then holder="a workflow's step on this machine"; return 0; fi
  is_held "$(cat ${LEASE_FILE} 2>/dev/null || :)"
}
lock_machine() {
  exec 9>${LEASE_FILE_LOCK}; flock 9 || return
  if is_held_here; then exec 9>&-; return 1; fi
  mkdir -p ${RENEWAL_FOLDER}
  printf ${COPY} "$identity" ${LONGEST_SECONDS} "$(lease_time)" >${RENEWAL_LEASE_FILE}.new &&
    mv ${RENEWAL_LEASE_FILE}.new ${RENEWAL_LEASE_FILE} || return
  exec 9>&-
}

read_lease() { api -n kube-system get lease ${LEASE_NAME} --ignore-not-found -o ${FIELDS}; }
patch_lease() { api -n kube-system patch lease ${LEASE_NAME} --type json -p "$1" >/dev/null; }
take_lease() {
  lease=$(read_lease) || return
  if [ -z "$lease" ]; then
    printf %s ${JSON.stringify(EMPTY)} | api -n kube-system create --validate=false -f - >/dev/null || :
    lease=$(read_lease) || return
  fi
  version=\${lease%%|*} lease=\${lease#*|}
  former_execution=\${lease%%|*} spec=\${lease#*|}
  ! is_held "$spec" || return
  former_spec=\${spec:-"{}"}
  spec=$(printf ${SPEC} "$identity" ${DURATION_SECONDS} "$(lease_time)")
  if ! patch_lease "$(printf ${TAKE} "$version" renewal "$spec")"; then
    is_held "$(read_lease)" || :
    return 1
  fi
  while sleep 20; do find_api && patch_lease "$(printf ${KEEP} "$identity" "$(lease_time)")" || :; done >/dev/null 2>&1 &
  keeper=$!
}
release_lease() {
  [ -z "$keeper" ] || kill "$keeper" 2>/dev/null || :
  [ -z "$former_spec" ] || { find_api && patch_lease "$(printf ${PUT_BACK} "$identity" "$former_execution" "$former_spec")"; } 2>/dev/null || :
  rm -f ${RENEWAL_LEASE_FILE}
}`;
}
