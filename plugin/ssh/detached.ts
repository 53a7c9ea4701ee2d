/** Steps that outlive their connection. systemd allows one unit of a name, so a machine runs one at a time. */
import { environment, underTimeout } from "./framing.js";
import { lines, sh, type Script } from "./shell.js";

const UNIT = "kubewright-step";
/** It is in memory, so a reboot leaves neither secrets nor a lock. */
const FOLDER = "/run/kubewright";

const isRunning = sh`systemctl show -p ActiveState ${UNIT} 2>/dev/null | grep -qE '=(active|activating|deactivating)$'`;

/** Returns once no detached step runs on the machine. Put it before a command that reads what such a step changes. */
export const awaitRunningStep: Script = sh`while ${isRunning}; do sleep 0.5; done`;

export interface DetachedStep {
  /** Sending the same id again attaches to the step, or reads its result. */
  id: string;
  script: Script;
  user: string;
  timeoutSeconds: number;
}

/** Starts the step unless it has been started, waits for it, and ends with its output and status. */
export function startOrAttach({ id, script, user, timeoutSeconds }: DetachedStep): Script {
  const base = sh`step=${`${FOLDER}/step-${id}`}`;
  const unit = lines([
    base,
    sh`umask 077; exec >"$step.out" 2>"$step.err" 4</dev/null; rm -f "$step.sh"`,
    environment(user),
    underTimeout(script, timeoutSeconds),
    sh`status=$?; umask 077
[ $status != 124 ] || echo The step did not end within ${timeoutSeconds} s. >&2
echo $status >"$step.new" && mv "$step.new" "$step.status"`,
  ]);
  return sh`${base}
umask 077
mkdir -p ${FOLDER}
(
  flock 9
  [ -e "$step.out" ] || ${awaitRunningStep}
  if [ ! -e "$step.out" ]; then
    find ${FOLDER} -name 'step-*' -mmin +120 -delete
    printf '%s\n' ${unit.text} >"$step.sh"
    systemctl reset-failed ${UNIT} 2>/dev/null || true
    systemd-run --quiet --collect --unit ${UNIT} /bin/sh "$step.sh" 9>&- || { rm -f "$step.sh"; exit 1; }
  fi
) 9>${`${FOLDER}/step.lock`}
turn=0
until [ -e "$step.status" ]; do
  turn=$((turn + 1))
  [ $((turn % 20)) != 0 ] || ${isRunning} || break
  sleep 0.1
done
cat "$step.out"
cat "$step.err" >&2
[ -e "$step.status" ] || { echo 'The step was killed before it ended.' >&2; exit 137; }
exit "$(cat "$step.status")"`;
}

/** The output may hold secrets. The files stay, so that a request which arrives late does not start the step anew. */
export function wipeOutput(id: string): Script {
  return sh`truncate -c -s 0 ${["out", "err"].map((stream) => `${FOLDER}/step-${id}.${stream}`)}`;
}
