import assert from "node:assert/strict";
import { execFile, execFileSync } from "node:child_process";
import { join } from "node:path";
import { promisify } from "node:util";
import { after, before, describe, it } from "mocha";
import * as h from "../lab/harness/index.js";
import { checkPublished, kubeletServer, startSleeper } from "./endpoint.js";

const FIRST_RELEASE = execFileSync("sh", ["test/full/first-release.sh"], { encoding: "utf8" }).trim();
const [M1, M2, M3, WORKER] = [181, 182, 183, 184] as const;
const VIP = "10.77.0.245";

describe("a cluster of one master that the first release built, with no virtual IP", () => {
  h.useHosts([M1, M2, M3, WORKER]);
  const site = new h.Site({ masters: [M1], spareMasters: [M2, M3], workers: [WORKER] });
  const backends = () => h.on(WORKER, "awk '$1 == \"server\" { print $2 }' /etc/kubewright/haproxy.cfg");
  const listed = (...hosts: number[]) => hosts.map(h.addressOf).join("\n");
  let checkSleeper: () => Promise<void>;

  before("install with the first release", async () => {
    const words = [join(FIRST_RELEASE, "dist/bin/kubewright.js"), ...site.installWords("cluster.yaml")];
    await promisify(execFile)(process.execPath, words, { env: { ...process.env, KUBEWRIGHT_HOME: site.home } });
    checkSleeper = await startSleeper(M1, WORKER);
  });
  after(() => site.dispose());

  it("grows to three masters, with no reset and no restart of a user's pod", async () => {
    const processes = await h.processIdentities([M1], ["etcd", "kube-apiserver"]);
    await site.run("scale", "masters", "3");
    assert.deepEqual(await h.etcdMembers(M1), [M1, M2, M3].map(h.nameOf));
    assert.equal(await kubeletServer(WORKER), "https://127.0.0.1:6443");
    assert.equal(await backends(), listed(M1, M2, M3));
    assert.deepEqual(await h.processIdentities([M1], ["etcd", "kube-apiserver"]), processes);
    await checkSleeper();
    await checkPublished(site, h.addressOf(M1), WORKER);
    // This brings the files that have changed since the first release. None of it concerns the endpoint.
    assert.doesNotMatch((await site.run("deployments", "update")).output, /the endpoint|certificate|kube-proxy/);
  });

  it("keeps its worker Ready, and names another master in the kubeconfig, when the first master loses power", async () => {
    const ready = (host: number, field: string) =>
      h.eventually(() =>
        h.kubectl(M2, "get", "node", h.nameOf(host), `-o=jsonpath={.status.conditions[?(@.type=="Ready")].${field}}`),
      );
    const since = await ready(WORKER, "lastTransitionTime");
    await h.lab("stop", M1);
    // By then the controller manager would also have given up on a worker that depended on this master.
    await h.eventually(async () => (await ready(M1, "status")) === "Unknown");
    assert.deepEqual([await ready(WORKER, "status"), await ready(WORKER, "lastTransitionTime")], ["True", since]);
    assert.match((await site.run("kubeconfig")).stdout, /server: https:\/\/10\.77\.0\.19[23]:6443/);
    await checkSleeper();
  });

  it("publishes another master in a heal, even with no spare, and goes on without the first", async () => {
    assert.match((await site.fail("heal")).output, /no-spare/);
    const { value } = await site.json<{ value: string }>("secrets", "get", "kubernetes_master_ip");
    assert.ok([M2, M3].map(h.addressOf).includes(value), value);
    await checkPublished(site, value, WORKER);

    await site.run("scale", "masters", "2", "--machine", h.addressOf(M1), "--yes");
    assert.equal(await backends(), listed(M2, M3));
    await h.checkTraffic(M2, { from: WORKER, to: M2 });
    await site.run("plan");
  });

  it("gains a virtual IP, and loses its balancers", async () => {
    await site.run("deployments", "update", "-i", `virtual_ip=${VIP}`);
    assert.equal(await kubeletServer(WORKER), `https://${VIP}:6443`);
    await h.eventually(() => h.on(WORKER, "! pgrep -x haproxy"));
    await checkPublished(site, VIP, WORKER);
    await checkSleeper();
    await site.run("plan");
  });

  it("gets them back without it, and a worker that reboots finds the masters", async () => {
    await site.run("deployments", "update", "-i", "virtual_ip=");
    assert.equal(await backends(), listed(M2, M3));
    await checkSleeper();
    await h.lab("reboot", WORKER);
    await h.eventually(() => h.on(WORKER, "kubectl --kubeconfig /etc/kubernetes/kubelet.conf get --raw /version"));
    await h.eventually(() => site.run("verify"));
  });
});
