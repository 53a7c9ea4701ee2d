/** Prepares one real machine, without making a cluster of it. */
import assert from "node:assert/strict";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer, request, type RequestListener, type Server } from "node:http";
import { createServer as createTlsServer } from "node:https";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { after, before, describe, it } from "mocha";
import { GATEWAY } from "../../lab/system/layout.js";
import { run } from "../../lab/system/programs.js";
import type { Context } from "../../plugin/context.js";
import { checkPackages } from "../../plugin/host/checks/packages.js";
import { Precedents } from "../../plugin/host/checks/precedents.js";
import { configureHost, hostDrift } from "../../plugin/host/drift.js";
import { readFacts } from "../../plugin/host/checks/facts.js";
import { prepareHost } from "../../plugin/host/prepare.js";
import { releaseHost } from "../../plugin/host/release.js";
import { ensureContainerd, installKubernetes } from "../../plugin/host/software.js";
import type { Host } from "../../plugin/ssh/host.js";
import { sh } from "../../plugin/ssh/shell.js";
import { on, processIdentities, REGISTRY_URL, REPOSITORY_URL, type Site, tryOn, useHosts } from "./harness/index.js";
import { LoneMachine } from "./lone-machine.js";
import { DOCKER_CONTAINERD, installDebs, Publisher } from "./publisher.js";
import type { HostSpec } from "../../plugin/host/system/spec.js";

const HOST = 50;
const PASSWORD = "p@ss 'word\"";
const BASIC = `Basic ${Buffer.from(`ada:${PASSWORD}`).toString("base64")}`;

