import assert from "node:assert/strict";
import { once } from "node:events";
import { existsSync, readFileSync, statSync, truncateSync, copyFileSync } from "node:fs";
import { connect } from "node:net";
import { join } from "node:path";
import { after, before, describe, it } from "mocha";
import { cgroupVersion } from "../../lab/hosts/boot.js";
import { GATEWAY } from "../../lab/system/layout.js";
import { run } from "../../lab/system/programs.js";
import { requireLab } from "../../lab/record.js";
import { kubernetesBinaries } from "../../lab/content/binaries.js";
import {
  addressOf,
  BUSYBOX_IMAGE,
  checkTraffic,
  eventually,
  FILES_URL,
  kubectl,
  lab,
  nameOf,
  on,
  readyNodes,
  REGISTRY_URL,
  REPOSITORY_URL,
  Site,
  SSH_KEY,
  SSH_USER,
  useHosts,
} from "../lab/harness/index.js";
import { LIST_FILES } from "../lab/lone-machine.js";

describe("machines with faults", () => {
  const hosts = [56, 57, 58];
  useHosts(hosts);
  let site: Site;
  after(() => site?.dispose());

  it("get one report that names all six, and no file on them changes", async () => {
    site = new Site({ masters: [56], workers: [57, 58] });
    await on(56, "systemd-run -q busybox httpd -f -p 6443; systemctl stop containerd");
    await on(
      57,
      `hostname ${nameOf(56).toUpperCase()}; ip route add 10.244.8.0/24 via ${GATEWAY}; systemctl stop containerd`,
    );
    const calico = "/etc/cni/net.d/10-calico.conflist";
    await on(56, `mkdir -p /etc/cni/net.d; echo '{"plugins": [{"type": "calico"}]}' >${calico}`);
    const marker = {
      format: 1,
      cluster: "c-other",
      deployment: "staging",
      role: "worker",
      pool: "workers",
      network: "weave",
    };
    await on(
      58,
      `mkdir /etc/kubewright; echo '${JSON.stringify(marker)}' >/etc/kubewright/marker.json; systemctl stop containerd`,
    );
    await on(58, `echo ${await on(56, "cat /etc/machine-id")} >/etc/machine-id`);
    await eventually(() => on(56, "ss -Hltn sport 6443 | grep LISTEN"));
    const snapshot = () => Promise.all(hosts.map((host) => on(host, LIST_FILES)));
    const untouched = await snapshot();

    const planned = await site.fail("plan", ...site.installWords().slice(1));
    const installed = await site.fail(...site.installWords());

    for (const finding of [
      `${addressOf(56)}: [ports] Something listens on TCP 6443`,
      `${addressOf(57)}: [routes] pod_cidr 10.244.0.0/16 overlaps the route 10.244.8.0/24`,
      `${addressOf(57)}: [node-name] Its node name node56 is also that of ${addressOf(56)}`,
      `${addressOf(58)}: [ownership] The machine is a worker of another cluster (c-other, deployment staging)`,
      `${addressOf(58)}: [machine-id]`,
      `${addressOf(56)}: [cni] The machine has the configuration of another pod network, which its pods would use: ${calico}.`,
      "6 problems found",
    ]) {
      for (const { output } of [planned, installed])
        assert.ok(output.includes(finding), `no "${finding}" in:\n${output}`);
    }
    assert.deepEqual(await snapshot(), untouched);
  });
});

