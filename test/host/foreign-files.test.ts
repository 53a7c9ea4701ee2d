import assert from "node:assert/strict";
import { mkdirSync } from "node:fs";
import { describe, it } from "mocha";
import { checkForeignFiles, printForeignFiles } from "../../plugin/host/checks/ownership.js";
import { markerFile } from "../../plugin/host/system/marker.js";
import { printMembership } from "../../plugin/kubeadm/membership.js";
import { Sandbox, specWith } from "./fixture.js";

describe("files that are in a new machine's way", () => {
  const box = new Sandbox();
  const found = (spec = {}, etcdData?: string): string =>
    checkForeignFiles(box.run(printForeignFiles(specWith(spec), etcdData)))
      .map(({ message }) => message)
      .join("\n");

  it("are not lost+found, empty folders, packages' placeholders or files that a reset leaves", () => {
    box.write("var/lib/etcd/lost+found/#12", "");
    box.write("var/lib/kubelet/.kubelet-keep", "");
    box.write("etc/kubernetes/audit.yaml", "theirs");
    mkdirSync(box.path("etc/kubernetes/manifests"));
    assert.equal(found({}, "/var/lib/etcd"), "");
  });

  for (const path of [
    "/var/lib/etcd/member/snap/db",
    "/etc/kubernetes/pki/ca.key",
    "/etc/kubernetes/cloud.conf",
    "/etc/kubernetes/manifests/web.json",
    "/var/lib/kubelet/config.json",
    "/var/lib/cni/networks/podman/lock",
  ]) {
    it(`include ${path}, on a worker too`, () => {
      box.write(path, "theirs");
      assert.ok(found().includes(path));
    });
  }

  it("are not the state of a network that the machine has configured, which a reset spares", () => {
    box.write("var/lib/cni/networks/podman/lock", "");
    box.write("etc/cni/net.d/87-podman.conflist", '{"name": "podman"}');
    assert.equal(found(), "");
  });

  it("include anything in the folder that its own etcd member would use", () => {
    box.write("opt/etcd/default/member/db", "theirs");
    assert.deepEqual([found().length, found({}, "/opt/etcd").includes("/opt/etcd/default/member/db")], [0, true]);
  });

  it("include keepalived's configuration on a master with a virtual IP, unless it is a package's sample", () => {
    box.write("etc/keepalived/keepalived.conf", "theirs");
    const master = { role: "master", virtualIp: "192.0.2.100" };
    box.program("rpm", 'echo "S.5....T.  c $2"; exit 1');
    assert.match(found(master), /keepalived\.conf/);
    assert.equal(found({ role: "master" }), "");
    box.program("rpm", "");
    assert.equal(found(master), "");
  });

  it("do not make a worker look half joined", () => {
    box.write("var/lib/etcd/member/snap/db", "data");
    const membershipAs = (role: "master" | "worker"): string => {
      const { path, content } = markerFile(specWith({ role }));
      box.write(path, content);
      return box.run(printMembership).trim();
    };
    assert.deepEqual([membershipAs("worker"), membershipAs("master")], ["outside", "half-joined"]);
  });
});