describe("preparing a machine", () => {
  useHosts([HOST]);
  const servers: Server[] = [];
  let machine: LoneMachine;
  let publisher: Publisher;
  let ctx: Context;
  let site: Site;
  let host: Host;

  const spec = (settings?: object, changes?: Partial<HostSpec>) => machine.spec(settings, changes);

  async function listen(server: Server): Promise<string> {
    servers.push(server.listen(0, GATEWAY));
    await once(server, "listening");
    return `${GATEWAY}:${(server.address() as AddressInfo).port}`;
  }

  /** Passes requests with the right password on to one of the lab's servers. */
  const gate =
    (header: string, status: number, target: (url: string) => string): RequestListener =>
    (incoming, response) => {
      if (incoming.headers[header] !== BASIC) {
        response.writeHead(status, { "www-authenticate": 'Basic realm="test"', "proxy-authenticate": "Basic" }).end();
        return;
      }
      const options = { method: incoming.method, headers: { accept: incoming.headers.accept ?? "*/*" } };
      request(target(incoming.url!), options, (answer) =>
        answer.pipe(response.writeHead(answer.statusCode!, answer.headers)),
      )
        .on("error", () => response.destroy())
        .end();
    };

  const images = () => on(HOST, "ctr -n k8s.io images ls -q");

  before(async () => {
    machine = new LoneMachine(HOST, { password: PASSWORD });
    ({ ctx, site, host } = machine);
    publisher = await Publisher.on(HOST, "deb");
    await publisher.publishContainerdDebs();
    // The service is enabled and must not start, because all hosts share one kernel.
    await on(HOST, "printf '#!/bin/sh\\nexit 101\\n' | install /dev/stdin /usr/sbin/policy-rc.d");
    await installDebs(HOST, "zram-tools");
    await on(HOST, "rm /usr/sbin/policy-rc.d");
    await on(HOST, "systemctl stop containerd; dpkg --purge containerd runc >/dev/null 2>&1");
    await on(HOST, "echo '/swap.img none swap noauto 0 0' >>/etc/fstab");
    await on(
      HOST,
      "sed -i 's/^IPT_SYSCTL/#&/; s/^IPV6=.*/IPV6=no/' /etc/default/ufw; ufw logging off; ufw allow 22/tcp; ufw --force enable",
    );
  });

  after(async () => {
    for (const server of servers) server.close().closeAllConnections();
    await site?.dispose();
  });

  async function findings(of: HostSpec): Promise<string> {
    const found = await checkPackages(ctx, host, await readFacts(host), of);
    return found.map(({ check, message, advice }) => `[${check}] ${message} ${advice}`).join("\n");
  }
  const withDocker = (version: string, containerd = "auto") =>
    spec(
      { package_repository: { ...spec().settings.package_repository, ...publisher.docker, containerd } },
      { version },
    );

  it("is told what it cannot get, and no file changes", async () => {
    await on(HOST, "rm -r /var/lib/apt/lists/*");
    const before = await machine.listFiles();
    assert.equal(await findings(spec()), "");
    assert.match(await findings(spec({}, { version: "1.34.99" })), /no kubeadm 1\.34\.99\. It has 1\.34\.3-1\.1\./);
    assert.match(await findings(withDocker("1.37.4", "distribution")), /\[containerd\] .* up to 1\.7\.\d+, .* 2\.2\.0/);
    assert.deepEqual(await machine.listFiles(), before);
  });

  it("follows a like machine's verdict on the repository, unless it gets other bytes or lists it itself", async () => {
    const [precedents, facts] = [new Precedents(), await readFacts(host)];
    // Only Kubernetes' repository is to be asked.
    facts.versions.containerd = "2.1.0";
    const steps = async (): Promise<string[]> => {
      const before = machine.log.length;
      assert.deepEqual(await checkPackages(ctx, host, facts, spec(), { precedents }), []);
      return machine.log.slice(before).map((line) => line.replace(/^\S+ /, ""));
    };
    const [whole, compared] = [["fetch signing keys", "ask for packages"], "compare the repository"];
    assert.deepEqual([await steps(), await steps()], [whole, [compared]]);

    const url = `${REPOSITORY_URL}/core:/stable:/v1.34/deb/`;
    const list = "/etc/apt/sources.list.d/mine.list";
    await on(HOST, `echo '# ${url}' >${list}`);
    assert.deepEqual(await steps(), [compared, ...whole]);
    await on(HOST, `rm ${list}`);

    const other = new Precedents();
    const evidence = [{ url: `${url}InRelease`, sha256: "0".repeat(64) }];
    let checks = 0;
    const check = () => (checks++, Promise.resolve({ findings: [], evidence }));
    for (let time = 0; time < 2; time++) await other.judge("kind", { host, environment: sh`:`, url }, check);
    assert.equal(checks, 2);
  });

  it("is told of its own entry for the repository, if that has a key that apt refuses", async () => {
    const entry = `deb [signed-by=/srv/expired.asc] ${REPOSITORY_URL}/core:/stable:/v1.34/deb/ /`;
    await on(HOST, `echo '${entry}' >/etc/apt/sources.list.d/mine.list`);
    assert.match(await findings(spec()), /cannot be read\..*sources\.list\.d\/mine\.list/);
    await on(HOST, "rm /etc/apt/sources.list.d/mine.list");
  });

  it("installs nothing from a repository whose key has another fingerprint", async () => {
    await assert.rejects(prepareHost(ctx, host, spec({ package_repository: { url: REPOSITORY_URL } })), {
      code: "repository-key-mismatch",
    });
    await on(HOST, "test ! -e /etc/apt/sources.list.d/kubernetes.list");
  });

  it("lists the versions that there are, for one that there is not", async () => {
    await assert.rejects(prepareHost(ctx, host, spec({}, { version: "1.34.99" })), {
      code: "package-version-missing",
      message: /1\.34\.3-1\.1/,
    });
  });

  it("gets packages, containerd and the role's images through a proxy with a password", async () => {
    const seen: string[] = [];
    const forward = (url: string) => {
      seen.push(url);
      const { port, pathname, search } = new URL(url);
      return (port === "5000" ? REGISTRY_URL : REPOSITORY_URL) + pathname + search;
    };
    const proxy = {
      http: `http://${await listen(createServer(gate("proxy-authorization", 407, forward)))}`,
      username: "ada",
      password_secret: "password",
    };
    assert.deepEqual(await prepareHost(ctx, host, spec({ proxy })), { packageVersion: "1.34.3-1.1" });
    for (const part of ["Release.key", "kubeadm_1.34.3", "containerd_", "/v2/pause/"]) {
      assert.ok(
        seen.some((url) => url.includes(part)),
        part,
      );
    }
    assert.equal(await on(HOST, "apt-mark showhold"), "kubeadm\nkubectl\nkubelet");
    assert.deepEqual((await images()).match(/(?<=\/)[a-z-]+(?=:)/g), ["coredns", "kube-proxy", "pause"]);
    assert.match(await on(HOST, "cat /etc/fstab"), /^#kubewright# \/swap\.img/m);
    assert.equal((await tryOn(HOST, "systemctl is-enabled zramswap")).stdout, "disabled\n");
    assert.match(await on(HOST, "ufw status"), /10250\/tcp +ALLOW/);
    assert.doesNotMatch(await on(HOST, "systemctl show containerd; journalctl -o cat"), /p%40ss/);
  });

  it("takes the proxy away once the inputs drop it", async () => {
    assert.match((await hostDrift(ctx, host, spec())).changes.join("\n"), /remove .*proxy\.env/);
    await configureHost(ctx, host, spec());
    assert.doesNotMatch(await on(HOST, "cat /proc/$(systemctl show -P MainPID containerd)/environ"), /_proxy/);
  });

  it("changes and restarts nothing the second time", async () => {
    const state = async () => [
      await processIdentities([HOST], ["containerd"]),
      await on(HOST, "find /etc /usr/bin /opt /var/lib/kubewright -type f -printf '%p %C@\\n'"),
    ];
    const first = await state();
    await prepareHost(ctx, host, spec());
    assert.deepEqual(await state(), first);
    assert.deepEqual(await hostDrift(ctx, host, spec()), { changes: [], gpus: 0 });
  });

  it("finds and repairs what was changed by hand", async () => {
    await on(
      HOST,
      "sed -i s/true/false/ /etc/containerd/config.toml; echo 0 >/proc/sys/net/ipv4/ip_forward; ufw delete allow 10250/tcp",
    );
    assert.deepEqual((await hostDrift(ctx, host, spec())).changes, [
      "write /etc/containerd/config.toml and restart containerd",
      "set net.ipv4.ip_forward to 1",
      "allow port 10250/tcp in the firewall",
    ]);
    await configureHost(ctx, host, spec());
    assert.deepEqual((await hostDrift(ctx, host, spec())).changes, []);
  });

  it("says so when containerd_config breaks the CRI plugin", async () => {
    const containerd_config = '[plugins."io.containerd.grpc.v1.cri".containerd]\ndefault_runtime_name = "absent"';
    await assert.rejects(configureHost(ctx, host, spec({ containerd_config })), /without its CRI plugin[^]*absent/);
  });

  it("keeps its containerd 1.7 if the newer one would remove a package of the user's", async () => {
    await configureHost(ctx, host, spec());
    await on(
      HOST,
      `mkdir -p /srv/own/DEBIAN; cd /srv
      printf '%s\\n' 'Package: docker.io' 'Version: 26' 'Architecture: all' 'Depends: runc (>= 1)' 'Maintainer: test' 'Description: test' >own/DEBIAN/control
      dpkg-deb --build own; dpkg --install own.deb`,
    );
    await assert.rejects(ensureContainerd(ctx, host, withDocker("1.37.4")), /would remove docker\.io/);
    await on(HOST, "dpkg --purge docker.io");
  });

  it("gets Docker's containerd for Kubernetes 1.37, of the pinned series and held", async () => {
    assert.match(await on(HOST, "ctr version"), /Server:\s+Version: +1\.7/);
    await ensureContainerd(ctx, host, withDocker("1.37.4"));
    assert.match(await on(HOST, "ctr version"), new RegExp(`Server:\\s+Version: +${DOCKER_CONTAINERD}`));
    assert.match(await on(HOST, "apt-mark showhold"), /^containerd\.io$/m);
    assert.match(await on(HOST, "cat /etc/containerd/config.toml"), /^version = 3$/m);
    assert.equal(await on(HOST, "systemctl show -P LimitNOFILESoft containerd"), "1048576");
    assert.match(await images(), /kube-proxy/);
  });

  it("has an expired key renewed and a lost hold restored by an update", async () => {
    const update = () => tryOn(HOST, "apt-get -o APT::Update::Error-Mode=any update");
    await on(HOST, "cp /srv/expired.asc /etc/apt/keyrings/kubewright-docker.asc; apt-mark unhold containerd.io");
    assert.notEqual((await update()).status, 0);
    assert.deepEqual((await hostDrift(ctx, host, withDocker("1.34.3"))).changes, [
      "renew the signing key /etc/apt/keyrings/kubewright-docker.asc",
      "hold containerd.io",
    ]);
    await configureHost(ctx, host, withDocker("1.34.3"));
    assert.equal((await update()).status, 0);
    assert.deepEqual((await hostDrift(ctx, host, withDocker("1.34.3"))).changes, []);
    await on(HOST, "rm /etc/apt/keyrings/kubewright-docker.asc /etc/apt/sources.list.d/docker.list");
  });

  it("lets the kubelet's runtime pull from a registry with its own CA and a password", async () => {
    const [key, cert] = [join(site.folder, "key.pem"), join(site.folder, "cert.pem")];
    const subject = ["-subj", "/CN=registry", "-addext", `subjectAltName=IP:${GATEWAY}`];
    await run(["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-keyout", key, "-out", cert, ...subject]);
    const tls = { key: readFileSync(key), cert: readFileSync(cert) };
    const name = await listen(
      createTlsServer(
        tls,
        gate("authorization", 401, (url) => REGISTRY_URL + url),
      ),
    );
    const registries = { [name]: { ca_file: cert, username: "ada", password_secret: "password" } };
    await configureHost(ctx, host, spec({ registries }));
    // kubeadm pulls through the CRI, as the kubelet does. It ends at the first image that the lab has under another name.
    await on(HOST, `kubeadm config images pull --kubernetes-version 1.34.3 --image-repository ${name} || true`);
    assert.ok((await images()).includes(`${name}/kube-apiserver:v1.34.3`));
  });

  it("replaces only the programs that it is asked to, across minor versions", async () => {
    await installKubernetes(ctx, host, spec({}, { version: "1.33.4" }), ["kubeadm"]);
    assert.equal(await on(HOST, "kubeadm version -o short; kubelet --version"), "v1.33.4\nKubernetes v1.34.3");
    assert.equal(await on(HOST, "apt-mark showhold"), "containerd.io\nkubeadm\nkubectl\nkubelet");
  });

  it("is refused to another cluster until it is released", async () => {
    const other = spec({}, { clusterId: "c-other" });
    await assert.rejects(prepareHost(ctx, host, other), { code: "machine-claimed", message: /c-ours/ });
    await releaseHost(host, spec());
    assert.deepEqual((await on(HOST, "ufw show added")).split("\n").slice(1), ["ufw allow 22/tcp"]);
    assert.doesNotMatch(await on(HOST, "cat /etc/fstab /etc/containerd/config.toml"), /kubewright|ada/);
    assert.equal(await on(HOST, "systemctl is-enabled zramswap"), "enabled");
    await prepareHost(ctx, host, other);
  });
});
