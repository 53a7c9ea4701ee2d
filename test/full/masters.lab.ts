import assert from "node:assert/strict";
import { after, before, describe, it } from "mocha";
import { interrupt } from "../lab/harness/faults.js";
import * as h from "../lab/harness/index.js";

const [M1, M2, M3, M4, A] = [20, 21, 22, 23, 24] as const;
const VIP = "10.77.0.241";

describe("several masters behind a virtual IP", () => {
  h.useHosts([M1, M2, M3, M4, A]);
  const site = new h.Site({ masters: [M1], spareMasters: [M2, M3, M4], workers: [A] }, { virtual_ip: VIP });
  after(() => site.dispose());

  const mastersAre = (...masters: number[]) =>
    h.eventually(async () => {
      const via = masters[0];
      assert.deepEqual(await h.etcdMembers(via), masters.map(h.nameOf));
      await h.etcdctl(via, "endpoint", "health", "--cluster");
      assert.deepEqual(await h.readyNodes(via), [...masters, A].map(h.nameOf));
      assert.equal((await h.kubectl(via, "get", "nodes", "-o", "name")).split("\n").length, masters.length + 1);
      assert.equal(await h.kubectl(via, "get", "configmap", "early", "-o", "jsonpath={.data.kept}"), "yes");
      const cas = await Promise.all([...masters, A].map((host) => h.on(host, "cat /etc/kubernetes/pki/ca.crt")));
      assert.equal(new Set(cas).size, 1);
    });
  const served = (host: number, port: number) =>
    h.on(
      host,
      `openssl s_client -connect ${h.addressOf(host)}:${port} </dev/null 2>/dev/null | openssl x509 -noout -serial`,
    );

  before("install, with SSH cut during init", async () => {
    await interrupt(site, site.installWords(), M1, "cut");
    await h.kubectl(M1, "create", "configmap", "early", "--from-literal=kept=yes");
  });

  it("scales from 1 to 3, with the engine killed during one join and SSH cut during the other", async () => {
    await interrupt(site, ["scale", "masters", "+1"], M2, "kill");
    // Without its mark, the join counts as one that broke off after etcd had gained the member.
    await h.eventually(() => h.on(M2, "rm /var/lib/kubewright/joined"), 900);
    assert.match((await site.run("scale", "masters", "+1")).output, /Running kubeadm join/);
    await mastersAre(M1, M2);
    await interrupt(site, ["scale", "masters", "+1"], M3, "cut");
    await mastersAre(M1, M2, M3);
  });

  it("reboots three masters and a worker, never two masters at once", async () => {
    const hosts = [M1, M2, M3, A];
    const bootIds = () => Promise.all(hosts.map((host) => h.on(host, "cat /proc/sys/kernel/random/boot_id")));
    const before = await bootIds();
    // Each master notes, just before it goes down, whether all three members are healthy.
    const etcd =
      "etcdctl --cacert ca.crt --cert healthcheck-client.crt --key healthcheck-client.key --command-timeout 60s --dial-timeout 30s";
    const command = `cd /etc/kubernetes/pki/etcd 2>/dev/null || exit 0; ${etcd} endpoint health --cluster 2>&1 | grep -c 'is healthy' >/root/healthy; date +%s >/root/left`;
    await site.run("maintain", "-p", `command=${command}`, "-p", "reboot=true");
    (await bootIds()).forEach((id, index) => assert.notEqual(id, before[index]));
    const spans = await Promise.all(
      [M1, M2, M3].map(async (host) => {
        assert.equal(await h.on(host, "cat /root/healthy"), "3");
        return (await h.on(host, "cat /root/left; stat -c %Y /run/containerd/containerd.sock")).split("\n").map(Number);
      }),
    );
    spans.sort(([a], [b]) => a - b);
    for (const index of [1, 2])
      assert.ok(spans[index][0] >= spans[index - 1][1], `they overlap: ${JSON.stringify(spans)}`);
    await mastersAre(M1, M2, M3);
    await h.eventually(async () => assert.doesNotMatch(await h.kubectl(M1, "get", "nodes"), /SchedulingDisabled/));
  });

  it("replaces the destroyed first master, with the data and DNS intact", async () => {
    await h.lab("stop", M1);
    await site.run("heal");
    await mastersAre(M2, M3, M4);
    await h.checkTraffic(M2, { from: A, to: M3 });
    assert.equal((await site.json<{ value: string }>("secrets", "get", "kubernetes_master_ip")).value, VIP);
    await h.eventually(() => site.run("status"));
  });

  it("refuses to heal with two of three gone, and changes no machine", async () => {
    const identities = () => h.processIdentities([M2, A], ["containerd", "kubelet", "etcd"]);
    const before = await identities();
    await h.lab("cut", M3, M4);
    assert.match((await site.fail("heal")).output, /quorum-lost[^]*restore/);
    assert.deepEqual(await identities(), before);
    await h.lab("mend", M3, M4);
    await mastersAre(M2, M3, M4);
  });

  it("scales from 3 to 1, and no further", async () => {
    await h.eventually(() => site.run("status"));
    await site.run("scale", "masters", "-2", "--machine", h.addressOf(M2), "--machine", h.addressOf(M3), "--yes");
    await mastersAre(M4);
    await site.fail("scale", "masters", "-1", "--yes");
    await mastersAre(M4);
  });

  it("serves the renewed certificates, and refreshes the kubeconfigs", async () => {
    const kubeconfig = async () => (await site.json<{ value: string }>("secrets", "get", "kubeconfig")).value;
    const [api, etcd, old] = [await served(M4, 6443), await served(M4, 2379), await kubeconfig()];
    await site.run("renew-certificates");
    assert.notEqual(await served(M4, 6443), api);
    assert.notEqual(await served(M4, 2379), etcd);
    assert.equal(
      await served(M4, 6443),
      await h.on(M4, "openssl x509 -noout -serial -in /etc/kubernetes/pki/apiserver.crt"),
    );
    assert.notEqual(await kubeconfig(), old);
    assert.equal((await kubeconfig()).trim(), await h.on(M4, `cat ~${h.SSH_USER}/admin.conf`));
  });
});
