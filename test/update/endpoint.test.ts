import assert from "node:assert/strict";
import { load } from "js-yaml";
import type { Cluster } from "../../plugin/cluster/cluster.js";
import { type ClusterRecord, frozenOf } from "../../plugin/cluster/record.js";
import { endpointFor, isBalanced } from "../../plugin/endpoints/endpoints.js";
import { haproxyConfig } from "../../plugin/endpoints/node-balancer.js";
import { printVirtualIps, virtualIp } from "../../plugin/endpoints/virtual-ip.js";
import { writeFile } from "../../plugin/host/system/files.js";
import { clusterConfiguration } from "../../plugin/kubeadm/config.js";
import { hostSpec } from "../../plugin/kubeadm/host-spec.js";
import { proxyOverrides } from "../../plugin/kubeadm/kube-proxy.js";
import { pointAtEndpoint, removeOtherEndpoints, usesEndpoint } from "../../plugin/kubeadm/node-endpoint.js";
import { endpointFiles } from "../../plugin/kubeadm/node-files.js";
import { storedDriftIn } from "../../plugin/kubeadm/stored-endpoint.js";
import type { KubeObject } from "../../plugin/kubernetes/objects.js";
import type { Host } from "../../plugin/ssh/host.js";
import { lines, type Script } from "../../plugin/ssh/shell.js";
import { changesForNewMaster, plannedMove } from "../../plugin/update/endpoint.js";
import { IMAGES } from "../../plugin/versions.js";
import { Sandbox } from "../host/fixture.js";
import { Deployment, nodeWith } from "../plugin/deployment.js";
import { settingsWith } from "../plugin/settings.js";
import { leavingLosses } from "../../plugin/lifecycle/leave-losses.js";

const at = (host: string, port = 6443) => ({ host, port });
const FIRST = at("192.0.2.1");
const VIP = "192.0.2.100";

/** A running cluster with one worker, which was installed with `former` and is now given `inputs`. */
function running(masters: number, changes: Partial<ClusterRecord> = {}, inputs = {}, former = inputs): Deployment {
  const deployment = new Deployment({ master: masters, worker: 1 }, inputs);
  const frozen = frozenOf(settingsWith(former));
  Object.assign(deployment.record, { initialised: true, endpoint: FIRST, frozen, frozenExact: true }, changes);
  return deployment;
}

describe("the kind of endpoint", () => {
  it("is a balancer for a new cluster of several masters, unless the inputs give an address", () => {
    const chosen = (master: number, inputs = {}) =>
      isBalanced(new Deployment({ master, worker: 0 }, inputs).node("m1").cluster);
    const others = [chosen(1), chosen(3, { virtual_ip: VIP }), chosen(3, { control_plane_endpoint: "lb" })];
    assert.deepEqual([chosen(3), others], [true, [false, false, false]]);
  });

  it("has kubeadm initialise with the address of the master that does so", () => {
    const deployment = new Deployment({ master: 3, worker: 0 });
    deployment.record.initOn = "192.0.2.2";
    assert.equal(clusterConfiguration(deployment.node("m1").cluster).controlPlaneEndpoint, "192.0.2.2:6443");
  });

  it("is said to restart the kubelets and kube-proxy when a single master gains others", () => {
    const said = (deployment: Deployment) => changesForNewMaster(deployment.node("m1").cluster).join();
    assert.match(said(running(1)), /balancer.*restart the kubelets and kube-proxy/);
    const others = [
      running(3, { balanced: true }),
      running(1, {}, { virtual_ip: VIP }),
      running(1, {}, { virtual_ip: VIP }, {}),
    ];
    assert.deepEqual(others.map(said), ["", "", ""]);
  });

  it("stays the single master until the workers have their balancers", () => {
    const { cluster, member } = running(3).node("w1");
    assert.deepEqual([endpointFor(cluster, member), proxyOverrides(cluster)], [FIRST, { args: [] }]);
  });
});