describe("awkward machines behind a bastion", () => {
  const [master, worker, bastion] = [51, 52, 53];
  const nodes = [master, worker];
  const password = "s3cret 'of' $udo";
  const locks = [
    [master, "/var/lib/dpkg/lock-frontend"],
    [worker, "/var/lib/apt/lists/lock"],
  ] as const;
  useHosts([...nodes, bastion]);
  let site: Site;
  after(() => site?.dispose());

  /**
   * The default route leads to a second interface, with the same address on each machine, as under VirtualBox.
   * containerd is configured as Docker's package leaves it. SSH and the API refuse the machine that runs kubewright.
   */
  const makeAwkward = (host: number) => `
    chpasswd
    echo '${SSH_USER} ALL=(ALL) ALL' >/etc/sudoers.d/${SSH_USER}
    chsh -s /usr/bin/fish ${SSH_USER}
    echo 'echo Welcome to the machine; echo You have mail >&2' >/etc/fish/conf.d/noise.fish
    echo 'tmpfs /tmp tmpfs noexec,mode=1777 0 0' >>/etc/fstab
    mount -t tmpfs -o noexec,mode=1777 tmpfs /tmp
    echo 'disabled_plugins = ["cri"]' >/etc/containerd/config.toml; systemctl restart containerd
    echo Node${host} >/etc/hostname; hostname Node${host}
    cat >/usr/local/sbin/awkward <<'END'
ip link add nat0 type veth peer name nat1
ip address add 192.168.50.15/24 dev nat0
ip link set nat1 up; ip link set nat0 up
ip route replace default via 192.168.50.2
iptables -I INPUT -s ${GATEWAY} -p tcp -m multiport --dports 22,6443 -j REJECT
END
    printf '[Service]\\nType=oneshot\\nExecStart=sh -e /usr/local/sbin/awkward\\n[Install]\\nWantedBy=multi-user.target\\n' \\
      >/etc/systemd/system/awkward.service
    systemctl -q enable --now awkward`;

  const hold = (lock: string) => `systemd-run -q --unit upgrades -p Type=exec python3 -c '
import fcntl, signal
lock = open("${lock}", "w")
fcntl.lockf(lock, fcntl.LOCK_EX)
open("/run/locked", "w")
signal.pause()'`;

  before(async () => {
    site = new Site({ masters: [master], workers: [worker] }, { worker_labels: "node-role.kubernetes.io/edge=" });
    const login = { user: SSH_USER, key_file: SSH_KEY };
    const sudo = { sudo_password_file: site.write("sudo-password", password) };
    site.setInputs({ ssh: { ...login, ...sudo, bastion: { address: addressOf(bastion), ...login } } });
    await on(worker, "apt-get -qq update; apt-get -qq --allow-downgrades install 'containerd=1.7*' >/dev/null 2>&1");
    for (const host of nodes) await on(host, makeAwkward(host), { input: `${SSH_USER}:${password}\n` });
    for (const host of nodes) {
      await assert.rejects(once(connect(22, addressOf(host)), "connect"), /ECONNREFUSED/);
    }
    for (const [host, lock] of locks) {
      await on(host, hold(lock));
      await eventually(() => on(host, "test -e /run/locked"));
    }
  });

  it("become a cluster, once the package locks that install says it waits for are free", async () => {
    const install = site.spawn(site.installWords());
    for (const [host, lock] of locks) {
      await install.waitFor(new RegExp(`${addressOf(host)} .*Waiting .* another package manager.*${lock}.*python3`));
      await on(host, "systemctl stop upgrades");
    }
    const { status, output } = await install.done;
    assert.equal(status, 0, output);
    assert.ok(!output.includes(password));
    assert.deepEqual(await readyNodes(master), nodes.map(nameOf));
    const addresses = await kubectl(
      master,
      "get",
      "nodes",
      "-o",
      "jsonpath={..addresses[?(@.type=='InternalIP')].address}",
    );
    assert.equal(addresses, nodes.map(addressOf).join(" "));
    assert.equal(
      await kubectl(master, "get", "nodes", "-l", "node-role.kubernetes.io/edge", "-o", "name"),
      `node/${nameOf(worker)}`,
    );
  });

  it("keep the containerd that each of them had, 2 on the master and 1.7 on the worker", async () => {
    const runtimes = await kubectl(master, "get", "nodes", "-o", "jsonpath={..containerRuntimeVersion}");
    assert.match(runtimes, /^containerd:\/\/2\.\S+ containerd:\/\/1\.7\./);
  });

  it("are refused an upgrade that they could not run, with every cause, before anything changes", async () => {
    const software = () => Promise.all(nodes.map((host) => on(host, "dpkg --list; cat /etc/apt/sources.list.d/*")));
    const before = await software();
    const { output } = await site.fail("upgrade", "--to", "1.35.0", "--yes");
    const both = nodes.map(addressOf).join(", ");
    for (const host of nodes) assert.match(output, new RegExp(`${addressOf(host)}[\\d., ]*: \\[packages\\] `));
    assert.equal(
      output.includes(`${both}: [cgroups] Kubernetes 1.35.0 refuses cgroup v1`),
      cgroupVersion() === 1,
      output,
    );
    assert.deepEqual(await software(), before);
  });

  it("serve their API through the tunnel", async () => {
    const kubeconfig = join(site.folder, "tunnel.conf");
    const tunnel = site.spawn(["tunnel", "--port", "0", "--output", kubeconfig]);
    await eventually(() => existsSync(kubeconfig) && readFileSync(kubeconfig, "utf8").includes("127.0.0.1"));
    const program = join(await kubernetesBinaries("1.34.3"), "kubectl");
    const words = ["--kubeconfig", kubeconfig, "--cache-dir", join(site.folder, "cache"), "get", "nodes", "-o", "name"];
    assert.equal(await eventually(() => run([program, ...words])), `node/${nameOf(master)}\nnode/${nameOf(worker)}`);
    tunnel.child.kill("SIGINT");
    assert.match((await tunnel.done).output, /The tunnel is closed/);
  });

  it("carry traffic after every one of them has rebooted", async () => {
    await lab("reboot", ...nodes, bastion);
    for (const host of nodes) {
      const bootId = await on(host, "cat /proc/sys/kernel/random/boot_id");
      const reported = () => kubectl(master, "get", "node", nameOf(host), "-o", "jsonpath={.status.nodeInfo.bootID}");
      await eventually(async () => (await reported()) === bootId);
    }
    await eventually(async () => (await readyNodes(master)).length === 2);
    await checkTraffic(master, { from: worker, to: master });
    await eventually(() => site.run("status"));
  });
});

