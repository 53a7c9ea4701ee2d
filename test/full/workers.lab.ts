import assert from "node:assert/strict";
import { after, before, describe, it } from "mocha";
import { interrupt } from "../lab/harness/faults.js";
import * as h from "../lab/harness/index.js";

const [MASTER, A, B, C, D] = [14, 15, 16, 17, 18] as const;
const pools = { masters: [MASTER], workers: [A, B], spareWorkers: [C, D] };

describe("scaling and healing workers", () => {
  h.useHosts([MASTER, A, B, C, D]);
  const site = new h.Site(pools);
  const other = new h.Site(
    { masters: [], workers: [D] },
    { master_hosts: undefined, master_count: undefined },
    "added",
  );
  after(() => Promise.all([site.dispose(), other.dispose()]));
  const nodes = async () =>
    (await h.kubectl(MASTER, "get", "nodes", "-o", "jsonpath={.items[*].metadata.name}")).split(" ");
  const clusterIs = (...workers: number[]) =>
    h.eventually(async () => {
      assert.deepEqual(await nodes(), [MASTER, ...workers].map(h.nameOf));
      assert.deepEqual(await h.readyNodes(MASTER), [MASTER, ...workers].map(h.nameOf));
    });
  const token = async () => (await site.json<{ value: string }>("secrets", "get", "bootstrap_token")).value;

  before("install, with the engine killed during init and during a join", async () => {
    await interrupt(site, site.installWords(), MASTER, "kill");
    const ca = await h.eventually(() => h.on(MASTER, "cat /etc/kubernetes/pki/ca.crt"));
    await interrupt(site, site.installWords(), A, "kill");
    await site.install();
    for (const host of [MASTER, A, B]) assert.equal(await h.on(host, "cat /etc/kubernetes/pki/ca.crt"), ca);
    await clusterIs(A, B);
  });

  it("refuses more workers than spares", async () => {
    assert.match((await site.fail("scale", "workers", "+3")).output, /no-spare/);
    assert.equal(await h.on(C, "ls /etc/kubewright 2>/dev/null || true"), "");
  });

  it("scales out from 2 to 4 with the first token deleted", async () => {
    const [first, before] = [await token(), await h.processIdentities([MASTER, A, B])];
    await h.kubectl(MASTER, "-n", "kube-system", "delete", "secret", `bootstrap-token-${first.split(".")[0]}`);
    const { output } = await site.run("scale", "workers", "+2");
    for (const host of [C, D]) assert.ok(output.includes(`Verified that pods work on ${h.nameOf(host)}`), output);
    await clusterIs(A, B, C, D);
    assert.notEqual(await token(), first);
    assert.deepEqual(await h.processIdentities([MASTER, A, B]), before);
  });

  it("resets no worker when a drop-in has broken the kubelet on all of them", async () => {
    const workers = [A, B, C, D];
    const dropIn = "/etc/systemd/system/kubelet.service.d/99-bad.conf";
    const pods = () => h.processIdentities(workers, ["kube-proxy"]);
    const before = await pods();
    const script = `mkdir -p $(dirname ${dropIn}); printf '[Service]\\nExecStartPre=/bin/false\\n' >${dropIn}
      systemctl daemon-reload; systemctl restart kubelet || true`;
    await Promise.all(workers.map((host) => h.on(host, script)));
    assert.match((await site.fail("heal")).output, /shared-fault.*4 machines are broken at once/);
    assert.deepEqual(await pods(), before);
    await Promise.all(
      workers.map((host) => h.on(host, `rm ${dropIn}; systemctl daemon-reload; systemctl restart kubelet`)),
    );
    await clusterIs(...workers);
  });

  it("names the budget that blocks a drain, and uncordons", async () => {
    const metadata = { name: "guarded", labels: { app: "guarded" } };
    const containers = [{ name: "main", image: h.BUSYBOX_IMAGE, command: ["sleep", "9999"] }];
    const spec = {
      nodeSelector: { "kubernetes.io/hostname": h.nameOf(D) },
      containers,
      terminationGracePeriodSeconds: 1,
    };
    await h.kubectlApply(MASTER, {
      apiVersion: "apps/v1",
      kind: "Deployment",
      metadata,
      spec: { selector: { matchLabels: metadata.labels }, template: { metadata, spec } },
    });
    await h.kubectl(MASTER, "create", "pdb", "guarded", "--selector=app=guarded", "--min-available=1");
    await h.kubectl(MASTER, "wait", "pdb/guarded", "--for=jsonpath={.status.currentHealthy}=1", "--timeout=300s");
    const { output } = await site.fail(
      "scale",
      "workers",
      "-1",
      "--machine",
      h.addressOf(D),
      "--drain-timeout",
      "10",
      "--yes",
    );
    assert.match(output, /budget default\/guarded/);
    assert.doesNotMatch(await h.kubectl(MASTER, "get", "nodes"), /SchedulingDisabled/);
  });

  it("scales in from 4 to 1 by force, and the routes follow", async () => {
    await site.run("scale", "workers", "-1", "--machine", h.addressOf(D), "--force", "--yes");
    await h.kubectl(MASTER, "delete", "deployment,pdb", "guarded");
    await site.run("scale", "workers", "-2", "--machine", h.addressOf(B), "--machine", h.addressOf(C), "--yes");
    await clusterIs(A);
    await h.eventually(async () => assert.equal(await h.on(MASTER, "ip route show proto 77 | wc -l"), "1"));
    for (const host of [B, C, D])
      assert.equal(await h.on(host, "set +e; pgrep -l kube; ls /etc/kubewright/marker.json 2>/dev/null; true"), "");
  });

  it("leaves no Node or claim behind when a scale-out fails", async () => {
    await h.on(
      B,
      `printf '#!/bin/sh\\n[ "$1" != join ] || { /usr/bin/kubeadm "$@"; echo "error: out of luck"; exit 1; }\\nexec /usr/bin/kubeadm "$@"\\n' >/usr/local/sbin/kubeadm; chmod +x /usr/local/sbin/kubeadm`,
    );
    assert.match((await site.fail("scale", "workers", "+1")).output, /out of luck/);
    assert.equal(await h.on(B, "rm /usr/local/sbin/kubeadm; ls /etc/kubewright/marker.json 2>/dev/null || true"), "");
    await clusterIs(A);
  });

  it("adds a worker from a pasted join command, which on the routed network works only with a kubeconfig", async () => {
    const run = async (...words: string[]) => (await other.run(...words)).output;
    other.setInputs({
      join_command_file: other.write("join.txt", await h.on(MASTER, "kubeadm token create --print-join-command")),
    });
    const install = other.installWords("blueprints/workers.yaml");
    assert.match(
      (await other.fail(...install)).output,
      /verify-failed[^]*routed network needs the cluster's kubeconfig/,
    );
    const file = other.write("admin.conf", await h.on(MASTER, "cat /etc/kubernetes/admin.conf"));
    await run("secrets", "create", "kubeconfig", "-f", file);
    assert.match(await run(...install), /Verified that pods work/);
    await run("secrets", "delete", "kubeconfig");
    assert.match(await run("verify"), /passed +A pod started, resolved/);
    await run("secrets", "create", "kubeconfig", "-f", file);
    await run("uninstall", "added", "--yes");
    await clusterIs(A);
  });

  it("leaves a healthy cluster alone", async () => {
    await h.eventually(() => site.run("status"));
    const before = await h.processIdentities([MASTER, A]);
    await site.run("heal");
    assert.deepEqual(await h.processIdentities([MASTER, A]), before);
  });

  it("heals a stopped kubelet by starting it", async () => {
    const uid = () => h.kubectl(MASTER, "get", "node", h.nameOf(A), "-o", "jsonpath={.metadata.uid}");
    const before = await uid();
    await h.on(A, "systemctl stop kubelet");
    const { status, output } = await site.attempt("status");
    assert.equal(status, 2);
    assert.match(output, /blocked.*kubelet not running/);
    await site.run("heal");
    await clusterIs(A);
    assert.equal(await uid(), before);
  });

  it("heals a wiped worker by joining it again with its labels and taints, though SSH is cut meanwhile", async () => {
    await h.kubectl(MASTER, "label", "node", h.nameOf(A), "rack=r2");
    await h.kubectl(MASTER, "taint", "node", h.nameOf(A), "old=disk:PreferNoSchedule");
    await h.on(A, "kubeadm reset -f");
    await interrupt(site, ["heal", h.addressOf(A)], A, "cut");
    await clusterIs(A);
    assert.equal(await h.on(A, "systemctl is-active kubelet"), "active");
    const marks = "jsonpath={.metadata.labels.rack} {.spec.taints[?(@.key=='old')].value}";
    assert.equal(await h.kubectl(MASTER, "get", "node", h.nameOf(A), "-o", marks), "r2 disk");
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
    await h.on(A, "systemctl stop kubelet; rm /etc/kubernetes/kubelet.conf");
    assert.match((await site.fail("heal")).output, /reset-refused[^]*default\/notes/);
    await h.on(A, "pgrep -f 'sleep 999[9]'");
    const { output } = await site.run("heal", "--force", "--yes");
    assert.match(output, /Draining[^]*Resetting the node[^]*Verified that pods work/);
    assert.equal(await h.kubectl(MASTER, "get", "node", h.nameOf(A), "-o", "jsonpath={.metadata.labels.rack}"), "r2");
    await site.run("status");
  });

  it("does not replace a machine that only SSH cannot reach", async () => {
    await h.on(A, "systemctl stop ssh.socket ssh.service 2>/dev/null || systemctl stop ssh");
    assert.match((await site.fail("heal")).output, /unreachable-but-ready/);
    await clusterIs(A);
  });

  it("replaces a destroyed worker, and keeps it out when it comes back", async () => {
    await h.lab("stop", A);
    await site.run("heal");
    await clusterIs(B);
    await h.lab("start", A);
    await h.eventually(() =>
      h.on(A, "journalctl -u kubelet --no-pager | grep -q 'kubewright has replaced this machine'"),
    );
    assert.match((await h.eventually(() => site.run("status"))).output, /has come back/);
    await clusterIs(B);
    await site.run("executions", "start", "reclaim", "-d", site.deployment, "--yes");
    assert.match((await site.run("status")).output, new RegExp(`${h.addressOf(A)}.*spare`));
  });

  it("fails a scale-out onto a machine with another network's CNI file, and names the file", async () => {
    const calico = JSON.stringify({ name: "k8s-pod-network", cniVersion: "0.3.1", plugins: [{ type: "calico" }] });
    for (const spare of [A, C, D])
      await h.on(spare, "mkdir -p /etc/cni/net.d; cat >/etc/cni/net.d/10-calico.conflist", { input: calico });
    assert.match((await site.fail("scale", "workers", "+1")).output, /10-calico.conflist/);
    assert.deepEqual(await h.readyNodes(MASTER), [MASTER, B].map(h.nameOf));
  });

  it("refuses to reinstall the only master, or to replace it", async () => {
    const before = await h.processIdentities([MASTER, B]);
    const instances = await site.json<{ items?: [] }>("node-instances", "list");
    const { id } = (instances.items ?? instances).find((instance) => instance.node_id === "master");
    const forced = await site.fail(
      "executions",
      "start",
      "heal",
      "-d",
      site.deployment,
      "-p",
      `node_instance_id=${id}`,
      "-p",
      "force_reinstall=true",
      "--yes",
    );
    assert.match(forced.output, /Refusing to reinstall/);
    assert.deepEqual(await h.processIdentities([MASTER, B]), before);

    const programs = ["containerd", "kubelet", "kube-proxy"];
    const worker = await h.processIdentities([B], programs);
    await h.lab("stop", MASTER);
    assert.match((await site.fail("heal")).output, /only master[^]*restore/);
    assert.deepEqual(await h.processIdentities([B], programs), worker);
  });

  it("uninstalls past a dead machine only when told to", async () => {
    assert.match((await site.fail("uninstall", site.deployment, "--yes")).output, /ssh-unreachable/);
    await site.run("uninstall", site.deployment, "--yes", "--ignore-failure");
    assert.equal(await h.on(B, "pgrep -l kube || true"), "");
  });
});