describe("a cluster with balancers", () => {
  const deployment = () => running(3, { balanced: true });

  it("has no node depend on the published master", () => {
    const used = ["w1", "m2"]
      .map((name) => deployment().node(name))
      .map((node) => endpointFor(node.cluster, node.member));
    assert.deepEqual(used, [at("127.0.0.1"), at("192.0.2.2")]);
    const hostAliases = ["127.0.0.1", "192.0.2.1"].map((ip) => ({ ip, hostnames: ["kubernetes.default.svc"] }));
    const args = ["--master=https://kubernetes.default.svc:6443"];
    assert.deepEqual(proxyOverrides(deployment().node("m1").cluster), { args, hostAliases });
  });

  it("gives the image and a free port to workers alone", () => {
    const specs = ["w1", "m1"]
      .map((name) => deployment().node(name))
      .map(({ cluster, pool }) => hostSpec(cluster, pool));
    const needs = specs.map(({ extraImages, needs }) => [extraImages.includes(IMAGES.haproxy), needs.localPorts]);
    assert.deepEqual(needs, [
      [true, ["6443/tcp"]],
      [false, []],
    ]);
  });

  it("names the nodes of others before the published master leaves, and before no other", async () => {
    const items = ["m1", "w1", "guest"].map((name) => nodeWith({ metadata: { name } }));
    const attempt = (step: string) =>
      Promise.resolve({ code: 0, stdout: JSON.stringify({ items: /nodes/.test(step) ? items : [] }), stderr: "" });
    const stranded = async (name: string) => {
      const { cluster, hostId } = deployment().node(name);
      cluster.host = (address) =>
        ({ address, attempt, probe: () => Promise.resolve(), run: () => Promise.resolve("") }) as unknown as Host;
      return (await leavingLosses(cluster, [cluster.node(hostId)!], [])).filter((loss) => loss.includes("the API"));
    };
    const loss = "The node guest is not this deployment's, and loses the API at https://192.0.2.1:6443.";
    assert.deepEqual([await stranded("m1"), await stranded("m2")], [[loss], []]);
  });

  it("lists the masters that have joined, and replaces the pod when they change", async () => {
    const shrunk = deployment();
    shrunk.record.machines.host_m1!.joined = false;
    const [before, after] = [await endpointFiles(deployment().node("w1")), await endpointFiles(shrunk.node("w1"))];
    assert.deepEqual(after[0]!.content.match(/\S+:6443$/gm), ["127.0.0.1:6443", "192.0.2.2:6443", "192.0.2.3:6443"]);
    assert.notEqual(before[1]!.content, after[1]!.content);
    assert.match(haproxyConfig(["2001:db8::1"]), /server \S+ \[2001:db8::1\]:6443/);
  });
});

describe("a move of the endpoint", () => {
  const planned = (deployment: Deployment) => plannedMove(deployment.node("m1").cluster);

  it("is not due while the inputs name what the cluster has", async () => {
    assert.equal(await planned(running(3, { balanced: true })), undefined);
    assert.equal(
      await planned(running(1, { endpoint: at("lb.example", 443) }, { control_plane_endpoint: "LB.example:443" })),
      undefined,
    );
  });

  it("leaves the former address in force until it is made", async () => {
    const deployment = running(3, { balanced: true }, { virtual_ip: VIP }, {});
    const { cluster } = deployment.node("m1");
    const change = (await planned(deployment))!;
    assert.deepEqual([cluster.settings.virtual_ip, cluster.withRecord(change).settings.virtual_ip], ["", VIP]);
    assert.deepEqual([change.endpoint, change.balanced], [at(VIP), false]);
  });

  const map = (name: string, data: object) => ({ kind: "ConfigMap", metadata: { name, namespace: "n" }, data });
  const stored = (server: string, pod = {}) =>
    [
      map("kubeadm-config", { ClusterConfiguration: "kind: ClusterConfiguration\nclusterName: shop\n" }),
      map("cluster-info", { kubeconfig: `    server: ${server}\n` }),
      map("kube-proxy", { "kubeconfig.conf": `    server: ${server}\n` }),
      { kind: "DaemonSet", metadata: { name: "kube-proxy" }, spec: { template: { spec: pod } } },
    ] as KubeObject[];
  const drift = (cluster: Cluster, objects: KubeObject[]) => {
    const { patches, restartsProxy } = storedDriftIn(cluster, objects);
    return [Object.keys(patches), restartsProxy];
  };

  it("changes the ConfigMaps that name another address, and restarts kube-proxy if it must", () => {
    const objects = stored("https://192.0.2.1:6443");
    assert.deepEqual(drift(running(1).node("m1").cluster, objects), [[], false]);
    assert.deepEqual(drift(running(3, { balanced: true }).node("m1").cluster, objects), [["kubeadm-config"], true]);
    const moved = running(1, { endpoint: at(VIP) }, { virtual_ip: VIP }).node("m1").cluster;
    assert.deepEqual(drift(moved, objects), [["kubeadm-config", "cluster-info", "kube-proxy"], true]);
    assert.deepEqual(drift(running(1).node("m1").cluster, stored("https://192.0.2.1:6443", { hostAliases: [{}] })), [
      [],
      true,
    ]);
  });
});

