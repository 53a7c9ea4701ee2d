import assert from "node:assert/strict";
import { after, before, describe, it } from "mocha";
import * as h from "../lab/harness/index.js";

const [MASTER, A, B] = [65, 66, 67] as const;

describe("heal and verify on workers that run pods", () => {
  h.useHosts([MASTER, A, B]);
  const site = new h.Site({ masters: [MASTER], workers: [A], spareWorkers: [B] }, { ingress: false });
  before("install", () => site.install());
  after(() => site.dispose());
  const system = (...words: string[]) => h.kubectl(MASTER, "-n", "kube-system", ...words);

  it("fails a scale-out onto a machine with another network's CNI file, and names the file", async () => {
    const calico = JSON.stringify({ name: "k8s-pod-network", cniVersion: "0.3.1", plugins: [{ type: "calico" }] });
    await h.on(B, "mkdir -p /etc/cni/net.d; cat >/etc/cni/net.d/10-calico.conflist", { input: calico });
    assert.match((await site.fail("scale", "workers", "+1")).output, /10-calico.conflist/);
    assert.deepEqual(await h.readyNodes(MASTER), [MASTER, A].map(h.nameOf));
  });

  it("resets a worker with a pod that nothing recreates only by force, after a drain", async () => {
    const overrides = JSON.stringify({ spec: { nodeName: h.nameOf(A) } });
    await h.kubectl(
      MASTER,
      "run",
      "notes",
      "--image",
      h.BUSYBOX_IMAGE,
      "--overrides",
      overrides,
      "--",
      "sleep",
      "9999",
    );
    await h.kubectl(MASTER, "wait", "pod/notes", "--for=condition=Ready", "--timeout=300s");
    await h.kubectl(MASTER, "label", "node", h.nameOf(A), "rack=r2");
    await h.on(A, "systemctl stop kubelet; rm /etc/kubernetes/kubelet.conf");
    assert.match((await site.fail("heal")).output, /reset-refused[^]*default\/notes/);
    await h.on(A, "pgrep -f 'sleep 999[9]'");
    const { output } = await site.run("heal", "--force", "--yes");
    assert.match(output, /Draining[^]*Resetting the node[^]*Verified that pods work/);
    assert.equal(await h.kubectl(MASTER, "get", "node", h.nameOf(A), "-o", "jsonpath={.metadata.labels.rack}"), "r2");
    await site.run("status");
  });

  it("quotes the last lines of a DNS pod that fails", async () => {
    await system(
      "patch",
      "configmap",
      "coredns",
      "-p",
      JSON.stringify({ data: { Corefile: ".:53 {\n  mistyped\n}\n" } }),
    );
    await system("delete", "pods", "-l", "k8s-app=kube-dns", "--force");
    await h.eventually(async () => assert.match(await system("get", "pods"), /CrashLoopBackOff/));
    const { status, output } = await site.attempt("verify");
    assert.equal(status, 2, output);
    assert.match(output, /cannot resolve kubernetes.default[^]*coredns-.*\n +\| .*Unknown directive 'mistyped'/);
  });

  it("without cluster DNS, still finds that pods cannot cross between nodes", async () => {
    site.setInputs({ dns_enabled: false });
    await site.run("deployments", "update", site.deployment, "-i", site.inputsFile, "--yes");
    assert.match((await site.run("verify")).output, new RegExp(`A pod started and reached .* a pod on ${h.nameOf(A)}`));
    await h.on(A, "iptables -t raw -I PREROUTING -i eth0 -s 10.244.0.0/16 -j DROP");
    const { status, output } = await site.attempt("verify", h.nameOf(A));
    assert.equal(status, 2, output);
    assert.match(output, /cannot reach pods on other nodes/);
  });
});
