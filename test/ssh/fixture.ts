import assert from "node:assert/strict";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { Context } from "../../plugin/context.js";
import { hostFor, type Host } from "../../plugin/ssh/host.js";
import { parseMachines, type Machine, type SshSettings } from "../../plugin/settings/machine.js";
import { newKey, TestServer, type Behaviour } from "./server.js";

export async function until(condition: () => boolean | Promise<boolean>): Promise<void> {
  const deadline = Date.now() + 50_000;
  while (!(await condition())) {
    assert.ok(Date.now() < deadline, "the condition never held");
    await sleep(20);
  }
}

/** A user with a home, a key and secrets of their own. Call it inside `describe`; each test gets a new one. */
export class User {
  home = "";
  readonly key = newKey();
  readonly secrets = new Map<string, string>();
  log: string[] = [];
  cancel = new AbortController();
  private servers: TestServer[] = [];

  constructor() {
    const names = ["HOME", "KUBEWRIGHT_HOME", "SSH_AUTH_SOCK"];
    let saved: NodeJS.ProcessEnv;
    beforeEach(() => {
      saved = { ...process.env };
      this.home = mkdtempSync(join(tmpdir(), "kw-ssh-"));
      for (const name of names) delete process.env[name];
      process.env.HOME = this.home;
      this.secrets.clear();
      this.log = [];
      this.cancel = new AbortController();
    });
    afterEach(() => {
      this.cancel.abort();
      for (const server of this.servers.splice(0)) server.stop();
      for (const name of [...names, "PATH", "SHELL"]) {
        if (saved[name] === undefined) delete process.env[name];
        else process.env[name] = saved[name];
      }
      rmSync(this.home, { recursive: true, force: true, maxRetries: 5 });
    });
  }

  get ctx(): Pick<Context, "secrets" | "logger" | "signal"> {
    const note = (message: string) => void this.log.push(message);
    return {
      secrets: { get: async (key: string) => this.secrets.get(key) } as Context["secrets"],
      logger: { debug: note, info: note, warn: note, error: note },
      signal: this.cancel.signal,
    };
  }

  write(name: string, content: string | Buffer): string {
    const file = join(this.home, name);
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(file, content, { mode: 0o600 });
    return file;
  }

  async server(behaviour: Behaviour = {}): Promise<TestServer> {
    const server = await new TestServer(this.home, { authorized: this.key, ...behaviour }).start();
    this.servers.push(server);
    return server;
  }

  machine(address: string, ssh: SshSettings = { key_file: this.write("key", this.key) }): Machine {
    return parseMachines(address, { user: "ada", ...ssh }, "hosts")[0]!;
  }

  host(address: string, ssh?: SshSettings): Host {
    return hostFor(this.ctx, this.machine(address, ssh));
  }
}
