import assert from "node:assert/strict";
import { dump } from "js-yaml";
import { describe, it } from "mocha";
import { filesRead } from "../../plugin/kubeadm/supplied-files.js";
import { because, differences, parseDocument, valueAt } from "../../plugin/update/compare.js";
import { imageTagOf, kubeletDifferences, revisePod } from "../../plugin/update/services.js";
import { checkFixed } from "../../plugin/update/stored.js";

const pod = (command: string[], container = {}): string =>
  dump({ kind: "Pod", spec: { containers: [{ name: "main", image: "registry:5000/a:1", command, ...container }] } });

describe("comparing configuration", () => {
  it("names what is added, changed and removed, and no value", () => {
    assert.deepEqual(differences({ a: { b: "old" }, c: 1 }, { a: { b: "secret" }, d: [1] }), [
      "change a.b",
      "add d",
      "remove c",
    ]);
  });

  it("takes what is empty for unset, but not zero or false", () => {
    assert.deepEqual(differences({ a: null, b: "", c: [], d: {} }, {}), []);
    assert.deepEqual(differences({ a: null }, { a: 0, b: false }), ["add a", "add b"]);
  });

  it("ignores the order of flags and named items, except among those of one name", () => {
    const env = [
      { name: "A", value: "1" },
      { name: "B", value: "2" },
    ];
    assert.deepEqual(
      differences({ command: ["--a=1", "--b=2"], env }, { command: ["--b=2", "--a=1"], env: env.toReversed() }),
      [],
    );
    assert.deepEqual(differences({ command: ["--a=1", "--a=2"] }, { command: ["--a=2", "--a=1"] }), ["change --a"]);
  });

  it("cuts a long list of reasons short", () => {
    assert.deepEqual(because("restart", []), []);
    assert.deepEqual(because("restart", [..."abcdefghij"]), ["restart: a, b, c, d, e, f, g, h, and 2 more"]);
  });
});

describe("a kubelet's configuration", () => {
  const wanted = "kind: KubeletConfiguration\nmaxPods: 50\n";

  it("is the same whatever its comments, order and kubeadm's own additions", () => {
    const live = "# mine\nmaxPods: 50\nkind: KubeletConfiguration\nresolvConf: /run/systemd/resolve/resolv.conf\n";
    assert.deepEqual(kubeletDifferences(live, wanted), []);
    assert.deepEqual(kubeletDifferences(`${wanted}resolvConf: /etc/other`, wanted), ["remove resolvConf"]);
  });

  it("is written anew when it is missing or no YAML", () => {
    for (const live of [undefined, "{[", "words"])
      assert.deepEqual(kubeletDifferences(live, wanted), ["write its configuration anew"]);
  });
});

describe("a static pod", () => {
  it("restarts for a flag, and says which", () => {
    const rendered = pod(["kube-scheduler", "--v=2"]);
    assert.deepEqual(revisePod("kube-scheduler", pod(["kube-scheduler", "--x"]), rendered), {
      reasons: ["add --v", "remove --x"],
      content: rendered,
    });
  });

  it("tells an image's tag from a registry's port", () => {
    assert.equal(imageTagOf(pod([])), "1");
    assert.equal(imageTagOf(pod([], { image: "registry:5000/a" })), undefined);
  });

  it("keeps the membership and the release of an etcd that has joined", () => {
    const identity = ["--initial-cluster=a=x,b=y", "--initial-cluster-state=existing"];
    const live = pod(["etcd", ...identity], { image: "registry:5000/a:2" });
    assert.deepEqual(revisePod("etcd", live, pod(["etcd", "--initial-cluster=b=y"])).reasons, []);
    const { reasons, content } = revisePod("etcd", live, pod(["etcd", "--initial-cluster=b=y", "--quota=1"]));
    assert.deepEqual(reasons, ["add --quota"]);
    assert.deepEqual(valueAt(parseDocument(content), "spec.containers.0.command"), ["etcd", "--quota=1", ...identity]);
    assert.equal(imageTagOf(content), "2");
  });

  it("refuses to start etcd in another folder", () => {
    assert.throws(() => revisePod("etcd", pod(["--data-dir=/a"]), pod(["--data-dir=/b"])), { code: "frozen-setting" });
  });

  it("reads the extra files that it names, and those that they name", () => {
    const files = [
      { path: "/etc/auth.yaml", content: "ca: /etc/ca.crt # see /etc/auth.yaml" },
      { path: "/etc/ca.crt", content: "" },
      { path: "/etc/auth", content: "" },
    ];
    assert.deepEqual(filesRead("--config=/etc/auth.yaml", files), ["/etc/auth.yaml", "/etc/ca.crt"]);
  });
});

describe("kubeadm's stored configuration", () => {
  const live = {
    kind: "ClusterConfiguration",
    networking: { podSubnet: "10.32.0.0/12" },
    etcd: { local: { dataDir: "/var/lib/etcd" } },
  };

  it("refuses a range that kubeadm_config changes, and a move to external etcd", () => {
    checkFixed(live, { ...live, clusterName: "other" });
    assert.throws(
      () => checkFixed(live, { ...live, networking: { podSubnet: "10.0.0.0/16" } }),
      /podSubnet.*10\.32\.0\.0\/12/,
    );
    assert.throws(() => checkFixed(live, { ...live, etcd: { external: { endpoints: ["https://a"] } } }), /cannot move/);
  });
});
