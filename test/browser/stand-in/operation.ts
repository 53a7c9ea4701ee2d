/** Every operation of the stand-in. A test causes a fault by making a file of that name in the server's home. */
import { existsSync, rmSync } from "node:fs";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import type { Context, Properties } from "../../../plugin/context.js";
import type { MachineStatus, StatusReport } from "../../../plugin/report.js";

interface Settings {
  masters: string[];
  workers: string[];
  version: string;
  motto: string;
  log_lines: number;
}

const faultFile = (name: string) => join(process.env.KUBEWRIGHT_HOME ?? "", `fault-${name}`);
const hasFault = (name: string) => existsSync(faultFile(name));

function refusal(code: string, message: string, advice: string, host?: string): Error {
  const problem = { code, message, advice, host, step: host && "join" };
  return Object.assign(new Error(`${message}\n${advice}`), { name: "KubewrightError", problem });
}

async function addressOf(ctx: Context): Promise<string> {
  return (await ctx.readTarget(ctx.instance.hostId ?? "")).ip as string;
}

const STEPS: Record<string, (ctx: Context, settings: Settings) => unknown> = {
  nothing: () => undefined,
  drift: () => hasFault("dropped") && { changes: ["delete Secret shop/db"], losses: ["Secret shop/db is deleted."] },
  restore: (ctx) => ctx.logger.info(`Restoring ${String(ctx.inputs.file)}`),
  upgrade: ({ inputs, logger }) =>
    logger.info(`${inputs.plan ? "Would" : "Will"} upgrade to ${String(inputs.version)}`),
  backup: ({ inputs, logger }) => logger.info(`${inputs.plan ? "Would" : "Will"} write to ${String(inputs.file)}`),
  forget: (ctx) => hasFault("unwiped") && ctx.logger.warn("192.0.2.22 was left as it is."),
  preflight() {
    if (hasFault("swap"))
      throw refusal("preflight", "1 problem found.\n  192.0.2.11: swap is on.", "See `kubewright status`.");
  },
  plan: (_, { masters, workers, version }) =>
    [...masters, ...workers].map((machine) => ({ machine, changes: [`install Kubernetes ${version}`] })),

  kubeconfig() {
    if (hasFault("unreachable")) throw refusal("unreachable", "No master answers.", "Check the network.");
    return { kubeconfig: "kind: Config\n" };
  },

  async claim(ctx, { masters, workers }) {
    const pool = ctx.node.id === "master_host" ? masters : workers;
    const ip = await ctx.updateTarget(ctx.targets[0]?.instanceId ?? "", (record: Properties) => {
      const key = `claimed_${ctx.node.id}`;
      record[key] = Number(record[key] ?? 0) + 1;
      return pool[Number(record[key]) - 1];
    });
    await ctx.updateTarget(ctx.instance.id, (properties) => void (properties.ip = ip));
  },

  async join(ctx, { motto, log_lines }) {
    const address = await addressOf(ctx);
    for (let line = 1; line <= log_lines; line++) ctx.logger.info(`Line ${line} from ${address} ${motto}`);
    if (motto) ctx.logger.warn(`Mind the motto: ${motto}`);
    while (hasFault("hold")) await setTimeout(50, undefined, { signal: ctx.signal });
    if (hasFault(`join-${address}`)) {
      throw refusal("port-in-use", `Port 10250 is in use. ${motto}`, "Stop what listens there, then resume.", address);
    }
  },

  async check(ctx) {
    if (hasFault(`kubelet-${await addressOf(ctx)}`)) throw refusal("unhealthy", "The kubelet is stopped.", "Heal it.");
  },

  heal: async (ctx) => rmSync(faultFile(`kubelet-${await addressOf(ctx)}`), { force: true }),

  async status(ctx, { workers, version, motto }): Promise<StatusReport> {
    if (hasFault("unreachable")) throw refusal("unreachable", "No master answers.", "Check the network.");
    const machines: MachineStatus[] = [];
    for (const { id, nodeId, hostId } of (await ctx.deployment()).instances) {
      if ((nodeId !== "master" && nodeId !== "worker") || hostId === null) continue;
      const address = String((await ctx.readTarget(hostId)).ip);
      const stopped = hasFault(`kubelet-${address}`);
      const [state, reason] = stopped
        ? (["blocked", `The kubelet is stopped. ${motto}`] as const)
        : (["active", ""] as const);
      const name = `node-${address.split(".").at(-1)}`;
      machines.push({
        address,
        name,
        role: nodeId,
        pool: `${nodeId}s`,
        state,
        reason,
        version,
        hostInstance: hostId,
        instance: id,
      });
    }
    for (const address of workers.filter((worker) => !machines.some((machine) => machine.address === worker))) {
      machines.push({
        address,
        role: "spare",
        pool: "workers",
        state: "waiting",
        reason: "spare",
        reachable: !hasFault("lost"),
      });
    }
    if (hasFault("lost"))
      machines.push({
        address: "192.0.2.29",
        role: "replaced",
        pool: "workers",
        state: "maintenance",
        reason: "",
        reachable: false,
      });
    return {
      healthy: machines.every(({ state }) => state !== "blocked"),
      version,
      endpoint: "192.0.2.10:6443",
      machines,
      etcd: { members: 1, healthy: 1, quorum: true },
      settingsInUse: hasFault("frozen") ? { network: "routed" } : {},
      certificateDaysLeft: 364,
      warnings: motto ? [motto] : [],
    };
  },
};

export default async function run(ctx: Context): Promise<unknown> {
  const cluster = (await ctx.deployment()).nodes.find(({ id }) => id === "cluster");
  return STEPS[String(ctx.inputs.step)]?.(ctx, cluster?.properties as unknown as Settings);
}