describe("machines with ufw, and without a network or containerd", () => {
  const [master, worker] = [54, 55];
  const hosts = [master, worker];
  useHosts(hosts);
  let site: Site;
  let bundle: string;
  after(() => site?.dispose());

  /** curl's status for the repository and for the registry: 0 if it answers, 7 if there is no connection. */
  const probeServers = (host: number) =>
    on(
      host,
      `for url in ${REPOSITORY_URL}/ ${REGISTRY_URL}/v2/; do curl -so /dev/null $url && echo 0 || echo $?; done`,
    );

  before(async () => {
    site = new Site({ masters: [master], workers: [worker] });
    bundle = join(site.folder, "bundle.tar");
    const { containerd, runc, cni } = requireLab().components;
    await site.run(
      ...["bundle", "--kubernetes-version", "1.34.3", "--network", "routed", "--image", BUSYBOX_IMAGE, "-o", bundle],
      ...["--mirror", FILES_URL, "--registry-mirror", REGISTRY_URL],
      ...["--containerd-version", containerd, "--runc-version", runc, "--cni-version", cni],
    );
    for (const host of hosts) {
      await on(
        host,
        `sed -i 's/^IPT_SYSCTL/#&/; s/^IPV6=.*/IPV6=no/' /etc/default/ufw
        ufw logging off; ufw allow 22/tcp; ufw --force enable`,
      );
      assert.equal(await probeServers(host), "0\n0");
      // Other tests share the lab's servers, so these hosts are cut off from them instead.
      await on(host, `iptables -I OUTPUT -d ${GATEWAY} -p tcp --syn -j REJECT`);
      assert.equal(await probeServers(host), "7\n7");
      await on(host, "systemctl stop containerd; dpkg --purge --force-depends containerd runc >/dev/null 2>&1");
      assert.equal(await on(host, "command -v containerd runc kubeadm || true"), "");
    }
  });

  it("are left alone when the bundle is cut short", async () => {
    const short = join(site.folder, "short.tar");
    copyFileSync(bundle, short);
    truncateSync(short, Math.floor(statSync(short).size / 2));
    const other = new Site({ masters: [master] }, { install_from: "bundle", bundle_file: short });
    try {
      assert.match((await other.fail(...other.installWords())).output, /short\.tar is truncated/);
      assert.match((await other.fail("status")).output, /blocked .*short\.tar is truncated/);
    } finally {
      await other.dispose();
    }
    await on(master, "test ! -e /etc/kubewright");
  });

  it("become a cluster from a bundle, and the worker gets no control plane images", async () => {
    site.setInputs({
      install_from: "bundle",
      bundle_file: bundle,
      registries: undefined,
      package_repository: undefined,
    });
    await site.install();
    await checkTraffic(master, { from: master, to: worker });
    assert.doesNotMatch(await on(worker, "ctr -n k8s.io images ls -q"), /kube-apiserver|etcd/);
    for (const host of hosts) assert.equal(await probeServers(host), "7\n7");
  });

  it("are sent only what they lack when they are used anew", async () => {
    await site.run("uninstall", site.deployment, "--yes");
    const size = Number(await on(worker, "stat -c %s /usr/local/bin/kubectl; rm /usr/local/bin/kubectl"));
    // Nothing is uploaded once the machines are prepared, so the rest of the install is not waited for.
    const install = site.spawn(site.installWords());
    await install.waitFor(/master_host configure: done/);
    await install.waitFor(/worker_host configure: done/);
    assert.deepEqual(install.output().match(/Uploading \d+ MB/g), [`Uploading ${Math.ceil(size / 1e6)} MB`]);
    await on(worker, "kubectl version --client");
  });
});
