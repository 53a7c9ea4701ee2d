import assert from "node:assert/strict";
import { readdirSync, statSync } from "node:fs";
import { restoreMasterFiles } from "../../plugin/kubeadm/master-files.js";
import { noteCniConfig } from "../../plugin/host/system/cni.js";
import { claimMachine } from "../../plugin/host/system/marker.js";
import { releaseHost } from "../../plugin/host/release.js";
import { resetScript } from "../../plugin/kubeadm/reset.js";
import { Sandbox, specWith } from "../host/fixture.js";

function filesIn(box: Sandbox): string[] {
  return readdirSync(box.folder, { recursive: true, encoding: "utf8" })
    .filter((name) => /^(etc|var|run|opt)\//.test(name) && statSync(box.path(name)).isFile())
    .sort();
}

describe("a reset", () => {
  const box = new Sandbox();
  const EMPTY_FOLDERS = "rm -rf etc/kubernetes/manifests/* etc/kubernetes/pki/*";
  beforeEach(() => {
    for (const name of ["ip", "ipset", "nft", "ctr", "setpriv"]) box.program(name, "");
    for (const name of ["iptables-save", "ip6tables-save"]) box.program(name, "exit 1");
    box.program("kubeadm", EMPTY_FOLDERS);
  });
  const plant = (names: string[]): void => names.forEach((name) => box.write(name, "content"));
  const etcdIn = (folder: string): void =>
    box.write("etc/kubernetes/manifests/etcd.yaml", `    - --data-dir=${box.path(folder)}\n    image: etcd:3\n`);
  const reset = (): number => box.attempt(resetScript).code;

  it("removes a master's keys, kubeconfigs, data, copies from upgrades and pod logs", () => {
    etcdIn("var/lib/etcd");
    plant([
      ...["super-admin.conf", "pki/ca.key", "pki/etcd/peer.key"].map((name) => `etc/kubernetes/${name}`),
      "etc/kubernetes/tmp/kubeadm-backup-etcd-2030/etcd/member/snap/db",
      "etc/kubewright/etcd/client.key",
      "var/lib/etcd/member/snap/db",
      "var/log/pods/shop_web_1/main/0.log",
    ]);
    assert.equal(reset(), 0);
    assert.deepEqual(filesIn(box), []);
  });

  const theirs = [
    "etc/kubernetes/cloud.conf",
    "etc/kubernetes/manifests/haproxy.yaml",
    "etc/kubernetes/pki/oidc/ca.crt",
    "var/lib/etcd/member/snap/db",
  ];

  it("leaves the files that kubeadm did not write, and an etcd of somebody's own", () => {
    plant([...theirs, "etc/kubernetes/kubelet.conf", "etc/kubernetes/pki/ca.crt"]);
    assert.equal(reset(), 0);
    assert.deepEqual(filesIn(box), theirs);
  });

  it("leaves them too when kubeadm fails, or the reset is killed and repeated", () => {
    plant(theirs);
    box.program("kubeadm", `${EMPTY_FOLDERS}; exit 3`);
    assert.equal(reset(), 3);
    assert.deepEqual(filesIn(box), theirs);
    box.program("kubeadm", `${EMPTY_FOLDERS}; kill -KILL $PPID`);
    assert.notEqual(reset(), 0);
    box.program("kubeadm", EMPTY_FOLDERS);
    assert.equal(reset(), 0);
    assert.deepEqual(filesIn(box), theirs);
  });

  it("finds etcd's own folder when it is repeated, and leaves the rest of that disk", () => {
    etcdIn("opt/disk");
    plant(["opt/disk/member/snap/db", "opt/disk/lost+found/1", "var/lib/etcd/member/theirs"]);
    box.program("kubeadm", "exit 1");
    assert.equal(reset(), 1);
    box.program("kubeadm", "");
    assert.equal(reset(), 0);
    assert.deepEqual(filesIn(box), ["opt/disk/lost+found/1", "var/lib/etcd/member/theirs"]);
  });

  it("removes the data of a master that has lost its manifests", () => {
    box.write("var/lib/kubewright/generated.sha256", "abc  /etc/kubernetes/manifests/etcd.yaml\n");
    plant(["var/lib/etcd/member/snap/db"]);
    assert.equal(reset(), 0);
    assert.deepEqual(filesIn(box), []);
  });

  function resetNetwork(): string {
    plant([
      "etc/cni/net.d/10-weave.conflist",
      "var/lib/cni/networks/weave/10.32.0.2",
      "var/lib/cni/results/weave-1-eth0",
    ]);
    box.program("iptables-save", "printf '%s\\n' ':KUBE-SERVICES -' ':CNI-FORWARD -' ':DOCKER -'");
    box.program("iptables-restore", "cat >rules");
    assert.equal(reset(), 0);
    return box.read("rules");
  }

  it("removes the pod network's configuration, state and packet filter rules", () => {
    assert.equal(resetNetwork(), ":DOCKER -\n");
    assert.deepEqual(filesIn(box), []);
    assert.equal(box.calls(/ip link delete cni0/).length, 1);
  });

  it("leaves those of a CNI network that the machine had before", () => {
    box.write("etc/cni/net.d/87-podman.conflist", '{"name": "podman", "plugins": [{"bridge": "cni0"}]}');
    box.run(noteCniConfig);
    plant(["var/lib/cni/networks/podman/10.88.0.2"]);
    assert.equal(resetNetwork(), ":CNI-FORWARD -\n:DOCKER -\n");
    assert.deepEqual(
      filesIn(box).filter((name) => name.includes("/cni/")),
      ["etc/cni/net.d/87-podman.conflist", "var/lib/cni/networks/podman/10.88.0.2"],
    );
    assert.deepEqual(box.calls(/cni0/), []);
  });

  it("deletes the containers that kubeadm could not remove", () => {
    box.program("ctr", 'case "$*" in *"containers ls"*) echo one; echo two ;; esac');
    assert.equal(reset(), 0);
    assert.deepEqual(box.calls(/containers delete|restart/), [
      "ctr -n k8s.io containers delete one two",
      "systemctl restart containerd",
    ]);
  });

  it("keeps snapshots and replaced data, since a heal or a restore may need them", () => {
    const kept = ["var/lib/kubewright/replaced/1/etcd/member/snap/db", "var/lib/kubewright/snapshots/timer.db"];
    plant(kept);
    assert.equal(reset(), 0);
    assert.deepEqual(filesIn(box), kept);
  });
});

describe("a release", () => {
  const box = new Sandbox();
  const spec = specWith();
  const copies = [
    "var/lib/kubewright/replaced/1/kubernetes/pki/ca.key",
    "var/lib/kubewright/restore/snapshot.db",
    "var/lib/kubewright/snapshots/.draft.abcdef",
    "var/lib/kubewright/snapshots/before-1.34.3-20300101T000000Z-abcdef.db",
    "var/lib/kubewright/snapshots/timer-20300101T000000Z-abcdef.db",
    "run/kubewright/kubeadm.yaml",
    "run/kubewright/step-1.out",
  ];
  const holding = (): string[] => filesIn(box).filter((name) => box.read(name) === "secret");
  beforeEach(() => {
    box.program("flock", "");
    box.run(claimMachine(spec));
    for (const name of copies) box.write(name, "secret");
  });

  it("deletes every copy of the cluster's data, but not a snapshot that an operator took", async () => {
    box.write("var/lib/kubewright/snapshots/mine.db", "secret");
    await releaseHost(box.host, spec);
    assert.deepEqual(holding(), ["var/lib/kubewright/snapshots/mine.db"]);
  });

  it("deletes the encryption key that came from a backup", async () => {
    box.run(restoreMasterFiles({ "/etc/encryption.yaml": btoa("secret") }));
    assert.ok(holding().includes("etc/encryption.yaml"));
    await releaseHost(box.host, spec);
    assert.deepEqual(holding(), []);
  });

  it("deletes nothing on another cluster's machine", async () => {
    await releaseHost(box.host, specWith({ clusterId: "c-theirs" }));
    assert.deepEqual(holding(), [...copies].sort());
  });
});
