import assert from "node:assert/strict";
import fc from "fast-check";
import yaml from "js-yaml";
import { describe, it } from "mocha";
import { contentsFor } from "../../plugin/addons/bundled.js";
import { adjustLocalPath, localPath } from "../../plugin/addons/local-path.js";
import { addressFaults, checkOutsideBalancedRanges } from "../../plugin/addons/metallb-addresses.js";
import { adjustMetalLb, metalLb } from "../../plugin/addons/metallb.js";
import { adjustMetricsServer, metricsServer } from "../../plugin/addons/metrics-server.js";
import { servicesOn } from "../../plugin/addons/services.js";
import { objectNamed, type PodTemplate, templateOf } from "../../plugin/addons/upstream.js";
import { kubeletFiles } from "../../plugin/kubeadm/node-files.js";
import { parseObjects } from "../../plugin/kubernetes/objects.js";
import { drainCost, type Pod } from "../../plugin/kubernetes/pods.js";
import { verifyError } from "../../plugin/report.js";
import { parseAddressRange, rangesOverlap } from "../../plugin/settings/address-ranges.js";
import { parseMachines } from "../../plugin/settings/machine.js";
import { podWith } from "../leave/scripted-cluster.js";
import { Deployment, memberNamed } from "../plugin/deployment.js";
import { STAND_INS } from "./stand-ins.js";

const nodeWith = (inputs: object) => new Deployment({ master: 1, worker: 1 }, inputs).node("w1");
const clusterWith = (inputs: object) => nodeWith(inputs).cluster;
const balancing = (addresses: unknown, inputs = {}) => clusterWith({ load_balancer: { addresses }, ...inputs });
const standIn = (name: keyof typeof STAND_INS) => parseObjects(STAND_INS[name], name);

describe("the cluster services' inputs", () => {
  const on = (inputs: object) => servicesOn(clusterWith(inputs)).map(({ name }) => name);

  it("turn each on with one line, and none by default", () => {
    assert.deepEqual(on({}), []);
    assert.deepEqual(on({ storage: "none", metrics: "false", load_balancer: { addresses: [] } }), []);
    assert.deepEqual(on({ storage: "local-path", metrics: true, load_balancer: { addresses: "192.0.2.200" } }), [
      "local-path",
      "metallb",
      "metrics-server",
    ]);
  });

  it("put the manifest and the images of each that is on into a bundle", async () => {
    const { ctx, settings } = balancing("192.0.2.200", { metrics: true });
    const request = { kubernetesVersion: "1.34.3", network: "routed", addons: [], helmPlatforms: [], nodes: [] };
    const { images, downloads } = await contentsFor(ctx, { ...request, settings });
    const lastParts = (names: string[]) => names.map((name) => name.replace(/.*\/|:.*/g, ""));
    assert.deepEqual(lastParts(downloads.map(({ url }) => url.slice(8))), ["metallb-native.yaml", "components.yaml"]);
    assert.deepEqual(lastParts(images).slice(0, 4), ["controller", "speaker", "busybox", "metrics-server"]);
  });

  it("say what is wrong with a value", () => {
    assert.throws(() => on({ storage: true }), /storage: must be local-path or none/);
    assert.throws(() => on({ load_balancer: { adresses: [] } }), /did you mean addresses/);
    for (const range of ["10.0.0.9-10.0.0.1", "10.0.0.200-210", "10.0.0.0/33", "10.0.0.1-fd00::1", "010.0.0.1", "lb"])
      assert.throws(() => on({ load_balancer: { addresses: [range] } }), /addresses.0: must be a rising range/, range);
  });

  it("make the kubelets ask for certificates only with metrics", () => {
    assert.match(kubeletFiles(nodeWith({ metrics: true }))[0]!.content, /--rotate-server-certificates=true/);
    assert.doesNotMatch(kubeletFiles(nodeWith({}))[0]!.content, /rotate/);
  });

  it("refuse metrics where no request could be approved", () => {
    const fault = (inputs: object) => metricsServer.faults!(clusterWith(inputs)).metrics;
    assert.equal(fault({}), false);
    assert.match(String(fault({ external_cloud_provider: true })), /excludes external_cloud_provider/);
    assert.match(String(fault({ kubeadm_config: [{ kind: "KubeletConfiguration", tlsCertFile: "/a" }] })), /must ask/);
  });
});

describe("ranges of addresses", () => {
  const dotted = (n: number): string => [24, 16, 8, 0].map((shift) => (n >>> shift) & 255).join(".");

  it("overlap exactly when they share an address", () => {
    const ends = fc.tuple(fc.nat(600), fc.nat(300)).map(([from, size]) => [from, from + size] as const);
    const text = (range: readonly number[]) => range.map((n) => dotted(0x0a000000 + n)).join("-");
    const property = fc.property(ends, fc.nat(900), fc.integer({ min: 23, max: 32 }), (range, base, prefix) => {
      const inBlock = (n: number) => n >> (32 - prefix) === base >> (32 - prefix);
      const shared = Array.from({ length: range[1] - range[0] + 1 }, (_, at) => range[0] + at).some(inBlock);
      assert.equal(rangesOverlap(text(range), `${dotted(0x0a000000 + base)}/${prefix}`), shared);
    });
    fc.assert(property, { seed: 4, numRuns: 300 });
    assert.ok(rangesOverlap("fd00::1-fd00::ff", "fd00::80/121"));
    assert.ok(!rangesOverlap("::/0", "10.0.0.1"));
  });

  it("are read or refused, whatever the text", () => {
    const unit = fc.constantFrom(..."./-: %", "10.0.0.1", "fd00::", "::ffff:", "24", "300", "a");
    const property = fc.property(fc.string({ unit }), (text) => {
      const range = parseAddressRange(text);
      return !range || range.first <= range.last;
    });
    fc.assert(property, { seed: 4, numRuns: 2000 });
  });
});

