import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { createHmac, createPrivateKey, generateKeyPairSync } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import ssh2, { type ParsedKey } from "ssh2";
import { fingerprintOf } from "../../plugin/ssh/known-hosts.js";
import type { SshSettings } from "../../plugin/settings/machine.js";
import { routeTo } from "../../plugin/ssh/route.js";
import { sh } from "../../plugin/ssh/shell.js";
import { trustMachine } from "../../plugin/ssh/trust.js";
import { keyFile, keygen, startAgent } from "./agents.js";
import { User } from "./fixture.js";
import { newKey, publicLine } from "./server.js";

const parse = (key: string) => ssh2.utils.parseKey(key) as ParsedKey;

describe("logging in", () => {
  const user = new User();
  const logIn = (address: string, ssh?: SshSettings) => user.host(address, ssh).run("look", sh`true`);
  const encrypted = (type: "sec1" | "pkcs8") =>
    createPrivateKey(user.key).export({ type, format: "pem", cipher: "aes-256-cbc", passphrase: "sesame" });

  describe("with credentials", () => {
    it("takes a key from a secret, with Windows line ends, or from its usual place", async () => {
      const { address } = await user.server();
      await assert.rejects(logIn(address, { key_secret: "key" }), { code: "ssh-credential-missing" });
      user.secrets.set("key", user.key.replaceAll("\n", "\r\n"));
      await logIn(address, { key_secret: "key" });
      user.write(".ssh/id_ecdsa", user.key);
      await logIn(address, {});
    });

    it("opens an encrypted key, or says what is wrong with it", async () => {
      const { address } = await user.server();
      user.secrets.set("phrase", "sesame");
      for (const type of ["sec1", "pkcs8"] as const) {
        const key_file = user.write(type, encrypted(type));
        await assert.rejects(logIn(address, { key_file }), { code: "ssh-key-encrypted" });
        await logIn(address, { key_file, passphrase_secret: "phrase" });
      }
      await assert.rejects(logIn(address, { key_file: user.write("pub", publicLine(user.key)) }), {
        code: "ssh-key-invalid",
      });
    });

    it("uses the agent for an encrypted key, and key files when the agent is empty", async () => {
      const { address } = await user.server();
      await startAgent(user, keyFile(user, "other"), user.write("plain", user.key));
      await logIn(address, { key_file: user.write("key", encrypted("sec1")) });
      execFileSync("ssh-add", ["-qD"], { stdio: "ignore" });
      user.write(".ssh/id_ecdsa", user.key);
      await logIn(address, {});
    });

    it("sends a wrong password only once", async () => {
      const server = await user.server({ password: "right" });
      await assert.rejects(logIn(server.address, { password_file: user.write("a", "wrong") }), {
        code: "ssh-auth-failed",
      });
      await logIn(server.address, { password_file: user.write("b", "right\n") });
      assert.deepEqual(server.passwordsSeen, ["wrong", "right"]);
    });
  });

  describe("through a bastion", () => {
    it("shares one connection to it, made with its own key, and records each machine by name", async () => {
      const authorized = newKey();
      const bastion = await user.server({ authorized });
      const machines = [await user.server(), await user.server(), await user.server()];
      const ssh = {
        key_file: user.write("key", user.key),
        bastion: { address: `gate@${bastion.address}`, key_file: user.write("gate", authorized) },
      };
      await Promise.all(machines.map(({ address }) => logIn(address, ssh)));
      assert.equal(bastion.logins, 1);
      const recorded = readFileSync(join(user.home, ".kubewright/known_hosts"), "utf8");
      for (const { port } of [bastion, ...machines]) assert.ok(recorded.includes(`[127.0.0.1]:${port} `));
      bastion.drop();
      await logIn(machines[0]!.address, ssh);
      assert.equal(bastion.logins, 2);
      await assert.rejects(logIn("127.0.0.1:1", ssh), { code: "ssh-unreachable", message: /from the bastion gate@/ });
    });

    it("refuses its changed key until its address is trusted", async () => {
      const [bastion, node] = [await user.server(), await user.server()];
      const ssh = { key_file: user.write("key", user.key), bastion: { address: bastion.address } };
      await logIn(node.address, ssh);
      bastion.behaviour.hostKeys = [newKey()];
      bastion.drop();
      await assert.rejects(logIn(node.address, ssh), { message: new RegExp(`kubewright trust ${bastion.address}$`) });
      await trustMachine(user.ctx, user.machine(bastion.address, ssh), undefined, [user.machine(node.address, ssh)]);
      await logIn(node.address, ssh);
    });

    it("never gives it the machine's password", async () => {
      const bastion = await user.server({ password: "secret" });
      const ssh = { password_file: user.write("password", "secret"), bastion: { address: bastion.address } };
      await assert.rejects(logIn("127.0.0.1:1", ssh), { code: "ssh-auth-failed", message: /the bastion/ });
      assert.deepEqual(bastion.passwordsSeen, []);
    });
  });

  describe("by ~/.ssh/config", () => {
    it("follows aliases, includes and chains of jumps", async () => {
      const [outer, inner, node] = [await user.server(), await user.server(), await user.server()];
      user.write("keys/ops", user.key);
      user.write(".ssh/conf.d/site", `Host node\n Port ${node.port}\n ProxyJump outer,inner:${inner.port}\n`);
      user.write(
        ".ssh/config",
        `Include conf.d/*\r\nHost outer\r\n Port=${outer.port}\r\nHost *\r\n hostname 127.0.0.1\r\n User ops\r\n IdentityFile ~/keys/%r\r\n`,
      );
      assert.equal(await user.host("node", { user: undefined }).run("look", sh`echo $SUDO_USER`), "ops\n");
      assert.deepEqual([outer.logins, inner.logins, node.logins], [1, 1, 1]);
    });

    it("runs a ProxyCommand", async () => {
      const { port } = await user.server();
      const relay = user.write(
        "relay.cjs",
        `process.stdin.pipe(require("net").connect(+process.argv[2], "127.0.0.1")).on("close", process.exit).pipe(process.stdout)`,
      );
      user.write(
        ".ssh/config",
        `Host node\n HostName 127.0.0.1\n Port 1\n ProxyCommand ${process.execPath} ${relay} ${port}\n`,
      );
      await logIn("node");
    });

    it("yields to the inputs, and refuses a loop of jumps", async () => {
      user.write(".ssh/config", "Host a\n User ops\n Port 2\n ProxyJump b\nHost b\n ProxyJump a\n");
      const route = await routeTo(user.machine("a:3", { bastion: { address: "none" } }));
      assert.deepEqual([route.user, route.port, route.via], ["ada", 3, undefined]);
      await assert.rejects(routeTo(user.machine("a")), { code: "ssh-config-invalid" });
    });
  });

  describe("host keys", () => {
    it("refuses a changed key before offering a password, until the machine is trusted", async () => {
      const server = await user.server({ password: "secret" });
      await logIn(server.address);
      const rebuilt = newKey();
      server.behaviour.hostKeys = [rebuilt];
      server.drop();
      const ssh = { password_file: user.write("password", "secret") };
      await assert.rejects(logIn(server.address, ssh), {
        code: "ssh-host-key-changed",
        message: /kubewright trust 127/,
      });
      const machine = user.machine(server.address, ssh);
      await assert.rejects(trustMachine(user.ctx, machine, "SHA256:other"), { code: "ssh-fingerprint-mismatch" });
      await trustMachine(user.ctx, machine, fingerprintOf(parse(rebuilt).getPublicSSH()));
      assert.deepEqual(server.passwordsSeen, []);
      await logIn(server.address, ssh);
      assert.equal(readFileSync(join(user.home, ".kubewright/known_hosts"), "utf8").trim().split("\n").length, 1);
    });

    it("in strict mode, accepts only a key on record, hashed and of any type", async () => {
      const rsa = generateKeyPairSync("rsa", { modulusLength: 1024 }).privateKey;
      const onRecord = rsa.export({ type: "pkcs1", format: "pem" }).toString();
      const { address, port } = await user.server({ hostKeys: [newKey(), onRecord] });
      const ssh = { key_file: user.write("key", user.key), strict_host_keys: true };
      user.write(".ssh/known_hosts", `127.0.0.1 ${publicLine(onRecord)}\n`);
      await assert.rejects(logIn(address, ssh), { code: "ssh-host-key-unknown" });
      const hash = createHmac("sha1", "salt").update(`[127.0.0.1]:${port}`).digest("base64");
      user.write(".ssh/known_hosts", `# mine\n|1|${btoa("salt")}|${hash} ${publicLine(onRecord)}\n`);
      await logIn(address, ssh);
    });

    it("says in strict mode that a certificate authority does not count", async () => {
      const { address } = await user.server();
      user.write(".ssh/config", "StrictHostKeyChecking Yes");
      user.write(".ssh/known_hosts", `@cert-authority * ${publicLine(newKey())}\n`);
      await assert.rejects(logIn(address), { code: "ssh-host-key-unknown", message: /host certificates.*\n.*trust/ });
    });

    it("refuses a known_hosts in UTF-16, in which no key would be found", async () => {
      const { address } = await user.server();
      user.write(".ssh/known_hosts", Buffer.from(`\uFEFF* ${publicLine(newKey())}\r\n`, "utf16le"));
      await assert.rejects(logIn(address), { code: "ssh-known-hosts-unusable", message: /UTF-16/ });
    });

    it("follows RevokedHostKeys, as a list of keys or a revocation list, and needs the file", async () => {
      const key = newKey();
      const [revoked, other] = [await user.server({ hostKeys: [key] }), await user.server()];
      keygen("-k", "-f", join(user.home, "krl"), user.write("list", `${publicLine(key)}\n`));
      for (const name of ["list", "krl"]) {
        user.write(".ssh/config", `RevokedHostKeys ~/${name}`);
        await assert.rejects(logIn(revoked.address), { code: "ssh-host-key-revoked" });
        await logIn(other.address);
      }
      user.write(".ssh/config", "RevokedHostKeys ~/lost");
      await assert.rejects(logIn(other.address), { code: "ssh-known-hosts-unusable" });
    });

    it("refuses a revoked key", async () => {
      const key = newKey();
      const { address } = await user.server({ hostKeys: [key] });
      user.write(".ssh/known_hosts", `@revoked * ${publicLine(key)}\n`);
      await assert.rejects(logIn(address), { code: "ssh-host-key-revoked" });
      await assert.rejects(trustMachine(user.ctx, user.machine(address)), { code: "ssh-host-key-revoked" });
    });
  });
});
