/** A master in a folder. The real scripts run there, with the real curl and openssl. etcd and systemd are stand-ins. */
import { execFile } from "node:child_process";
import { createHash, randomBytes } from "node:crypto";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { localEtcdctl } from "../../plugin/kubeadm/etcd.js";
import { SHARED_PKI } from "../../plugin/kubeadm/pki.js";
import type { Host, Result } from "../../plugin/ssh/host.js";
import type { Script } from "../../plugin/ssh/shell.js";

export const ENCRYPTION_FILE = '/etc/kubernetes/pki/a "key" file.yaml';
const PATHS = /\/(etc\/(kubernetes|kubewright|systemd)|var\/(lib|tmp)|run\/kubewright|usr\/local\/sbin)/g;

const STAND_INS = {
  etcdctl: `echo "$*" >>"$ROOT/etcdctl.log"
[ ! -e "$ROOT/no-quorum" ] || { echo 'Error: context deadline exceeded' >&2; exit 1; }
case $* in
  lock*) shift 4; exec flock "$ETCD_LOCK" "$@" ;;
  *'get /kubewright/restored'*) [ ! -e "$ROOT/restored" ] || cat "$ROOT/restored" ;;
  *'snapshot save'*)
    for last; do :; done
    cat "$ROOT/etcd.db" >"$last.part"; mv "$last.part" "$last"
    [ ! -e "$ROOT/during-snapshot" ] || { sh "$ROOT/during-snapshot"; rm "$ROOT/during-snapshot"; } ;;
esac`,
  systemctl: `echo "$*" >>"$ROOT/systemctl.log"`,
  // Every schedule is due a day after the time that it is asked about.
  "systemd-analyze": `case $2 in --base-time=@*) date -d "@$((\${2#*@} + 86400))" '+Next elapse: %a %F %T %Z' ;; esac`,
  sleep: ":",
  sync: ":",
  ...Object.fromEntries(
    ["curl", "openssl"].map((name) => [name, `echo "$*" >>"$ROOT/commands.log"; PATH=\${PATH#*:} exec ${name} "$@"`]),
  ),
};

export class Master {
  readonly root = mkdtempSync(join(tmpdir(), "kubewright-master-"));
  readonly snapshot: Buffer;
  readonly warnings: string[] = [];
  readonly steps: string[] = [];
  /** Masters of one cluster share it. */
  lock = join(this.root, "lock");
  shell = "sh";

  constructor(readonly address: string) {
    const body = randomBytes(200_000);
    this.snapshot = Buffer.concat([body, createHash("sha256").update(body).digest()]);
    this.write("/etcd.db", this.snapshot);
    for (const name of SHARED_PKI) this.write(`/etc/kubernetes/pki/${name}`, `the content of ${name}`);
    this.write(ENCRYPTION_FILE, "the first key");
    this.write(
      "/etc/kubernetes/manifests/kube-apiserver.yaml",
      `    - --encryption-provider-config=${this.root}${ENCRYPTION_FILE}\n    image: registry.k8s.io/kube-apiserver:v1.34.9\n`,
    );
    for (const folder of ["run", "var/tmp"]) mkdirSync(join(this.root, folder), { recursive: true });
    for (const [name, text] of Object.entries(STAND_INS)) this.write(`/bin/${name}`, `#!/bin/sh\n${text}\n`);
  }

  write(path: string, content: string | Buffer): void {
    mkdirSync(dirname(this.root + path), { recursive: true });
    writeFileSync(this.root + path, content, { mode: 0o755 });
  }

  read(path: string): string {
    return readFileSync(this.root + path, "utf8");
  }

  run(text: string): Promise<Result> {
    const quoted = localEtcdctl.text.replaceAll("'", "'\\''");
    const script = text
      .replaceAll(localEtcdctl.text, "")
      .replaceAll(quoted, "")
      .replaceAll(this.root, "")
      .replace(PATHS, (path) => this.root + path)
      .replace("#!/bin/sh", `#!/bin/${this.shell}`);
    const env = { PATH: `${this.root}/bin:${process.env.PATH}`, ROOT: this.root, ETCD_LOCK: this.lock };
    return new Promise((resolve) => {
      const child = execFile(this.shell, ["-eu"], { env, maxBuffer: 1 << 24 }, (_, stdout, stderr) =>
        resolve({ code: child.exitCode ?? -1, stdout: stdout.replaceAll(this.root, ""), stderr }),
      );
      child.stdin!.end(`{\n${script}\n} </dev/null`);
    });
  }

  get host(): Host {
    const attempt = (step: string, script: Script): Promise<Result> => (this.steps.push(step), this.run(script.text));
    const host: Partial<Host> = {
      address: this.address,
      signal: new AbortController().signal,
      logger: { debug() {}, info() {}, error() {}, warn: (text) => void this.warnings.push(text) },
      probe: async () => undefined,
      attempt,
      async run(step, script) {
        const { code, stdout, stderr } = await attempt(step, script);
        if (code !== 0) throw new Error(`${step}: ${stderr}`);
        return stdout;
      },
      download: (_, path, to) =>
        new Promise((resolve) => void to.end(readFileSync(this.root + path.replace(this.root, "")), resolve)),
    };
    return host as Host;
  }

  remove(): void {
    rmSync(this.root, { recursive: true });
  }
}
