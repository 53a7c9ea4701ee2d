import assert from "node:assert/strict";
import { existsSync, readdirSync } from "node:fs";
import fc from "fast-check";
import { apt } from "../../plugin/host/packages/apt.js";
import { chooseContainerd } from "../../plugin/host/packages/containerd-release.js";
import { needsOf } from "../../plugin/host/packages/needs.js";
import { exitLocked, exitNoSuchVersion, type Order } from "../../plugin/host/packages/order.js";
import { dockerRepository, kubernetesRepository } from "../../plugin/host/packages/repositories.js";
import { VERSIONS } from "../../plugin/versions.js";
import { factsOf, Sandbox, specWith } from "./fixture.js";
import { ours } from "./keys.js";

const repository = kubernetesRepository(specWith(), factsOf(1));
const rocky = (...lines: string[]) => factsOf(1, "command dnf", "os_id rocky", "os_version 10.1", ...lines);

describe("containerd's package", () => {
  const wanted = { programs: [], containerd: true };
  const source = (version: string, ...lines: string[]) =>
    needsOf(specWith({ version }), factsOf(1, ...lines), wanted).containerd;

  it("is replaced from Docker's repository if it is older than 2.2, for Kubernetes 1.36 and later", () => {
    for (const version of ["1.36.0", "1.37.4", "1.38.0"]) {
      assert.equal(source(version), "docker");
      assert.equal(source(version, "containerd 1.7.24~ds1"), "docker");
      assert.equal(source(version, "containerd v2.1.9"), "docker");
      assert.equal(source(version, "containerd 2.2.1"), undefined);
    }
    assert.equal(source("1.35.0", "containerd 1.7.24~ds1"), undefined);
  });

  it("comes from the distribution where that will do, or where Docker has none", () => {
    assert.equal(source("1.35.0"), "distribution");
    assert.equal(source("1.35.0", "containerd 1.6.4", "package containerd.io 1.6.4-1"), "docker");
    assert.equal(source("1.35.0", "command dnf", "os_id fedora"), "distribution");
    assert.equal(source("1.37.4", "command dnf", "os_id fedora"), "docker");
    assert.equal(source("1.37.4", "command dnf", "os_id amzn"), "distribution");
    assert.equal(source("1.34.3", "command dnf", "os_id rocky"), "docker");
  });

  it("is looked for under the system's parent distribution", () => {
    const mint = factsOf(1, "os_id linuxmint", "os_like ubuntu debian", "os_codename noble", "os_codename wilma");
    const { url, suite } = dockerRepository(specWith(), mint);
    assert.deepEqual([url, suite], ["https://download.docker.com/linux/ubuntu", "noble stable"]);
    const centos = "https://download.docker.com/linux/centos/10/$basearch/stable";
    assert.equal(dockerRepository(specWith(), rocky()).url, centos);
  });

  it("is the newest release of the pinned series, in whatever order the repository lists them", () => {
    const series = VERSIONS.containerd.replace(/\d+$/, "");
    const best = `${series}10-2~ubuntu.24.04~noble`;
    const releases = ["1.7.29-1", "2.2.9-1", `${series}9-1`, `${series}10-1~ubuntu.24.04~noble`, best];
    releases.push(`${series}11~rc.1-1`, "2.90.0-1", "3.0.0-1");
    const shuffled = fc.shuffledSubarray(releases, { minLength: releases.length });
    fc.assert(
      fc.property(shuffled, (offered) => chooseContainerd(offered, "1.37.4") === best),
      { seed: 1 },
    );
  });

  it("is of the nearest series that Kubernetes takes, where the pinned one is not built", () => {
    assert.equal(chooseContainerd(["2.1.5-1.el9", "2.2.3-1.el9", "2.90.0-1.el9"], "1.37.4"), "2.2.3-1.el9");
    assert.equal(chooseContainerd(["2.1.5-1", "2.90.0-1", "2.90.1-1", "2.91.0-1"], "1.37.4"), "2.90.1-1");
    assert.equal(chooseContainerd(["1.6.32-3.1.el8"], "1.35.0"), "1.6.32-3.1.el8");
    assert.equal(chooseContainerd(["1.6.32-3.1.el8"], "1.37.4"), undefined);
  });
});

describe("missing kernel modules", () => {
  const wanted = { programs: ["kubelet" as const], containerd: false };
  const modules = (kernel: string, settings = {}) =>
    needsOf(specWith({}, settings), rocky(`kernel ${kernel}`, "missing_module br_netfilter"), wanted).modules;

  it("are asked of dnf for the kernel that runs, and for its variant", () => {
    assert.equal(modules("6.12.0-124.el10.x86_64"), "kernel-modules-extra-uname-r = 6.12.0-124.el10.x86_64");
    assert.equal(modules("6.12.0-1.aarch64+64k"), "kernel-64k-modules-extra-uname-r = 6.12.0-1.aarch64+64k");
  });

  it("are not asked for if the check is waived, or if the kernel has them", () => {
    assert.equal(modules("6.12.0", { ignore_checks: ["kernel"] }), undefined);
    assert.equal(needsOf(specWith(), rocky(), wanted).modules, undefined);
  });
});

