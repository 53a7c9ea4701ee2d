/** Reads the control plane's logs from the master's disk, which works while no API server answers. */
import { Answers } from "../host/system/answers.js";
import type { Host } from "../ssh/host.js";
import { redact } from "../ssh/redact.js";
import { sh } from "../ssh/shell.js";

const PROGRAMS = ["etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler"];

/** A line of a container's log begins with a time, a stream and a flag. */
const printLastLines = sh`for program in ${PROGRAMS}; do
  log=$(ls -t /var/log/pods/kube-system_"$program"-*/"$program"/*.log 2>/dev/null | head -n 1)
  [ -n "$log" ] || continue
  pgrep -f "^[^ ]*$program --" >/dev/null || echo "ended $program"
  tail -n 4 "$log" | cut -d ' ' -f 4- | cut -c 1-400 | sed "s/^/$program /"
done`;

/** To append to an error: the last lines of the programs that have ended, or else of `suspect`. It may be empty. */
export async function quoteControlPlane(host: Host, suspect?: "kube-apiserver" | "etcd"): Promise<string> {
  const { stdout } = await host.attempt("read the control plane's last lines", printLastLines);
  const answers = new Answers(redact(stdout));
  return (answers.has("ended") ? answers.all("ended") : PROGRAMS.filter((program) => program === suspect))
    .filter((program) => answers.has(program))
    .map((program) => [`\nThe log of ${program} ends with:`, ...answers.all(program)].join("\n  | "))
    .join("");
}
