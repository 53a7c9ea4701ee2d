import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { userInfo } from "node:os";
import { join } from "node:path";
import fc from "fast-check";
import { mapLocalFiles } from "../../orchestrator/workflows/local-files.js";
import type { SshSettings } from "../../plugin/ssh/machine.js";
import { type Route, routeTo } from "../../plugin/ssh/route.js";
import { User } from "./fixture.js";

const hopsOf = (route?: Route): string[] =>
  route ? [...hopsOf(route.via), `${route.user}@${route.host}:${route.port}`] : [];

describe("OpenSSH's configuration", () => {
  const user = new User();
  const me = userInfo().username;
  const resolve = (config: string | Buffer, address = "node", ssh: SshSettings = {}): Route => {
    user.write(".ssh/config", config);
    return routeTo(user.machine(address, { user: undefined, ...ssh }));
  };

  it("reads yes in any case and spelling", () => {
    for (const word of ["Yes", "TRUE", '"yes"']) {
      const { hostKeys, identitiesOnly } = resolve(`StrictHostKeyChecking ${word}\nIdentitiesOnly=${word}`);
      assert.deepEqual([hostKeys.strict, identitiesOnly], [true, true], word);
    }
    for (const word of ["ask", "accept-new", "off"])
      assert.ok(!resolve(`StrictHostKeyChecking ${word}`).hostKeys.strict);
  });

  it("runs Match exec, also for an account without a shell", () => {
    for (const [port, shell] of ["/bin/sh", "/usr/sbin/nologin"].entries()) {
      process.env.SHELL = shell;
      const config = `Match exec "false"\n Port 9\nMatch exec "test %h = node"\n Port ${port + 1}`;
      assert.equal(resolve(config).port, port + 1);
    }
  });

  it("lets Match see the user of the settings", () => {
    assert.equal(resolve("Match user ada\n Port 7", "node", { user: "ada" }).port, 7);
  });

  it("takes the first of ProxyCommand and ProxyJump", () => {
    const piped = resolve("Host node\n ProxyCommand relay %h %p\nHost !gate *\n ProxyJump gate");
    assert.deepEqual([piped.proxyCommand, piped.via], ["relay node 22", undefined]);
    const jumped = resolve("Host node\n ProxyJump gate\nHost !gate *\n ProxyCommand relay");
    assert.deepEqual([jumped.proxyCommand, jumped.via?.host], [undefined, "gate"]);
    const direct = resolve("Host node\n ProxyCommand none\nHost !gate *\n ProxyJump gate");
    assert.deepEqual([direct.proxyCommand, direct.via], [undefined, undefined]);
  });

  it("reads every form of a jump, and gives a jump host the local user", () => {
    const route = resolve("Host node\n ProxyJump ssh://a@one:1,[::1]:2,b@127.0.0.3", "node", { user: "ada" });
    assert.deepEqual(hopsOf(route), ["a@one:1", `${me}@::1:2`, "b@127.0.0.3:22", "ada@node:22"]);
  });

  it("reaches a bastion directly although `Host *` names it as the jump", () => {
    assert.deepEqual(hopsOf(resolve("Host *\n User u\n ProxyJump gate")), ["u@gate:22", "u@node:22"]);
  });

  it("gives the bastion of the settings its configured user, and else that of the machines", () => {
    const ssh = { user: "ada", bastion: { address: "gate" } };
    const users = ["User jump", `User ${me}`, "Port 2"].map(
      (line) => resolve(`Host gate\n ${line}`, "node", ssh).via?.user,
    );
    assert.deepEqual(users, ["jump", me, "ada"]);
  });

  it("expands tokens and variables in the paths of keys as ssh does in those of sockets", () => {
    const path = "/${HOME}/%C-%h-%i-%k-%L-%l-%n-%p-%r-%u-%%";
    const route = resolve(`HostName real\nHostKeyAlias known\nPort 2\nIdentityFile ${path}\nIdentityAgent ${path}`);
    assert.deepEqual(route.identityFiles, [route.agentSocket]);
  });

  it("reads the files of host keys that it names", () => {
    const { files } = resolve('UserKnownHostsFile "/my keys/%h" /more\nGlobalKnownHostsFile none').hostKeys;
    assert.deepEqual(files, [join(user.home, ".kubewright/known_hosts"), "/my keys/node", "/more"]);
    assert.ok(resolve("Port 2").hostKeys.files.includes(join(user.home, ".ssh/known_hosts")));
  });

  it("is not read with config_file: none, which no engine takes for a path", () => {
    const ssh = mapLocalFiles({ config_file: "none" }, (path) => `/blueprint/${path}`);
    assert.equal(resolve("Port 2\nNonsense", "node", ssh).port, 22);
  });

  it("names what is wrong with it", () => {
    const refused = (message: RegExp) => ({ code: "ssh-config-invalid", message });
    assert.throws(() => resolve("Host node\n Prot 2"), refused(/config: line 2: Bad configuration option: prot/));
    assert.throws(() => resolve("# mine\rHost node\r Port 2\r"), refused(/carriage return/));
    assert.throws(() => resolve("\uFEFFHost node\n"), refused(/byte order mark/));
    assert.throws(() => resolve(Buffer.from("\uFEFFHost node\n", "utf16le")), refused(/Save the file as UTF-8/));
    assert.throws(() => resolve("", "node", { config_file: join(user.home, "lost") }), refused(/lost: No such file/));
    assert.throws(() => resolve("ProxyCommand relay\nProxyUseFdpass yes"), refused(/ProxyUseFdpass/));
  });

  it("needs OpenSSH's client only if there is a file to read", () => {
    process.env.PATH = user.home;
    assert.equal(routeTo(user.machine("node")).port, 22);
    assert.throws(() => resolve("Port 2"), { code: "ssh-config-invalid", message: /ssh is not on the PATH/ });
  });

  it("resolves generated files as ssh -G does", () => {
    const one = fc.constantFrom<string>;
    const heading = one(
      ...["Host node", "Host *", "host n?de other", "Host * !node", "Host real.test", "Match all", "Match final"],
      ...['Match exec "true"', 'Match !exec "true"', "Match host real.*", "Match originalhost node user ops"],
    );
    const setting = one(
      ...["HostName Real.test", "hostname=%h.test", "User ops", 'USER = "dev" # a note', "Port 2222", "Port 22"],
      ...["StrictHostKeyChecking Yes", "StrictHostKeyChecking no", "IdentitiesOnly True", "HostKeyAlias Known"],
      ...["ProxyJump j@gate:2", "ProxyJump none", "ProxyCommand relay -x", "ProxyCommand none", "AddressFamily inet6"],
      ...["IdentityFile /a", 'IdentityFile "/b c"', "CertificateFile /a-cert", "Include extra"],
    );
    const block = fc.tuple(heading, fc.array(setting, { minLength: 1, maxLength: 4 }));
    user.write(".ssh/extra", "Port 3\nHost node\n User included\n");
    const property = fc.property(
      fc.array(block, { minLength: 1, maxLength: 5 }),
      one("\n", "\r\n\t"),
      (blocks, end) => {
        const route = resolve(["Host gate", "HostName gate", ...blocks.flat(2), ""].join(end));
        const printed = execFileSync("ssh", ["-GT", "-F", join(user.home, ".ssh/config"), "node"], {
          encoding: "utf8",
        });
        const all = (name: string) =>
          [...printed.matchAll(new RegExp(`^${name} (.*)$`, "gm"))].map((match) => match[1]);
        const [host, port] = [all("hostname")[0], Number(all("port")[0])];
        assert.deepEqual([route.host, route.port, route.user], [host, port, all("user")[0]]);
        assert.deepEqual(hopsOf(route.via).slice(-1), all("proxyjump"));
        assert.equal(route.proxyCommand, all("proxycommand")[0]);
        assert.deepEqual(
          route.identityFiles,
          all("identityfile").filter((path) => !path!.startsWith("~/.ssh/id_")),
        );
        assert.deepEqual(route.certificateFiles, all("certificatefile"));
        assert.equal(route.identitiesOnly, printed.includes("identitiesonly yes"));
        assert.equal(route.family, printed.includes("addressfamily inet6") ? 6 : undefined);
        assert.equal(route.hostKeys.strict, printed.includes("stricthostkeychecking true"));
        assert.equal(route.hostKeys.name, all("hostkeyalias")[0] ?? (port === 22 ? host : `[${host}]:${port}`));
      },
    );
    fc.assert(property, { seed: 1, numRuns: 60 });
  });
});