const order: Order = {
  repositories: [{ ...repository, key: ours.armored, keyExpires: Infinity }],
  programs: ["kubeadm", "kubelet"],
  others: ["containerd"],
  version: "1.34.1",
  patienceSeconds: 0,
};

describe("installing with apt", () => {
  const box = new Sandbox();
  const lock = "E: Could not get lock /var/lib/apt/lists/lock. It is held by process 7 (unattended-upgr)";
  beforeEach(() => {
    box.write("usr/sbin/.keep", "");
    for (const name of ["apt-get", "apt-mark", "dpkg", "sleep"]) box.program(name, "");
    box.program("apt-cache", "printf ' kubeadm | %s | url Packages\\n' 1.34.10-1.1 1.34.1-1.1 1.34.1-2.1");
  });

  it("takes the newest release of exactly that version, holds it, and updates only our list", () => {
    box.run(apt.install(order));
    const [update, install, hold, ...rest] = box.calls(/^apt-(get|mark)/);
    assert.match(update!, /update .*kubernetes\.list/);
    assert.match(install!, /force-confold.* containerd kubeadm=1\.34\.1-2\.1 kubelet=1\.34\.1-2\.1$/);
    assert.deepEqual([hold, rest], ["apt-mark hold kubeadm kubelet", []]);
    assert.equal(existsSync(box.path("usr/sbin/policy-rc.d")), false);
  });

  it("takes the cluster's release, or lists those that there are", () => {
    box.run(apt.install({ ...order, packageVersion: "1.34.1-1.1" }));
    assert.match(box.calls(/get install/)[0]!, /kubeadm=1\.34\.1-1\.1/);
    const { code, stderr } = box.attempt(apt.install({ ...order, version: "1.34.2" }));
    assert.deepEqual([code, stderr], [exitNoSuchVersion, "1.34.10-1.1 1.34.1-2.1 1.34.1-1.1\n"]);
  });

  it("names the holder of a lock, and goes on once it is free", () => {
    box.program("apt-get", `[ -e free ] || { echo '${lock}' >&2; exit 100; }`);
    box.program("sleep", ": >free");
    const { code, stderr } = box.attempt(apt.install(order));
    assert.equal(code, exitLocked);
    assert.match(stderr, /unattended-upgr/);
    box.run(apt.install({ ...order, patienceSeconds: 600 }));
    assert.equal(box.calls(/apt-mark hold/).length, 1);
  });

  it("refreshes stale lists, and finishes an interrupted dpkg", () => {
    box.program("dpkg", ": >configured");
    box.program(
      "apt-get",
      `case "$*" in update) : >fresh ;; install*) [ -e configured ] || echo E: dpkg was interrupted; [ -e fresh ] && [ -e configured ] ;; esac`,
    );
    box.run(apt.install(order));
    assert.equal(box.calls(/apt-mark hold/).length, 1);
  });

  it("removes no package but the runtime that Docker's replaces", () => {
    box.run(apt.install(order));
    assert.match(box.calls(/get install/)[0], / --no-remove /);
    const replacing = apt.install({ ...order, others: [], containerdRelease: "2.3.6-1" });
    box.program("apt-get", "printf 'Remv %s [1]\\n' containerd docker.io runc");
    assert.equal(box.attempt(replacing).stderr, "Installing containerd.io would remove docker.io\n");
    assert.deepEqual(box.calls(/get install(?!.*--simulate)/), []);
    box.program("apt-get", "printf 'Remv %s [1]\\n' containerd runc");
    box.run(replacing);
    assert.deepEqual(box.calls(/hold/), ["apt-mark hold kubeadm kubelet containerd.io"]);
  });

  it("keeps a copy of a list that was made by hand, and none of its own", () => {
    const list = "etc/apt/sources.list.d/kubernetes.list";
    box.write(list, "deb https://mirror.example/v1.33/deb/ /\n");
    box.run(apt.install(order));
    box.run(apt.install(order));
    assert.deepEqual(readdirSync(box.path("etc/apt/sources.list.d")), ["kubernetes.list", "kubernetes.list.orig"]);
    assert.equal(box.read(`${list}.orig`), "deb https://mirror.example/v1.33/deb/ /\n");
    assert.match(box.read(list), /v1\.34/);
  });

  it("adds no second list for a repository that the machine has", () => {
    box.write("etc/apt/sources.list.d/k8s.sources", `URIs: ${repository.url}\n`);
    box.run(apt.install(order));
    assert.equal(existsSync(box.path("etc/apt/sources.list.d/kubernetes.list")), false);
  });
});