describe("the load balancer's addresses", () => {
  it("pass where they are free", () => assert.deepEqual(addressFaults(balancing("192.0.2.200-192.0.2.210")), []));

  const cases: [string, string[], object, RegExp][] = [
    ["a node", ["192.0.2.2-192.0.2.9"], {}, /^192.0.2.2-192.0.2.9 overlaps the machine 192.0.2.2\.$/],
    ["the virtual IP", ["192.0.2.96/28"], { virtual_ip: "192.0.2.100" }, /overlaps virtual_ip 192.0.2.100/],
    ["the endpoint", ["192.0.2.50"], { control_plane_endpoint: "192.0.2.50:8443" }, /control_plane_endpoint/],
    ["the pods", ["10.40.0.1-10.40.0.5"], {}, /overlaps pod_cidr 10.32.0.0\/12/],
    ["the Services", ["10.96.0.0/12"], { service_cidr: "10.96.4.0/24" }, /overlaps service_cidr 10.96.4.0\/24/],
    ["each other", ["192.0.2.200/30", "192.0.2.203"], {}, /^192.0.2.203 overlaps 192.0.2.200\/30/],
    ["loopback", ["127.0.0.8"], {}, /not for hosts/],
    ["the cluster's family", ["fd00:1::1"], {}, /is IPv6, and service_cidr is not/],
  ];
  for (const [what, addresses, inputs, expected] of cases)
    it(`are checked against ${what}`, () => assert.match(addressFaults(balancing(addresses, inputs)).join(), expected));

  it("are checked against a spare, and against a machine that is listed by name", () => {
    const cluster = balancing("192.0.2.200-192.0.2.210");
    cluster.pools[1]!.machines = parseMachines(["192.0.2.205:2222"], {}, "worker_hosts");
    assert.match(addressFaults(cluster).join(), /overlaps 192.0.2.205 of the machine 192.0.2.205:2222/);
    const named = { ...memberNamed("w9", "worker", 209), address: "w9.example.org" };
    assert.throws(() => checkOutsideBalancedRanges(cluster, [named]), /192.0.2.209 of the machine w9.example.org/);
  });

  it("need strictARP in kube-proxy's ipvs mode", () => {
    const fault = (proxy: object) =>
      metalLb.faults!(balancing("192.0.2.200", { kubeadm_config: [{ kind: "KubeProxyConfiguration", ...proxy }] }));
    assert.match(String(fault({ mode: "ipvs" }).kubeadm_config), /strictARP/);
    assert.ok(!fault({ mode: "ipvs", ipvs: { strictARP: true } }).kubeadm_config);
  });
});

describe("the makers' manifests", () => {
  it("give a default class, whose helper runs an image that bundles have", () => {
    const objects = adjustLocalPath(standIn("local-path"), clusterWith({}));
    assert.deepEqual(objectNamed(objects, "StorageClass", "local-path").metadata.annotations, {
      "storageclass.kubernetes.io/is-default-class": "true",
    });
    const data = objectNamed(objects, "ConfigMap", "local-path-config").data as Record<string, string>;
    const image = (yaml.load(data["helperPod.yaml"]!) as PodTemplate).spec.containers[0]!.image!;
    assert.ok(localPath.images().includes(image));
  });

  it("give a metrics-server whose emptyDir holds up no heal", () => {
    const [, deployment] = adjustMetricsServer(standIn("metrics-server"), clusterWith({}));
    const pod: Pod = podWith("metrics-server", { emptyDir: true });
    assert.equal(drainCost([pod]).withLocalData.length, 1);
    pod.metadata.annotations = templateOf(deployment!).metadata.annotations;
    assert.deepEqual(drainCost([pod]).withLocalData, []);
  });

  it("give MetalLB a pool in the forms that it reads", () => {
    const pool = (...addresses: string[]) =>
      objectNamed(adjustMetalLb(standIn("metallb"), balancing(addresses)), "IPAddressPool", "kubewright").spec;
    assert.deepEqual(pool("192.0.2.200 - 192.0.2.210", "192.0.2.255"), {
      addresses: ["192.0.2.200-192.0.2.210", "192.0.2.255/32"],
      avoidBuggyIPs: false,
    });
    assert.deepEqual(pool("192.0.2.240/28"), { addresses: ["192.0.2.240/28"], avoidBuggyIPs: true });
  });
});

describe("a report with services", () => {
  const nodes = [{ address: "192.0.2.1", name: "m1", result: "passed" as const, detail: "" }];
  const errorFor = (result: "passed" | "failed" | "unknown") =>
    verifyError({ nodes, pods: [], services: [{ name: "metallb", result, detail: "No address." }] });

  it("fails for a service alone, with its own message", () => {
    assert.equal(errorFor("passed"), undefined);
    assert.equal(errorFor("failed")?.code, "verify-failed");
    assert.equal(errorFor("failed")?.problem.message, "metallb does not work.\n  No address.");
    assert.equal(errorFor("unknown")?.code, "verify-incomplete");
  });
});
