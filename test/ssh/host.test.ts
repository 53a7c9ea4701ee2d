import assert from "node:assert/strict";
import { createHash, randomBytes } from "node:crypto";
import { once } from "node:events";
import { createWriteStream, existsSync, readFileSync } from "node:fs";
import { createServer, type AddressInfo } from "node:net";
import { join } from "node:path";
import { Readable, Writable } from "node:stream";
import { text } from "node:stream/consumers";
import { sh } from "../../plugin/ssh/shell.js";
import { until, User } from "./fixture.js";

describe("a host", () => {
  const user = new User();

  it("returns exactly the script's output and status, whatever the profile prints", async () => {
    const server = await user.server({ profile: "echo Welcome; echo warning >&2; trap 'echo Bye' EXIT; umask 077" });
    const script = sh`printf '%s %s %s' "$LC_ALL" "$SUDO_USER" "$(umask)"; printf é >&2; exit 3`;
    assert.deepEqual(await user.host(server.address).attempt("look", script), {
      code: 3,
      stdout: "C ada 0022",
      stderr: "é",
    });
  });

  it("stops a script at its first failure, and reports it without secrets", async () => {
    const host = user.host((await user.server()).address);
    const script = sh`echo bad token abcdef.0123456789abcdef >&2; false; echo went on`;
    await assert.rejects(host.run("join", script), {
      code: "command-failed",
      message: /^127\.0\.0\.1:\d+: join: .*status 1\.\nbad token \[redacted\]\nMend/,
    });
  });

  it("keeps scripts, however long, off every command line", async () => {
    const server = await user.server();
    const script = sh`: ${"hunter2".repeat(40_000)}; cat /proc/$$/cmdline /proc/$PPID/cmdline; env`;
    assert.doesNotMatch(await user.host(server.address).run("look", script), /hunter2/);
    assert.equal(server.commands.length, 1);
    assert.doesNotMatch(server.commands[0]!, /hunter2|[\\!\n]/);
  });

  it("passes binary input on, and fails if the input does", async () => {
    const host = user.host((await user.server()).address);
    const data = randomBytes(3_000_000);
    const sum = await host.run("upload", sh`sha256sum`, { input: () => Readable.from([data]) });
    assert.equal(sum.slice(0, 64), createHash("sha256").update(data).digest("hex"));
    const broken = () =>
      new Readable({
        read() {
          this.destroy(new Error("disk gone"));
        },
      });
    await assert.rejects(host.run("upload", sh`cat`, { input: broken }), /disk gone/);
  });

  it("runs one script after another in one root shell, and none sees what the last has set", async () => {
    const server = await user.server({ profile: "echo welcome; echo noise >&2" });
    const host = user.host(server.address);
    await host.run("first", sh`export LEFT=over; cd /tmp; umask 077; echo one; echo two >&2`);
    const second = await host.attempt("second", sh`cat; echo "\${LEFT-unset} $PWD $(umask)"`);
    assert.deepEqual(second, { code: 0, stdout: "unset / 0022\n", stderr: "" });
    assert.equal(server.commands.length, 1);
  });

  it("gives a new shell to the script after one that failed, and so none of its late output", async () => {
    const host = user.host((await user.server()).address);
    const [go, done] = [`${user.home}/go`, `${user.home}/done`];
    const late = sh`(trap '' PIPE; until [ -e ${go} ]; do sleep 0.05; done; echo late || :; : >${done}) &`;
    assert.equal((await host.attempt("fail", sh`${late} exit 3`)).code, 3);
    assert.equal(await host.run("next", sh`: >${go}; until [ -e ${done} ]; do sleep 0.05; done; echo own`), "own\n");
  });

  it("never runs input that a script has left unread", async () => {
    const host = user.host((await user.server()).address);
    const program = `touch ${user.home}/ran`;
    await host.run("first", sh`:`);
    await host.run("ignore", sh`:`, { input: () => Readable.from([`${program.length}\n${program}`]) });
    assert.equal(await host.run("look", sh`sleep 0.3; ls ${user.home} | grep -cx ran || :`), "0\n");
  });

  it("lends no root shell to a caller without the sudo password", async () => {
    const { address } = await user.server({ sudoPassword: "right" });
    const key_file = user.write("key", user.key);
    await user.host(address, { key_file, sudo_password_file: user.write("sudo", "right") }).run("first", sh`:`);
    for (const step of ["second", "third"]) {
      await assert.rejects(user.host(address, { key_file }).run(step, sh`:`), { code: "sudo-password-needed" });
    }
  });

  it("shares one connection, within the server's limit on sessions", async () => {
    const server = await user.server({ maxSessions: 2 });
    const numbers = Array.from({ length: 12 }, (_, i) => `${i}`);
    const said = await Promise.all(numbers.map((n) => user.host(server.address).run("say", sh`printf ${n}`)));
    assert.deepEqual([said, server.logins], [numbers, 1]);
  });

  it("warns of nothing on a server that gives one session at a time", async () => {
    const server = await user.server({ maxSessions: 1 });
    const numbers = Array.from({ length: 20 }, (_, i) => `${i}`);
    const said = await Promise.all(numbers.map((n) => user.host(server.address).run("say", sh`printf ${n}`)));
    assert.deepEqual(said, numbers);
    assert.deepEqual(
      user.log.filter((line) => line.includes("trying again")),
      [],
    );
  });

  it("opens a further connection while a long command holds the only session", async () => {
    const server = await user.server({ maxSessions: 1 });
    const [began, go] = [`${user.home}/began`, `${user.home}/go`];
    const long = user.host(server.address).run("wait", sh`: >${began}; until [ -e ${go} ]; do sleep 0.1; done`);
    await until(() => existsSync(began));
    await user.host(server.address).run("end the wait", sh`: >${go}`);
    await long;
    assert.equal(server.logins, 2);
  });

  it("reaches more machines through one login at a bastion than it dials at a time", async () => {
    const [gate, server] = [await user.server(), await user.server()];
    const ssh = { key_file: user.write("key", user.key), bastion: { address: gate.address } };
    // The test's bastion leads every name to loopback.
    const probeAll = () =>
      Promise.all(Array.from({ length: 70 }, (_, i) => user.host(`node${i}.invalid:${server.port}`, ssh).probe()));
    assert.deepEqual([await probeAll(), gate.logins, server.logins], [Array(70).fill(undefined), 1, 70]);
  });

  it("starts fewer than ten proxy commands at a time, as each logs in to the bastion", async () => {
    const server = await user.server();
    const [starts, go] = [user.write("starts", ""), `${user.home}/go`];
    const relay = `echo >>${starts}; until [ -e ${go} ]; do sleep 0.1; done
      exec 3<>/dev/tcp/127.0.0.1/${server.port}; cat <&3 & exec cat >&3`;
    const config_file = user.write("config", `ProxyCommand bash ${user.write("relay", relay)}\n`);
    const ssh = { key_file: user.write("key", user.key), config_file };
    const hosts = Array.from({ length: 12 }, (_, i) => user.host(`node${i}.invalid`, ssh));
    await Promise.all(hosts.map((host) => host.sshHost));
    const probes = Promise.all(hosts.map((host) => host.probe()));
    await until(() => readFileSync(starts).length >= 8);
    // A login of another kind is not held up, and meanwhile any further command would have started.
    await user.host(server.address).run("look", sh`:`);
    assert.equal(readFileSync(starts).length, 8);
    user.write("go", "");
    assert.deepEqual(await probes, Array(12).fill(undefined));
  });

  it("gives sudo its password, and says when that is missing or wrong", async () => {
    const server = await user.server({ sudoPassword: "it's $ecret" });
    const ssh = { key_file: user.write("key", user.key) };
    const cat = (more: object) =>
      user.host(server.address, { ...ssh, ...more }).run("cat", sh`cat`, { input: () => Readable.from(["data"]) });
    await assert.rejects(cat({}), { code: "sudo-password-needed" });
    await assert.rejects(cat({ sudo_password_file: user.write("wrong", "no") }), { code: "sudo-password-wrong" });
    assert.equal(await cat({ sudo_password_file: user.write("right", "it's $ecret\n") }), "data");
  });

  it("tries a wrong sudo password once, however many commands wait for it", async () => {
    const server = await user.server({ sudoPassword: "right" });
    const ssh = { key_file: user.write("key", user.key), sudo_password_file: user.write("password", "wrong") };
    const look = () => user.host(server.address, ssh).run("look", sh`true`);
    await Promise.all([1, 2, 3, 4].map(() => assert.rejects(look(), { code: "sudo-password-wrong" })));
    assert.equal(server.commands.filter((command) => command.includes("sudo -S")).length, 1);
  });

  it("tells a login shell that refuses from a sudo that does", async () => {
    const server = await user.server({ profile: "echo This account is not available.; exit 1" });
    const host = user.host(server.address);
    await assert.rejects(host.run("look", sh`true`), { code: "ssh-shell-failed", message: /not available/ });
    server.behaviour.profile = "echo ada is not in the sudoers file. >&2; exit 1";
    await assert.rejects(host.run("look", sh`true`), { code: "sudo-refused" });
  });

  it("sends a command again when the connection drops under it", async () => {
    const server = await user.server();
    const mark = join(user.home, "mark");
    const script = sh`if [ -e ${mark} ]; then echo again; else touch ${mark}; while [ -e ${mark} ]; do sleep 0.1; done; fi`;
    const result = user.host(server.address).run("wait", script);
    await until(() => existsSync(mark));
    server.drop();
    assert.equal(await result, "again\n");
  });

  it("goes on with a download where a drop stopped it", async () => {
    const server = await user.server();
    const data = randomBytes(6_000_000);
    const chunks: Buffer[] = [];
    const to = new Writable({
      write(chunk: Buffer, _encoding, done) {
        if (chunks.push(chunk) === 1) server.drop();
        done();
      },
    });
    await user.host(server.address).download("fetch", user.write("a file", data), to);
    assert.ok(Buffer.concat(chunks).equals(data));
    assert.equal(server.logins, 2);
  });

  it("fails a download from a missing file or into an unwritable one", async () => {
    const host = user.host((await user.server()).address);
    const copy = join(user.home, "copy");
    await assert.rejects(host.download("fetch", join(user.home, "none"), createWriteStream(copy)), {
      code: "command-failed",
    });
    assert.equal(readFileSync(copy, "utf8"), "");
    await assert.rejects(host.download("fetch", user.write("f", "x"), createWriteStream(user.home)), /EISDIR/);
  });

  it("ends a command that runs too long", async () => {
    const host = user.host((await user.server()).address);
    await assert.rejects(host.run("wait", sh`sleep 100`, { timeoutSeconds: 0.3 }), { code: "command-timeout" });
  });

  it("stops waiting when cancelled", async () => {
    const mark = join(user.home, "mark");
    const host = user.host((await user.server()).address);
    const result = host.run("wait", sh`touch ${mark}; while [ -e ${mark} ]; do sleep 0.1; done`);
    await until(() => existsSync(mark));
    user.cancel.abort(new Error("cancelled"));
    await assert.rejects(result, /cancelled/);
  });

  it("says why a machine cannot be reached", async () => {
    const host = user.host("127.0.0.1:1");
    assert.match((await host.probe())!, /ECONNREFUSED/);
    await assert.rejects(host.run("look", sh`true`), { code: "ssh-unreachable" });
  });

  it("forwards a TCP connection", async () => {
    const host = user.host((await user.server()).address);
    const service = createServer((socket) => socket.once("data", (data) => socket.end(`got ${data}`))).unref();
    await once(service.listen(0, "127.0.0.1"), "listening");
    const stream = await host.forward("127.0.0.1", (service.address() as AddressInfo).port);
    stream.write("this");
    assert.equal(await text(stream), "got this");
    service.close();
    await assert.rejects(host.forward("127.0.0.1", 1), { code: "ssh-forward-failed" });
  });
});
