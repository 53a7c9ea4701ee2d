/** The parameters and the steps of the maintain workflow. */
import * as z from "zod";
import { pollFor } from "../async/wait.js";
import { type Cluster, type ClusterNode, nodesNamed } from "../cluster/cluster.js";
import { KubewrightError, unlessFails } from "../errors.js";
import { parseSettings } from "../settings/parse.js";
import { flag, words } from "../settings/values.js";
import type { Host } from "../ssh/host.js";
import { lastLines, redact } from "../ssh/redact.js";
import { sh } from "../ssh/shell.js";
import { downtimeLosses } from "../update/downtime.js";

export const maintenanceSchema = z
  .object({
    plan: flag.default(false),
    command: z.string().trim().default(""),
    reboot: flag.default(false),
    machines: words,
  })
  .refine(({ command, reboot }) => command || reboot, {
    path: ["command"],
    error: "give a command, or ask for a reboot",
  });

const BOOT_ID = "/proc/sys/kernel/random/boot_id";
const REBOOT_SECONDS = 1200;

export const chosenNodes = (cluster: Cluster): ClusterNode[] =>
  nodesNamed(cluster, parseSettings(maintenanceSchema, cluster.ctx.inputs).machines);

export function maintenanceLosses(cluster: Cluster): Promise<string[]> {
  return downtimeLosses(chosenNodes(cluster));
}

const bootIdOf = async (host: Host): Promise<string> => (await host.run("read its boot id", sh`cat ${BOOT_ID}`)).trim();

export async function runCommand(host: Host, command: string): Promise<void> {
  host.logger.info("Running the command");
  // A reboot erases the step's state, so without this check a command that reboots would run again and again.
  const script = sh`[ "$(cat ${BOOT_ID})" = ${await bootIdOf(host)} ] || { echo 'The machine restarted before the command ended. To reboot, use the parameter reboot.'; exit 1; }
    unset GOGC
    printf %s ${command} | sh -c 'command=$(cat); exec </dev/null; eval "$command"'`;
  const { code, stdout, stderr } = await host.runDetached("run the command", script, { timeoutSeconds: 7200 });
  const said = lastLines(redact(stdout + stderr), 10);
  if (code === 0) return host.logger.info(said || "The command has ended");
  throw new KubewrightError({
    code: "command-failed",
    host: host.address,
    step: "run the command",
    message: `It ended with status ${code}.\n${said}`.trim(),
    advice: "The node stays cordoned. Mend that, then resume the execution.",
  });
}

export async function rebootHost(host: Host): Promise<void> {
  const before = await bootIdOf(host);
  host.logger.info("Rebooting");
  // Sent again after a dropped connection, this must not cause a second reboot.
  const script = sh`[ "$(cat ${BOOT_ID})" = ${before} ] || exit 0
    systemd-run --quiet --on-active 1 --timer-property AccuracySec=100ms systemctl reboot`;
  await host.run("reboot", script);
  const isBack = async (): Promise<boolean> => !(await host.probe()) && (await bootIdOf(host)) !== before;
  // A machine that is going down or coming up refuses logins in several ways.
  if (await pollFor(host.signal, REBOOT_SECONDS, () => unlessFails(isBack()))) return;
  throw new KubewrightError({
    code: "reboot-failed",
    host: host.address,
    message: `It has not come back within ${REBOOT_SECONDS / 60} minutes.`,
    advice: "The node stays cordoned. Look at its console, then resume the execution.",
  });
}