describe("a node whose endpoint changes", () => {
  const box = new Sandbox();
  const MANIFEST = "etc/kubernetes/manifests/kubewright-balancer.yaml";
  const server = () => (load(box.read("etc/kubernetes/kubelet.conf")) as { server: string }).server;
  const inBox = (deployment: Deployment, name: string) => {
    const attempt = (_step: string, script: Script) => Promise.resolve(box.attempt(script));
    return { ...deployment.node(name), host: { ...box.host, attempt } as Host };
  };
  beforeEach(() => {
    box.program("kubectl", "");
    box.write("etc/kubernetes/kubelet.conf", "  server: https://192.0.2.1:6443\n");
  });

  it("restarts its kubelet once, after the balancer has answered", async () => {
    const node = inBox(running(3, { balanced: true }), "w1");
    assert.deepEqual([await usesEndpoint(node), await pointAtEndpoint(node)], [false, true]);
    assert.match(
      box.calls(/^kubectl|restart/).join("\n"),
      /^kubectl .*--server https:\/\/127.0.0.1:6443 .*\nsystemctl restart kubelet$/,
    );
    assert.equal(server(), "https://127.0.0.1:6443");
  });

  it("keeps its address if the new one does not answer", async () => {
    const node = inBox(running(3, { balanced: true }), "w1");
    box.program("kubectl", "exit 1");
    Object.assign(node.cluster.ctx, { signal: AbortSignal.abort() });
    await assert.rejects(pointAtEndpoint(node));
    assert.deepEqual([server(), box.calls(/restart/)], ["https://192.0.2.1:6443", []]);
  });

  it("loses its balancer for a virtual IP", async () => {
    box.write(MANIFEST, "kind: Pod");
    await pointAtEndpoint(inBox(running(3, { endpoint: at(VIP) }, { virtual_ip: VIP }), "w1"));
    assert.equal(server(), `https://${VIP}:6443`);
    assert.throws(() => box.read(MANIFEST), { code: "ENOENT" });
  });

  it("keeps both virtual IPs during a move, and leaves a keepalived that is not ours", async () => {
    const master = running(1, {}, { virtual_ip: VIP }).node("m1");
    const files = virtualIp.filesDuringMove!(master, settingsWith({ virtual_ip: "192.0.2.200" }));
    assert.equal(
      box.run(lines([...files.map(writeFile), printVirtualIps])),
      `virtual_ip ${VIP}\nvirtual_ip 192.0.2.200\n`,
    );
    box.write("etc/keepalived/keepalived.conf", "vrrp_instance theirs {}");
    await removeOtherEndpoints(inBox(running(1), "m1"));
    assert.deepEqual(
      [box.read("etc/keepalived/keepalived.conf"), box.calls(/keepalived/)],
      ["vrrp_instance theirs {}", []],
    );
  });
});
