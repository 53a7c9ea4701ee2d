import { spawnSync } from "node:child_process";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import * as z from "zod";
import type { Context } from "../../plugin/context.js";
import { parseFacts, type Facts } from "../../plugin/host/checks/facts.js";
import { hostSettingsShape } from "../../plugin/settings/host.js";
import type { Host, Result } from "../../plugin/ssh/host.js";
import type { Script } from "../../plugin/ssh/shell.js";
import type { HostSpec } from "../../plugin/host/system/spec.js";
import { emptyRecord } from "../../plugin/cluster/record.js";
import { hostNeeds, RESET_PATHS } from "../../plugin/kubeadm/node-kinds.js";
import { settingsWith } from "../plugin/settings.js";

export const settingsSchema = z.object(hostSettingsShape);

export function specWith(
  { virtualIp = "", ...changes }: Partial<HostSpec> & { virtualIp?: string } = {},
  settings: object = {},
): HostSpec {
  const cluster = {
    settings: settingsWith({ network: changes.network ?? "weave", virtual_ip: virtualIp }),
    record: emptyRecord(),
  };
  return {
    settings: settingsSchema.parse(settings),
    clusterId: "c-ours",
    deployment: "prod",
    role: "master",
    pool: "masters",
    version: "1.34.3",
    imageRepository: "registry.k8s.io",
    kubeadmImagesConfig: "",
    extraImages: [],
    podCidr: "10.32.0.0/12",
    serviceCidr: "10.152.183.0/24",
    dnsDomain: "cluster.local",
    network: "weave",
    clusterAddresses: [],
    needs: hostNeeds(cluster, changes.role ?? "master"),
    resetPaths: RESET_PATHS,
    kubeProxy: true,
    externalEtcd: false,
    ...changes,
  };
}

export function factsOf(n: number, ...lines: string[]): Facts {
  return parseFacts(reportOf(n, ...lines), 1_000_000);
}

/** What a healthy machine at 192.0.2.N reports. Each of `lines` replaces its line with the same key. */
export function reportOf(n: number, ...lines: string[]): string {
  const healthy = [
    "os_id debian",
    "os_name Debian GNU/Linux 13 (trixie)",
    "os_codename trixie",
    "arch x86_64",
    "command apt-get",
    `hostname node${n}`,
    `machine_id ${String(n).padStart(32, "0")}`,
    "systemd yes",
    "cpus 2",
    "memory 4015000",
    "disk 20000000",
    "cgroup 2",
    ...["cpu", "cpuset", "memory", "pids"].map((name) => `controller ${name}`),
    "iptables iptables v1.8.11 (nf_tables)",
    `address 2: eth0    inet 192.0.2.${n}/24 brd 192.0.2.255 scope global eth0\\       valid_lft forever`,
    "route default via 192.0.2.254 dev eth0",
    `route 192.0.2.0/24 dev eth0 proto kernel scope link src 192.0.2.${n}`,
    "listening 0016",
    "time 1000",
  ];
  const key = (line: string) => line.split(" ")[0];
  const kept = healthy.filter((line) => !lines.some((other) => key(other) === key(line)));
  return [...kept, ...lines].join("\n");
}

export function contextWith(secrets: Record<string, string> = {}): Context {
  return { secrets: { get: async (key: string) => secrets[key] } } as Context;
}

/** A folder in which scripts run for real, with stand-ins for the programs that need root. Make one in `describe`. */
export class Sandbox {
  folder = "";

  constructor() {
    beforeEach(() => {
      this.folder = mkdtempSync(join(tmpdir(), "kw-host-"));
      for (const name of ["run", "var/lib", "etc"]) mkdirSync(this.path(name), { recursive: true });
      this.write("calls", "");
      this.program("systemctl", "");
      this.program("journalctl", "");
    });
    afterEach(() => rmSync(this.folder, { recursive: true, force: true }));
  }

  path(name: string): string {
    return join(this.folder, name);
  }

  write(name: string, content: string, mode = 0o644): void {
    mkdirSync(dirname(this.path(name)), { recursive: true });
    writeFileSync(this.path(name), content, { mode });
  }

  read(name: string): string {
    return readFileSync(this.path(name), "utf8");
  }

  program(name: string, body: string): void {
    this.write(`bin/${name}`, `#!/bin/sh\ncd "$SANDBOX"\necho "${name} $*" >>calls\n${body}\n`, 0o755);
  }

  /** The calls of stand-ins since this was last asked. */
  calls(pattern = /./): string[] {
    const calls = this.read("calls").split("\n");
    this.write("calls", "");
    return calls.filter((call) => pattern.test(call));
  }

  /** Runs the script with the system's folders moved into the sandbox. */
  attempt(script: Script): Result {
    const input = script.text.replace(
      /(?<![\w/])\/(etc|var\/lib|var\/log|var\/cache|root|run|usr\/sbin|usr\/local|opt)\//g,
      `${this.folder}/$1/`,
    );
    const env = { PATH: `${this.path("bin")}:/usr/bin:/bin`, SANDBOX: this.folder, LC_ALL: "C" };
    const { status, stdout, stderr } = spawnSync("sh", ["-euc", 'eval "$(cat)"'], { input, env, encoding: "utf8" });
    return { code: status ?? -1, stdout: stdout.replaceAll(this.folder, ""), stderr };
  }

  run(script: Script): string {
    const { code, stdout, stderr } = this.attempt(script);
    if (code !== 0) throw new Error(`The script ended with ${code}: ${stderr}`);
    return stdout;
  }

  get host(): Host {
    return { address: "192.0.2.1", run: async (_step: string, script: Script) => this.run(script) } as Host;
  }
}
