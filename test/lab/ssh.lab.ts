import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { createHash, randomBytes } from "node:crypto";
import { readFileSync, rmSync } from "node:fs";
import { PassThrough, Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { afterEach, before, describe, it } from "mocha";
import { awaitRunningStep, type Host } from "../../plugin/ssh/host.js";
import type { SshSettings } from "../../plugin/settings/machine.js";
import { sh } from "../../plugin/ssh/shell.js";
import { trustMachine } from "../../plugin/ssh/trust.js";
import { FidoToken, keyFile, keygen, startAgent } from "../ssh/agents.js";
import { User } from "../ssh/fixture.js";
import { addressOf, eventually, lab, on, SSH_KEY, SSH_USER, tryOn, useHosts } from "./harness/index.js";

const [GATE, NODE] = [80, 81];
const PASSWORD = "it's a $ecret";

async function configureSshd(number: number, settings: string): Promise<void> {
  await on(
    number,
    `echo '${settings}' >/etc/ssh/sshd_config.d/00-test.conf; systemctl reset-failed ssh; systemctl restart ssh`,
  );
}

async function addUser(name: string, shell: string, sudoers: string): Promise<void> {
  await on(
    NODE,
    sh`useradd -m -s ${shell} ${name}
echo ${`${name}:${PASSWORD}`} | chpasswd
cp -r ${`/home/${SSH_USER}/.ssh`} ${`/home/${name}`}
cd ${`/home/${name}`}
mkdir -p .config/fish
for file in .bashrc .cshrc .config/fish/config.fish; do echo 'echo Welcome; sh -c "echo Beware >&2"' >$file; done
chown -R ${name} .
echo ${sudoers} >${`/etc/sudoers.d/${name}`}`.text,
  );
}

/** Ends the sessions and leaves the listener, as a failing network would. */
const cutSessions = (number: number) =>
  on(number, "kill -9 $(pgrep -f '^sshd(-session)?: [a-z]+( \\[priv\\]|@.*)?$') || true");
const exists = async (path: string) => (await tryOn(NODE, `test -e ${path}`)).status === 0;

/** Everything that depends on the shell, sudo and the terminal. */
async function exercise(host: Host, login: string): Promise<void> {
  const awkward = `'"$1 \\ ! \` é\r\n~.\x03\x04${"long".repeat(5000)}`;
  const script = sh`printf '%s %s %s' "$(id -u)" "$SUDO_USER" ${awkward}; cat; echo oops >&2; exit 7`;
  assert.deepEqual(await host.attempt("look", script), { code: 7, stdout: `0 ${login} ${awkward}`, stderr: "oops\n" });
  const data = randomBytes(3_000_000);
  const sum = await host.run("upload", sh`tee /root/data | sha256sum`, { input: () => Readable.from([data]) });
  assert.equal(sum.slice(0, 64), createHash("sha256").update(data).digest("hex"));
  const copy = new PassThrough();
  const [received] = await Promise.all([buffer(copy), host.download("download", "/root/data", copy)]);
  assert.ok(received.equals(data));
  assert.equal((await host.attempt("refuse input", sh`exit 4`, { input: () => Readable.from([data]) })).code, 4);
  assert.deepEqual(await host.runDetached("step", sh`echo "$SUDO_USER $(umask)"; echo no >&2; false; echo on`), {
    code: 1,
    stdout: `${login} 0022\n`,
    stderr: "no\n",
  });
}

describe("SSH to real OpenSSH", () => {
  useHosts([GATE, NODE]);
  const user = new User();
  const address = addressOf(NODE);
  const node = (ssh: SshSettings = {}) => user.host(address, { user: SSH_USER, key_file: SSH_KEY, ...ssh });
  const bastion = { address: addressOf(GATE) };
  const look = (host: Host) => host.run("look", sh`true`);
  const authorize = (line: string) => on(NODE, sh`echo ${line} >>${`/home/${SSH_USER}/.ssh/authorized_keys`}`.text);
  let changed: number[] = [];
  const configure = (number: number, settings: string) => (changed.push(number), configureSshd(number, settings));

  before("make the machine awkward", () =>
    on(
      NODE,
      `mount -t tmpfs -o noexec tmpfs /tmp
      echo 'Keep out' >/etc/banner
      printf 'Banner /etc/banner\\nSetEnv LC_ALL=de_DE.UTF-8 LANGUAGE=de\\n' >/etc/ssh/sshd_config.d/01-test.conf
      sed -i '/^Subsystem/d' /etc/ssh/sshd_config
      systemctl restart ssh`,
    ),
  );
  afterEach("restore sshd", async () => {
    for (const number of changed) await configureSshd(number, "");
    changed = [];
  });

  const logins = [
    ["plain", "/bin/bash", "NOPASSWD:", ""],
    ["fish", "/usr/bin/fish", "", ""],
    ["tcsh", "/usr/bin/tcsh", "NOPASSWD:", "requiretty,!use_pty"],
    ["strict", "/usr/bin/fish", "", "requiretty,use_pty,lecture=always"],
  ] as const;
  for (const [name, shell, tag, defaults] of logins) {
    it(`works under ${shell}, with sudo ${tag ? "without" : "with"} a password ${defaults}`, async () => {
      await addUser(name, shell, `${defaults && `Defaults:${name} ${defaults}\n`}${name} ALL=(ALL) ${tag} ALL`);
      if (!tag) {
        await assert.rejects(look(node({ user: name })), { code: "sudo-password-needed" });
        await assert.rejects(look(node({ user: name, sudo_password_file: user.write("wrong", "no") })), {
          code: "sudo-password-wrong",
        });
      }
      user.secrets.set("sudo", PASSWORD);
      await exercise(node({ user: name, sudo_password_secret: "sudo" }), name);
      assert.doesNotMatch(await on(NODE, "journalctl -o cat"), /\$ecret|longlong/);
    });
  }

  it("works as root, and says when a user cannot become root", async () => {
    await on(NODE, `mkdir -p /root/.ssh; cp /home/${SSH_USER}/.ssh/authorized_keys /root/.ssh`);
    await configure(NODE, "PermitRootLogin prohibit-password");
    await exercise(node({ user: "root" }), "root");
    await addUser("guest", "/bin/sh", "");
    await assert.rejects(look(node({ user: "guest", sudo_password_file: user.write("password", PASSWORD) })), {
      code: "sudo-refused",
    });
  });

  it("logs in by password or keyboard-interactive, and gives sudo the same password", async () => {
    await addUser("typist", "/bin/sh", "typist ALL=(ALL) ALL");
    for (const [password, interactive] of [
      ["yes", "no"],
      ["no", "yes"],
    ]) {
      await configure(
        NODE,
        `UsePAM yes\nPasswordAuthentication ${password}\nKbdInteractiveAuthentication ${interactive}`,
      );
      const typing = (text: string) =>
        user.host(address, { user: "typist", password_file: user.write(`${password}${text.length}`, text) });
      await look(typing(PASSWORD));
      await assert.rejects(look(typing("wrong")), { code: "ssh-auth-failed" });
    }
  });

  it("uses an encrypted key by its passphrase, or from a crowded agent", async () => {
    const key_file = keyFile(user, "rsa", "rsa");
    await authorize(readFileSync(`${key_file}.pub`, "utf8"));
    const others = Array.from({ length: 8 }, (_, i) => keyFile(user, `other${i}`));
    await startAgent(user, ...others, key_file);
    keygen("-p", "-N", "open sesame", "-f", key_file);
    rmSync(`${key_file}.pub`);
    await assert.rejects(look(node({ key_file, agent: false })), { code: "ssh-key-encrypted" });
    await look(node({ key_file, passphrase_file: user.write("phrase", "open sesame\n") }));
    await look(node({ key_file }));
    await assert.rejects(look(node({ key_file: others[0], agent: true })), { code: "ssh-auth-failed" });
  });

  it("logs in with certificates, from files and from the agent, and says when one has expired", async () => {
    const authority = keyFile(user, "ca");
    await on(NODE, "cat >/etc/ssh/users.pub", { input: readFileSync(`${authority}.pub`, "utf8") });
    await configure(NODE, "TrustedUserCAKeys /etc/ssh/users.pub");
    const certified = (name: string, validity: string, type?: string, ...options: string[]): string => {
      const file = keyFile(user, name, type, ...options);
      keygen("-s", authority, "-I", name, "-n", SSH_USER, "-V", validity, file);
      return file;
    };
    await assert.rejects(look(node({ key_file: certified("old", "-2h:-1h") })), {
      code: "ssh-auth-failed",
      message: /old-cert.pub expired at/,
    });
    await startAgent(user);
    for (const [type, bits] of [
      ["ed25519", 256],
      ["rsa", 2048],
      ["ecdsa", 256],
      ["ecdsa", 384],
      ["ecdsa", 521],
    ] as const) {
      const key_file = certified(`${type}${bits}`, "-1h:+1h", type, "-b", `${bits}`);
      await look(node({ key_file }));
      execFileSync("ssh-add", ["-q", key_file]);
      for (const file of [key_file, `${key_file}-cert.pub`]) rmSync(file);
      await look(node({ key_file: `${key_file}.pub` }));
    }
  });

  it("logs in with a FIDO key through the agent", async () => {
    const token = new FidoToken();
    await authorize(token.publicLine);
    const key_file = user.write("id_ed25519_sk", token.privateFile);
    await assert.rejects(look(node({ key_file })), { code: "ssh-key-invalid", message: /FIDO.*\n.*ssh-add/ });
    await token.startAgent(user);
    token.touched = false;
    await assert.rejects(look(node({ key_file })), { code: "ssh-auth-failed", message: /The agent did not sign/ });
    token.touched = true;
    await look(node({ key_file }));
  });

  it("accepts a hashed known_hosts entry of any type, in strict mode", async () => {
    await on(NODE, "ssh-keygen -A");
    await configure(
      NODE,
      ["ed25519", "ecdsa", "rsa"].map((type) => `HostKey /etc/ssh/ssh_host_${type}_key`).join("\n"),
    );
    for (const type of ["ed25519", "ecdsa", "rsa"]) {
      const file = user.write(type, `${address} ${await on(NODE, `cat /etc/ssh/ssh_host_${type}_key.pub`)}\n`);
      keygen("-H", "-f", file);
      await look(node({ known_hosts_file: file, strict_host_keys: true }));
    }
  });

  it("keeps within MaxSessions and a bastion's MaxStartups", async () => {
    await configure(NODE, "MaxSessions 2");
    await configure(GATE, "MaxStartups 1\nMaxSessions 0");
    const numbers = Array.from({ length: 24 }, (_, i) => i);
    // Each key file makes a route, and so a connection, of its own.
    const settings = (i: number) => ({
      key_file: user.write(`key${i % 12}`, readFileSync(SSH_KEY)),
      bastion: { ...bastion, key_file: SSH_KEY },
    });
    await Promise.all(numbers.map((i) => look(node(settings(i)))));
    await Promise.all(numbers.map(() => node().run("wait", sh`sleep 0.1`)));
    assert.equal(await on(GATE, "journalctl -u ssh | grep -c 'Accepted publickey'"), "1");
  });

  it("warns of nothing under MaxSessions 1, where a long command holds up no other", async () => {
    await configure(NODE, "MaxSessions 1");
    const long = node().run("wait", sh`touch /root/holding; until [ -e /root/released ]; do sleep 0.1; done`);
    await eventually(() => exists("/root/holding"));
    await Promise.all(Array.from({ length: 24 }, () => look(node())));
    await node().run("release", sh`touch /root/released`);
    await long;
    for (let i = 0; i < 24; i++) await look(node());
    assert.deepEqual(
      user.log.filter((line) => line.includes("trying again")),
      [],
    );
  });

  it("says when the bastion forbids forwarding", async () => {
    await configure(GATE, "AllowTcpForwarding no");
    await assert.rejects(look(node({ bastion })), { code: "ssh-forward-refused" });
  });

  it("follows ProxyJump and ProxyCommand, and forwards a port", async () => {
    const ssh = `ssh -F /dev/null -i ${SSH_KEY} -o UserKnownHostsFile=${user.home}/seen -o StrictHostKeyChecking=accept-new`;
    user.write(
      ".ssh/config",
      `Host jumped\n ProxyJump ${bastion.address}\nHost piped\n ProxyCommand ${ssh} -W %h:%p %r@${bastion.address}
      Host jumped piped\n HostName ${address}\nHost *\n User ${SSH_USER}\n IdentityFile ${SSH_KEY}\n`,
    );
    for (const alias of ["jumped", "piped"]) {
      const stream = await user.host(alias, { user: undefined }).forward("127.0.0.1", 22);
      stream.end("not SSH\n");
      assert.match((await buffer(stream)).toString(), /^SSH-2.0-OpenSSH/);
    }
  });

  it("runs a detached step once, across drops at the machine and at the bastion", async () => {
    const script = sh`echo start >>/root/starts; until [ -e /root/go ]; do sleep 0.1; done; echo done`;
    const result = node({ bastion }).runDetached("init", script);
    await eventually(() => exists("/root/starts"));
    assert.equal(await on(NODE, "find /run/kubewright -type f -perm /077"), "");
    for (const number of [NODE, GATE]) {
      await eventually(async () => (await tryOn(NODE, "pgrep -f '^timeout -k 5 3600'")).status === 0);
      await cutSessions(number);
      await look(node({ bastion }));
    }
    await on(NODE, "touch /root/go");
    assert.deepEqual(await result, { code: 0, stdout: "done\n", stderr: "" });
    assert.equal(await on(NODE, "cat /root/starts /run/kubewright/*.out"), "start");
    assert.ok(user.log.some((line) => line.includes("trying again")));
    // The commands of the lost sessions end too.
    await eventually(async () => (await tryOn(NODE, "pgrep -f '^timeout -k 5 3600'")).status === 1);
  });

  it("makes the next run wait for the step of a cancelled one", async () => {
    const first = node().runDetached(
      "init",
      sh`touch /root/began; until [ -e /root/cancelled ]; do sleep 0.1; done; sleep 3; touch /root/ended`,
    );
    await eventually(() => exists("/root/began"));
    user.cancel.abort(new Error("cancelled"));
    await assert.rejects(first, /cancelled/);
    await on(NODE, "touch /root/cancelled");
    user.cancel = new AbortController();
    const [second] = await Promise.all([
      node().runDetached("init", sh`test -e /root/ended`),
      node().run("look", sh`${awaitRunningStep}; test -e /root/ended`),
    ]);
    assert.equal(second.code, 0);
  });

  it("reports a step that runs too long or is killed", async () => {
    assert.equal((await node().runDetached("init", sh`sleep 600`, { timeoutSeconds: 1 })).code, 124);
    const killed = await node().runDetached("init", sh`systemctl kill -s KILL kubewright-step; sleep 600`);
    assert.match(killed.stderr, /was killed/);
  });

  it("notices a silent network, and goes on when it is back", async () => {
    const script = sh`echo x >>/root/waiting; until [ -e /root/back ]; do sleep 0.1; done; echo back`;
    const running = Promise.all([node({ bastion }), node({ agent: false })].map((host) => host.run("wait", script)));
    await eventually(async () => (await on(NODE, "wc -l </root/waiting")) === "2");
    await look(node());
    await lab("cut", NODE);
    assert.ok(await node().probe());
    await assert.rejects(look(node()), { code: "ssh-unreachable" });
    await eventually(() => user.log.filter((line) => line.includes("no answer to keepalives")).length === 2);
    await on(NODE, "touch /root/back");
    await lab("mend", NODE);
    assert.deepEqual(await running, ["back\n", "back\n"]);
    assert.equal(await node().probe(), undefined);
  });

  it("lets a process end while its connections are idle", () => {
    const machine = user.machine(address, { user: SSH_USER, key_file: SSH_KEY, bastion });
    const program = `
      import { hostFor } from "./plugin/ssh/host.ts";
      import { sh } from "./plugin/ssh/shell.ts";
      const ctx = { logger: { debug() {}, info() {}, warn() {} }, signal: new AbortController().signal };
      await hostFor(ctx, ${JSON.stringify(machine)}).run("look", sh\`sleep 0.2\`);
      setTimeout(() => process.exit(1), 40_000).unref();`;
    execFileSync(process.execPath, ["--import", "tsx", "--input-type=module", "-e", program]);
  });

  it("refuses a rebuilt machine until it is trusted", async () => {
    await look(node());
    await lab("replace", NODE);
    await assert.rejects(look(node()), { code: "ssh-host-key-changed" });
    const fingerprint = (await on(NODE, "ssh-keygen -lf /etc/ssh/ssh_host_ed25519_key.pub")).split(" ")[1];
    await trustMachine(user.ctx, user.machine(address), fingerprint);
    await look(node());
  });
});
