import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { userInfo } from "node:os";
import { join } from "node:path";
import fc from "fast-check";
import { mapLocalFiles } from "../../orchestrator/workflows/local-files.js";
import type { SshSettings } from "../../plugin/settings/machine.js";
import { type Route, routeTo } from "../../plugin/ssh/route.js";
import { until, User } from "./fixture.js";

const hopsOf = (route?: Route): string[] =>
  route ? [...hopsOf(route.via), `${route.user}@${route.host}:${route.port}`] : [];

describe("OpenSSH's configuration", () => {
  const user = new User();
  const me = userInfo().username;
  const resolve = (config: string | Buffer, address = "node", ssh: SshSettings = {}): Promise<Route> => {
    user.write(".ssh/config", config);
    return routeTo(user.machine(address, { user: undefined, ...ssh }));
  };

  it("reads yes in any case and spelling", async () => {
    for (const word of ["Yes", "TRUE", '"yes"']) {
      const { hostKeys, identitiesOnly } = await resolve(`StrictHostKeyChecking ${word}\nIdentitiesOnly=${word}`);
      assert.deepEqual([hostKeys.strict, identitiesOnly], [true, true], word);
    }
    for (const word of ["ask", "accept-new", "off"])
      assert.ok(!(await resolve(`StrictHostKeyChecking ${word}`)).hostKeys.strict);
  });

  it("runs Match exec, also for an account without a shell", async () => {
    for (const [port, shell] of ["/bin/sh", "/usr/sbin/nologin"].entries()) {
      process.env.SHELL = shell;
      const config = `Match exec "false"\n Port 9\nMatch exec "test %h = node"\n Port ${port + 1}`;
      assert.equal((await resolve(config)).port, port + 1);
    }
  });

  it("does other work while a Match exec runs, and runs it once for many operations", async () => {
    const config = 'Match exec "echo >>~/runs; until [ -e ~/go ]; do sleep 0.05; done"\n Port 2';
    const routes = Promise.all([resolve(config), routeTo(user.machine("node", { user: undefined }))]);
    await until(() => existsSync(join(user.home, "runs")));
    user.write("go", "");
    assert.deepEqual(
      (await routes).map(({ port }) => port),
      [2, 2],
    );
    assert.equal(readFileSync(join(user.home, "runs"), "utf8"), "\n");
  });

  it("lets Match see the user of the settings", async () => {
    assert.equal((await resolve("Match user ada\n Port 7", "node", { user: "ada" })).port, 7);
  });

  it("takes the first of ProxyCommand and ProxyJump", async () => {
    const piped = await resolve("Host node\n ProxyCommand relay %h %p\nHost !gate *\n ProxyJump gate");
    assert.deepEqual([piped.proxyCommand, piped.via], ["relay node 22", undefined]);
    const jumped = await resolve("Host node\n ProxyJump gate\nHost !gate *\n ProxyCommand relay");
    assert.deepEqual([jumped.proxyCommand, jumped.via?.host], [undefined, "gate"]);
    const direct = await resolve("Host node\n ProxyCommand none\nHost !gate *\n ProxyJump gate");
    assert.deepEqual([direct.proxyCommand, direct.via], [undefined, undefined]);
  });

  it("reads every form of a jump, and gives a jump host the local user", async () => {
    const route = await resolve("Host node\n ProxyJump ssh://a@one:1,[::1]:2,b@127.0.0.3", "node", { user: "ada" });
    assert.deepEqual(hopsOf(route), ["a@one:1", `${me}@::1:2`, "b@127.0.0.3:22", "ada@node:22"]);
  });

  it("reaches a bastion directly although `Host *` names it as the jump", async () => {
    assert.deepEqual(hopsOf(await resolve("Host *\n User u\n ProxyJump gate")), ["u@gate:22", "u@node:22"]);
  });

  it("gives the bastion of the settings its configured user, and else that of the machines", async () => {
    const ssh = { user: "ada", bastion: { address: "gate" } };
    const users = [];
    for (const line of ["User jump", `User ${me}`, "Port 2"]) {
      users.push((await resolve(`Host gate\n ${line}`, "node", ssh)).via?.user);
    }
    assert.deepEqual(users, ["jump", me, "ada"]);
  });

  it("expands tokens and variables in the paths of keys as ssh does in those of sockets", async () => {
    const path = "/${HOME}/%C-%h-%i-%k-%L-%l-%n-%p-%r-%u-%%";
    const route = await resolve(
      `HostName real\nHostKeyAlias known\nPort 2\nIdentityFile ${path}\nIdentityAgent ${path}`,
    );
    assert.deepEqual(route.identityFiles, [route.agentSocket]);
  });

  it("reads the files of host keys that it names", async () => {
    const { files } = (await resolve('UserKnownHostsFile "/my keys/%h" /more\nGlobalKnownHostsFile none')).hostKeys;
    assert.deepEqual(files, [join(user.home, ".kubewright/known_hosts"), "/my keys/node", "/more"]);
    assert.ok((await resolve("Port 2")).hostKeys.files.includes(join(user.home, ".ssh/known_hosts")));
  });

  it("is not read with config_file: none, which no engine takes for a path", async () => {
    const ssh = mapLocalFiles({ config_file: "none" }, (path) => `/blueprint/${path}`);
    assert.equal((await resolve("Port 2\nNonsense", "node", ssh)).port, 22);
  });

  it("names what is wrong with it", async () => {
    const refused = (message: RegExp) => ({ code: "ssh-config-invalid", message });
    await assert.rejects(resolve("Host node\n Prot 2"), refused(/config: line 2: Bad configuration option: prot/));
    await assert.rejects(resolve("# mine\rHost node\r Port 2\r"), refused(/carriage return/));
    await assert.rejects(resolve("\uFEFFHost node\n"), refused(/byte order mark/));
    await assert.rejects(resolve(Buffer.from("\uFEFFHost node\n", "utf16le")), refused(/Save the file as UTF-8/));
    await assert.rejects(resolve("", "node", { config_file: join(user.home, "lost") }), refused(/lost: No such file/));
    await assert.rejects(resolve("ProxyCommand relay\nProxyUseFdpass yes"), refused(/ProxyUseFdpass/));
  });

  it("needs OpenSSH's client only if there is a file to read", async () => {
    process.env.PATH = user.home;
    assert.equal((await routeTo(user.machine("node"))).port, 22);
    await assert.rejects(resolve("Port 2"), { code: "ssh-config-invalid", message: /ssh is not on the PATH/ });
  });

  it("resolves generated files as ssh -G does", async () => {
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
    const property = fc.asyncProperty(
      fc.array(block, { minLength: 1, maxLength: 5 }),
      one("\n", "\r\n\t"),
      async (blocks, end) => {
        const route = await resolve(["Host gate", "HostName gate", ...blocks.flat(2), ""].join(end));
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
    await fc.assert(property, { seed: 1, numRuns: 60 });
  });
});
