import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { aptScript } from "../../plugin/host/packages/apt.js";
import { dnfScript } from "../../plugin/host/packages/dnf.js";
import { trustRepositories } from "../../plugin/host/packages/keys.js";
import { readPublicKeys } from "../../plugin/host/packages/openpgp.js";
import { exitLocked, exitNoSuchVersion, type Order } from "../../plugin/host/packages/order.js";
import { dockerRepository, kubernetesRepository } from "../../plugin/host/packages/repositories.js";
import type { Host } from "../../plugin/ssh/host.js";
import { sh } from "../../plugin/ssh/shell.js";
import { factsOf, Sandbox, specWith } from "./fixture.js";
import { other, ours } from "./keys.js";

const repository = kubernetesRepository(
  specWith({}, { package_repository: { key_fingerprint: ours.fingerprint } }),
  factsOf(1),
);
const rocky = factsOf(1, "command dnf", "os_id rocky", "os_version 9.4");

describe("a repository's signing key", () => {
  const [newest, own] = repository.keyUrls as [string, string];
  const trust = (served: Record<string, string>) => {
    const answer = Object.entries(served).map(([url, key]) => `key:${url} ${Buffer.from(key).toString("base64")}`);
    return trustRepositories({ run: async () => answer.join("\n") } as unknown as Host, [repository], sh``);
  };

  it("has the fingerprint and armor that GnuPG gives it", () => {
    for (const { fingerprint, armored } of [ours, other]) {
      assert.deepEqual(readPublicKeys(Buffer.from(armored.replaceAll("\n", "\r\n"))), {
        fingerprints: [fingerprint],
        armored,
      });
      const binary = Buffer.from(armored.split("\n").slice(2, -3).join(""), "base64");
      assert.deepEqual(readPublicKeys(binary).fingerprints, [fingerprint]);
      assert.throws(() => readPublicKeys(binary.subarray(0, -5)), /cut short/);
    }
  });

  it("comes from the newest minor, whose copy has not expired, or else from the cluster's own", async () => {
    assert.equal(newest, "https://pkgs.k8s.io/core:/stable:/v1.38/deb/Release.key");
    assert.equal(own, `${repository.url}Release.key`);
    assert.equal((await trust({ [newest]: ours.armored }))[0]!.key, ours.armored);
    assert.equal((await trust({ [newest]: "<html>Not found</html>", [own]: ours.armored }))[0]!.key, ours.armored);
  });

  it("is refused if it is another, or comes with another", async () => {
    for (const key of [other.armored, ours.armored + other.armored]) {
      await assert.rejects(trust({ [own]: key }), {
        code: "repository-key-mismatch",
        message: new RegExp(other.fingerprint),
      });
    }
    await assert.rejects(trust({}), { code: "repository-unreachable" });
  });

  it("of Docker's is looked for under the system's parent distribution", () => {
    const mint = factsOf(1, "os_id linuxmint", "os_like ubuntu debian", "os_codename noble", "os_codename wilma");
    const { url, suite } = dockerRepository(specWith(), mint);
    assert.deepEqual([url, suite], ["https://download.docker.com/linux/ubuntu", "noble stable"]);
    assert.equal(
      dockerRepository(specWith(), rocky).url,
      "https://download.docker.com/linux/centos/9/$basearch/stable",
    );
  });
});

const order: Order = {
  repositories: [{ ...repository, key: ours.armored }],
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
    box.run(aptScript(order));
    const [update, install, hold, ...rest] = box.calls(/^apt-(get|mark)/);
    assert.match(update!, /update .*kubernetes\.list/);
    assert.match(install!, /force-confold.* containerd kubeadm=1\.34\.1-2\.1 kubelet=1\.34\.1-2\.1$/);
    assert.deepEqual([hold, rest], ["apt-mark hold kubeadm kubelet", []]);
    assert.equal(existsSync(box.path("usr/sbin/policy-rc.d")), false);
  });

  it("takes the cluster's release, or lists those that there are", () => {
    box.run(aptScript({ ...order, packageVersion: "1.34.1-1.1" }));
    assert.match(box.calls(/get install/)[0]!, /kubeadm=1\.34\.1-1\.1/);
    const { code, stderr } = box.attempt(aptScript({ ...order, version: "1.34.2" }));
    assert.deepEqual([code, stderr], [exitNoSuchVersion, "1.34.10-1.1 1.34.1-2.1 1.34.1-1.1\n"]);
  });

  it("names the holder of a lock, and goes on once it is free", () => {
    box.program("apt-get", `[ -e free ] || { echo '${lock}' >&2; exit 100; }`);
    box.program("sleep", ": >free");
    const { code, stderr } = box.attempt(aptScript(order));
    assert.equal(code, exitLocked);
    assert.match(stderr, /unattended-upgr/);
    box.run(aptScript({ ...order, patienceSeconds: 600 }));
    assert.equal(box.calls(/apt-mark hold/).length, 1);
  });

  it("refreshes stale lists, and finishes an interrupted dpkg", () => {
    box.program("dpkg", ": >configured");
    box.program(
      "apt-get",
      `case "$*" in update) : >fresh ;; install*) [ -e configured ] || echo E: dpkg was interrupted; [ -e fresh ] && [ -e configured ] ;; esac`,
    );
    box.run(aptScript(order));
    assert.equal(box.calls(/apt-mark hold/).length, 1);
  });

  it("adds no second list for a repository that the machine has", () => {
    box.write("etc/apt/sources.list.d/k8s.sources", `URIs: ${repository.url}\n`);
    box.run(aptScript(order));
    assert.equal(existsSync(box.path("etc/apt/sources.list.d/kubernetes.list")), false);
  });
});

describe("installing with dnf", () => {
  const box = new Sandbox();
  const repositories = [{ ...kubernetesRepository(specWith(), rocky), key: ours.armored }];

  it("pins the version, and hides the packages from other dnf commands", () => {
    box.program("dnf", "");
    box.run(dnfScript({ ...order, repositories }));
    assert.match(box.calls(/^dnf/)[0]!, /install containerd kubeadm-1\.34\.1 kubelet-1\.34\.1$/);
    assert.match(
      box.read("etc/yum.repos.d/kubernetes.repo"),
      /v1\.34\/rpm\/\n[^]*gpgcheck=1[^]*exclude=kubeadm kubelet kubectl/,
    );
  });

  it("tells a missing version from other failures", () => {
    box.program("dnf", "echo No match for argument: kubeadm-1.34.1; exit 1");
    assert.equal(box.attempt(dnfScript({ ...order, repositories })).code, exitNoSuchVersion);
  });
});
