/** Prepares one machine that has the real dnf, rpm and firewalld. It is Debian underneath. */
import assert from "node:assert/strict";
import { after, before, describe, it } from "mocha";
import { checkPackages } from "../../plugin/host/checks/packages.js";
import { claimAndSurvey } from "../../plugin/host/packages/survey.js";
import { configureHost, hostDrift } from "../../plugin/host/drift.js";
import { type Facts, readFacts } from "../../plugin/host/checks/facts.js";
import { installPackages } from "../../plugin/host/packages/install.js";
import { prepareHost } from "../../plugin/host/prepare.js";
import { releaseHost } from "../../plugin/host/release.js";
import { installKubernetes } from "../../plugin/host/software.js";
import { eventually, on, tryOn, useHosts } from "./harness/index.js";
import { LoneMachine } from "./lone-machine.js";
import { becomeRhel, DOCKER_CONTAINERD, Publisher } from "./publisher.js";

const HOST = 150;

describe("preparing a machine with dnf and firewalld", () => {
  useHosts([HOST]);
  let machine: LoneMachine;
  let publisher: Publisher;
  after(() => machine?.site.dispose());

  const spec = (version = "1.34.3") => {
    const package_repository = { url: publisher.url, key_fingerprint: publisher.fingerprint, ...publisher.docker };
    return machine.spec({ package_repository }, { version, network: "routed" });
  };
  async function findings(version?: string, changes: Partial<Facts> = {}): Promise<string> {
    const facts = { ...(await readFacts(machine.host)), ...changes };
    const found = await checkPackages(machine.ctx, machine.host, facts, spec(version));
    return found.map(({ check, message }) => `[${check}] ${message}`).join("\n");
  }
  const drift = async () => (await hostDrift(machine.ctx, machine.host, spec())).changes;
  const installed = (names: string) => on(HOST, `rpm -q --qf '%{NAME} %{VERSION}\\n' ${names}`);
  const firewall = () =>
    on(
      HOST,
      "for scope in '' --permanent; do firewall-cmd $scope --list-all-zones; firewall-cmd $scope --get-policies; done",
    );
  let firewallBefore: string;

  before(async () => {
    machine = new LoneMachine(HOST);
    publisher = await Publisher.on(HOST, "rpm");
    await publisher.publishContainerdRpms();
    await publisher.publishKubernetesRpms("1.34.3");
    await publisher.publishKubernetesRpms("1.33.4", ["kubeadm"]);
    await becomeRhel(HOST);
    await on(HOST, "firewall-cmd -q --add-port=10256/tcp; firewall-cmd -q --permanent --add-port=10256/tcp");
    firewallBefore = await firewall();
  });

  it("is told what it cannot get, and no file changes", async () => {
    const before = await machine.listFiles();
    assert.equal(await findings(), "");
    assert.match(
      await findings("1.34.99"),
      /^\[packages\] .* has no kubeadm 1\.34\.99\. It has 1\.34\.3-150500\.1\.1\.$/,
    );
    await publisher.serveKey("expired");
    assert.match(await findings(), /^\[packages\] The signing key of .*rpm\/ expired on 2025-01-01/);
    await publisher.serveKey("extended");
    assert.deepEqual(await machine.listFiles(), before);
  });

  it("says that it waits for another dnf, and then gets the pinned packages", async () => {
    // dnf takes a live process in this file for the holder of its lock.
    await on(HOST, "mkdir -p /var/cache/dnf; printf 1 >/var/cache/dnf/metadata_lock.pid");
    const preparing = prepareHost(machine.ctx, machine.host, spec());
    const waiting = eventually(() => machine.log.some((line) => /Waiting .* another package manager/.test(line)));
    await Promise.race([preparing.then(() => assert.fail("It did not wait.")), waiting]);
    await on(HOST, "rm /var/cache/dnf/metadata_lock.pid");
    assert.deepEqual(await preparing, { packageVersion: "1.34.3-150500.1.1" });
    assert.equal(await installed("kubelet containerd.io"), `kubelet 1.34.3\ncontainerd.io ${DOCKER_CONTAINERD}`);
    assert.deepEqual(await drift(), []);
  });

  it("has its ports open in firewalld, now and for good", async () => {
    for (const scope of ["", "--permanent"]) {
      await on(HOST, `firewall-cmd -q ${scope} --query-port=10250/tcp`);
      await on(HOST, `firewall-cmd -q ${scope} --zone=trusted --query-source=${spec().podCidr}`);
    }
    assert.match(await on(HOST, "nft list table inet firewalld"), /tcp dport 10250 .*accept/);
  });

  it("keeps containerd through dnf upgrade, and is held again if the hold is gone", async () => {
    assert.equal((await tryOn(HOST, "dnf -q check-update")).status, 0);
    await on(HOST, "sed -i /^exclude/d /etc/yum.repos.d/docker.repo");
    assert.match((await tryOn(HOST, "dnf -q check-update")).stdout, /containerd\.io.* 2\.90\.0/);
    assert.deepEqual(await drift(), ["hold containerd.io"]);
    await configureHost(machine.ctx, machine.host, spec());
    assert.equal((await tryOn(HOST, "dnf -q check-update")).status, 0);
  });

  const checkSignature = () => tryOn(HOST, "rpm --checksig /srv/www/linux/centos/10/x86_64/stable/x86_64/*2.90.0*");
  async function giveExpiredKey(): Promise<void> {
    await on(
      HOST,
      "rpm -e --allmatches gpg-pubkey; rpm --import /srv/expired.asc; cp /srv/expired.asc /etc/pki/rpm-gpg/kubewright-kubernetes.asc",
    );
    assert.notEqual((await checkSignature()).status, 0);
  }

  it("has an expired key in rpm's database renewed by an update", async () => {
    await giveExpiredKey();
    assert.deepEqual(await drift(), ["renew the signing key /etc/pki/rpm-gpg/kubewright-kubernetes.asc"]);
    await configureHost(machine.ctx, machine.host, spec());
    assert.equal((await checkSignature()).status, 0);
  });

  it("moves one program to another minor version, although its key has expired", async () => {
    await giveExpiredKey();
    await installKubernetes(machine.ctx, machine.host, spec("1.33.4"), ["kubeadm"]);
    assert.equal(await installed("kubeadm kubelet"), "kubeadm 1.33.4\nkubelet 1.34.3");
  });

  it("gets the modules of the kernel that runs, and not of the newest", async () => {
    const repository = await publisher.publishKernelModules(["6.12.0-55.el10", "6.12.0-124.el10"]);
    await on(HOST, "cat >/etc/yum.repos.d/baseos.repo", { input: repository });
    // The lab's kernel has its modules built in, so the lack is made up.
    const lack = (kernel: string) => ({ kernel, missingModules: ["br_netfilter"] });
    assert.match(
      await findings("1.34.3", lack("6.12.0-1.el10.x86_64")),
      /^\[kernel\] .*no repository has kernel-modules-extra/,
    );
    assert.equal(await findings("1.34.3", lack("6.12.0-55.el10.x86_64")), "");
    const survey = { ...(await claimAndSurvey(machine.host, spec())), ...lack("6.12.0-55.el10.x86_64") };
    const wanted = { programs: ["kubelet" as const], containerd: false };
    await installPackages(machine.ctx, machine.host, spec(), survey, wanted);
    assert.equal(await on(HOST, "rpm -q kernel-modules-extra"), "kernel-modules-extra-6.12.0-55.el10.x86_64");
  });

  it("is released with the firewall as it was", async () => {
    await releaseHost(machine.host, spec());
    assert.equal(await firewall(), firewallBefore);
  });
});
