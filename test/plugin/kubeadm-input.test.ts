import { dump, loadAll } from "js-yaml";
import assert from "node:assert/strict";
import { describe, it } from "mocha";
import { frozenOf } from "../../plugin/cluster/record.js";
import { hostSpec } from "../../plugin/kubeadm/host-spec.js";
import { clusterConfiguration, initDocuments, joinConfiguration } from "../../plugin/kubeadm/config.js";
import { valueAt } from "../../plugin/settings/kubeadm-documents.js";
import { checkInputs } from "../../plugin/kubeadm/input-faults.js";
import { kubeletFiles } from "../../plugin/kubeadm/node-files.js";
import { networkObjects } from "../../plugin/networks/setup.js";
import { readKubeadmSources } from "../../plugin/settings/kubeadm-config.js";
import { foreignResolver, kubeletDifferences } from "../../plugin/update/services.js";
import { contextWith, Sandbox } from "../host/fixture.js";
import { Deployment } from "./deployment.js";
import { settingsWith } from "./settings.js";

const of = (name: string) => (fields: object) => ({ kind: `${name}Configuration`, ...fields });
const [cluster, init, join, kubelet, proxy] = ["Cluster", "Init", "Join", "Kubelet", "KubeProxy"].map(of);
const documentsOf = (kubeadm_config: unknown) => settingsWith({ kubeadm_config }).kubeadm_config;
const services = cluster({ networking: { serviceSubnet: "10.96.0.0/12" } });

function master(kubeadm_config: unknown, inputs = {}, record = {}, pools = {}) {
  const deployment = new Deployment({ master: 1, worker: 1 }, { kubeadm_config, ...inputs }, pools);
  Object.assign(deployment.record, record);
  const node = deployment.node("m1");
  const warnings: string[] = [];
  Object.assign(node.cluster.ctx, { logger: { warn: (text: string) => warnings.push(text) } });
  return { ...node, warnings };
}

describe("the forms of kubeadm_config", () => {
  const box = new Sandbox();
  const documents = [cluster({ clusterName: "shop" }), kubelet({ maxPods: 50, failSwapOn: false })];
  const text = `---\n# Ours\n${documents.map((each) => dump(each)).join("---\n")}---\n`;

  it("are documents, text with several, or both in a list", () => {
    for (const given of [text, [text], [dump(documents[0]), documents[1]], `\uFEFF${text.replaceAll("\n", "\r\n")}`])
      assert.deepEqual(documentsOf(given), documents);
  });

  it("are a file or a secret", async () => {
    box.write("kubeadm.yaml", text);
    for (const given of [{ file: box.path("kubeadm.yaml") }, [{ secret: "config" }]])
      assert.deepEqual(documentsOf(await readKubeadmSources(contextWith({ config: text }), given)), documents);
  });

  it("keep text as typed, and give other fields their types", () => {
    const typed = `kind: KubeletConfiguration\nfailSwapOn: no\nmaxPods: 010\nkubeReserved: {cpu: 1.10, pid: 1000}
---\nkind: ClusterConfiguration\netcd: {local: {imageTag: 3.50}}\nscheduler: {extraArgs: {a: no, b: 1e3, port: 0}}`;
    const extraArgs = Object.entries({ a: "no", b: "1e3", port: "0" }).map(([name, value]) => ({ name, value }));
    assert.deepEqual(documentsOf(typed), [
      kubelet({ failSwapOn: false, maxPods: 10, kubeReserved: { cpu: "1.10", pid: "1000" } }),
      cluster({ etcd: { local: { imageTag: "3.50" } }, scheduler: { extraArgs } }),
    ]);
  });

  it("carry any flag's text to kubeadm unchanged", () => {
    const pieces = ["0", "1", ".", "e", "x", "_", "-", ":", "no", "True", "~", " ", "#", "'", '"', "\n", "é", "*", "{"];
    let seed = 14;
    const next = (size: number) => (seed = (seed * 48271) % 2147483647) % size;
    for (let round = 0; round < 300; round++) {
      const value = Array.from({ length: 1 + next(4) }, () => pieces[next(pieces.length)]).join("");
      const [document] = documentsOf(dump(cluster({ apiServer: { extraArgs: { flag: value } } })));
      assert.equal(valueAt(document, "apiServer.extraArgs.0.value"), value);
    }
  });

  const bomb = Array.from({ length: 9 }, (_, n) => `a${n + 1}: &a${n + 1} [${`*a${n},`.repeat(10)}]`).join("\n");
  const REFUSED: [string, string, RegExp][] = [
    ["a bare path", "kubeadm.yaml", /To name a file, write \{file: PATH\}/],
    ["a file of comments", "# nothing\n", /holds no document/],
    ["broken YAML, without quoting it", "kind: A\ntoken: [secret", /^(?!.*secret).*not valid YAML at line/s],
    ["a non-breaking space", "kind: A\nmaxPods:\u00a05", /non-breaking space at line 2/],
    ["UTF-16", Buffer.from("kind: A", "utf16le").toString(), /not UTF-8/],
    ["an alias bomb", `kind: KubeletConfiguration\na0: &a0 x\n${bomb}`, /limit of 20000 values/],
    ["an alias to itself", "kind: KubeletConfiguration\na: &a [*a]", /limit of 20 levels/],
  ];
  for (const [what, given, message] of REFUSED)
    it(`refuse ${what}`, () => assert.throws(() => documentsOf(given), { code: "bad-setting", message }));
});

describe("a v1beta3 document", () => {
  it("becomes v1beta4, and gains no default that would override an input", () => {
    const apiVersion = "kubeadm.k8s.io/v1beta3";
    const node = master(
      [
        cluster({ apiVersion, apiServer: { timeoutForControlPlane: "7m", extraArgs: { b: 1, a: "x" } } }),
        join({ apiVersion, discovery: { timeout: "3m" }, nodeRegistration: { kubeletExtraArgs: { v: 2 } } }),
      ],
      { image_repository: "mirror.example", cis_defaults: false, encrypt_secrets: false },
    );
    checkInputs(node.cluster);
    const [first, shared] = initDocuments(node);
    const joining = joinConfiguration(node, { endpoint: { host: "lb", port: 1 }, token: "t", caHashes: [] });
    assert.deepEqual([shared.apiVersion, joining.apiVersion], Array(2).fill("kubeadm.k8s.io/v1beta4"));
    assert.deepEqual(
      valueAt(shared, "apiServer.extraArgs"),
      loadAll("{name: a, value: x}\n---\n{name: b, value: '1'}"),
    );
    assert.deepEqual(
      [shared.imageRepository, valueAt(shared, "apiServer.timeoutForControlPlane")],
      ["mirror.example", undefined],
    );
    assert.deepEqual(first.timeouts, { controlPlaneComponentHealthCheck: "7m" });
    assert.deepEqual(joining.timeouts, { controlPlaneComponentHealthCheck: "7m", discovery: "3m" });
    assert.deepEqual(valueAt(joining, "nodeRegistration.kubeletExtraArgs"), [{ name: "v", value: "2" }]);
  });
});

describe("what kubeadm_config says that an input also decides", () => {
  it("is followed by the kubelets, the machines and kubeadm alike", () => {
    const networking = { serviceSubnet: "10.96.0.0/12", podSubnet: "10.244.0.0/16", dnsDomain: "shop.local" };
    const node = master([cluster({ networking, imageRepository: "mirror.example", controlPlaneEndpoint: "lb:443" })]);
    checkInputs(node.cluster);
    const [, shared, kubeNode] = initDocuments(node);
    assert.deepEqual(
      [shared.networking, shared.controlPlaneEndpoint, kubeNode.clusterDNS],
      [networking, "lb:443", ["10.96.0.10"]],
    );
    const { podCidr, serviceCidr, dnsDomain, imageRepository, clusterAddresses } = hostSpec(node.cluster, node.pool);
    assert.deepEqual(
      [serviceCidr, podCidr, dnsDomain, imageRepository],
      [...Object.values(networking), "mirror.example"],
    );
    assert.ok(clusterAddresses.includes("lb"));
  });

  it("is followed for external etcd, and for a network that replaces kube-proxy", () => {
    const endpoints = ["https://192.0.2.9:2379"];
    const documents = [cluster({ etcd: { external: { endpoints } } }), init({ skipPhases: ["addon/kube-proxy"] })];
    const settings = settingsWith({ kubeadm_config: documents, network: "none" });
    assert.deepEqual([settings.external_etcd.endpoints, settings.kube_proxy], [endpoints, false]);
  });

  it("is followed for a resolver of the user's own", () => {
    const node = master([kubelet({ clusterDNS: ["192.0.2.53"] })], { dns_enabled: false });
    checkInputs(node.cluster);
    assert.doesNotMatch(kubeletFiles(node)[0].content, /cluster-dns/);
  });

  it("is not removed by a key that is left empty", () => {
    const inputs = { api_server_args: "v=2", virtual_ip: "192.0.2.100" };
    const empty = master("kind: ClusterConfiguration\nnetworking:\napiServer:\ncontrolPlaneEndpoint: ''", inputs);
    assert.deepEqual(clusterConfiguration(empty.cluster), clusterConfiguration(master([], inputs).cluster));
  });

  it("is taken where it agrees", () => {
    const documents = [
      cluster({
        kubernetesVersion: "v1.34.3",
        controlPlaneEndpoint: "192.0.2.100:6443",
        certificatesDir: "/etc/kubernetes/pki/",
      }),
      init({
        localAPIEndpoint: { bindPort: 6443 },
        nodeRegistration: { criSocket: "/var/run/containerd/containerd.sock" },
      }),
      kubelet({ clusterDNS: ["169.254.20.10"], cgroupDriver: "systemd", containerRuntimeEndpoint: "" }),
      services,
    ];
    const inputs = { kubernetes_version: "1.34.3", virtual_ip: "192.0.2.100", service_cidr: "10.96.0.0/12" };
    assert.doesNotThrow(() => checkInputs(master(documents, inputs).cluster));
  });

  const flags = (name: string, value: string) => [{ name, value }];
  const REFUSED: [object, RegExp, object?][] = [
    [
      services,
      /serviceSubnet is "10.96.0.0\/12", but service_cidr is "10.97.0.0\/16"/,
      { service_cidr: "10.97.0.0/16" },
    ],
    [cluster({ networking: { serviceSubnet: "10.0.0.0/8" } }), /service_cidr, but that input is too large/],
    [cluster({ networking: { podSubnet: "10.1.0.0/16,fd00::/56" } }), /must be IPv4 for the weave network/],
    [cluster({ kubernetesVersion: "v1.32.0" }), /"v1.32.0", but kubernetes_version is/],
    [cluster({ controlPlaneEndpoint: "lb" }), /virtual_ip excludes/, { virtual_ip: "192.0.2.100" }],
    [cluster({ dns: { disabled: true } }), /dns_enabled is true/],
    [cluster({ certificatesDir: "/srv/pki" }), /relies on \/etc\/kubernetes\/pki/],
    [cluster({ apiVersion: "kubeadm.k8s.io/v1beta2" }), /only v1beta3 and v1beta4/],
    [cluster({ controllerManager: { extraArgs: { "cluster-cidr": "10.1.0.0/16" } } }), /but pod_cidr is/],
    [cluster({}), /api_server_args: secure-port is "443"/, { api_server_args: "secure-port=443" }],
    [init({ localAPIEndpoint: { bindPort: 8443 } }), /listens on 6443/],
    [init({ localAPIEndpoint: { advertiseAddress: "1.2.3.4" } }), /node_address/],
    [init({ nodeRegistration: { taints: [] } }), /master_taints/],
    [init({ nodeRegistration: { criSocket: "unix:///run/crio/crio.sock" } }), /runtime is containerd/],
    [init({ bootstrapTokens: [{ token: "abcdef.0123456789abcdef" }] }), /example token/],
    [join({ nodeRegistration: { name: "m1" } }), /node_name/],
    [join({ nodeRegistration: { kubeletExtraArgs: flags("cloud-provider", "external") } }), /external_cloud_provider/],
    [join({ controlPlane: {} }), /pool decides/],
    [join({ discovery: { tlsBootstrapToken: "private" } }), /^(?!.*private).*discovery/s],
    [kubelet({ clusterDNS: ["10.96.0.10"] }), /CoreDNS is at 10.152.183.10/],
    [kubelet({ clusterDomain: "shop.local" }), /dns_domain is cluster.local/],
    [kubelet({ cgroupDriver: "cgroupfs" }), /driver systemd/],
    [proxy({ clusterCIDR: "10.1.0.0/16" }), /pod_cidr is/],
  ];
  for (const [document, message, inputs] of REFUSED) {
    it(`is refused in ${JSON.stringify({ ...document, ...inputs })}`, () =>
      assert.throws(() => checkInputs(master([document], inputs).cluster), { code: "bad-setting", message }));
  }
});

describe("kubeadm_config on a running cluster", () => {
  const running = { initialised: true, frozen: frozenOf(settingsWith()) };
  const serviceRange = (node: ReturnType<typeof master>) =>
    valueAt(clusterConfiguration(node.cluster), "networking.serviceSubnet");

  it("cannot move a range, and never renders the new one", () => {
    const node = master([services], {}, { ...running, frozenExact: true });
    assert.throws(() => checkInputs(node.cluster), /service_cidr .* cannot change on a running cluster/);
    assert.equal(serviceRange(node), "10.152.183.0/24");
  });

  it("corrects a record that has the input's range where the cluster has the file's", () => {
    const node = master([services], {}, running);
    checkInputs(node.cluster);
    assert.deepEqual([serviceRange(node), initDocuments(node)[2].clusterDNS], ["10.96.0.0/12", ["10.96.0.10"]]);
  });

  it("keeps what an earlier release built it with, and what cannot be taken out", () => {
    const dual = [cluster({ networking: { serviceSubnet: "10.152.183.0/24,fd00::/112" } })];
    const node = master(dual, {}, running);
    checkInputs(node.cluster);
    assert.match(node.warnings.join(), /dual stack.*keeps it/);
    assert.equal(serviceRange(node), "10.152.183.0/24,fd00::/112");
    assert.throws(() => checkInputs(master(dual, {}, { ...running, frozenExact: true }).cluster), /cannot change/);
  });

  const BEYOND_THE_NETWORK: [object, RegExp][] = [
    [init({ skipPhases: ["addon/kube-proxy"] }), /turning kube-proxy off .* is needed by the \w+ network/],
    [cluster({ proxy: { disabled: true } }), /turning kube-proxy off .* is needed by the \w+ network/],
    [cluster({ networking: { podSubnet: "fd00::/48" } }), /podSubnet .* must be IPv4/],
  ];
  for (const network of ["weave", "routed"]) {
    for (const [document, message] of BEYOND_THE_NETWORK) {
      it(`keeps ${JSON.stringify(document)} on an older ${network} cluster, and refuses it on a new one`, async () => {
        const node = master([document], { network }, { ...running, frozen: frozenOf(settingsWith({ network })) });
        checkInputs(node.cluster);
        await networkObjects(node.cluster);
        assert.match(node.warnings.join(), message);
        const { pod_cidr, kube_proxy } = node.cluster.settings;
        assert.deepEqual([pod_cidr, kube_proxy], [settingsWith().pod_cidr, true]);
        assert.throws(() => checkInputs(master([document], { network }).cluster), { code: "bad-setting", message });
      });
    }
  }
});

describe("a mistyped label or taint in a string", () => {
  const mistyped = () => master([], {}, { initialised: true }, { labels: "a=b oops", taints: "db=only:NoSchedul" });

  it("is an error that names the input and the item", () =>
    assert.throws(() => checkInputs(mistyped().cluster), {
      code: "bad-setting",
      message: /worker_labels: "oops" is not.*\nworker_taints: "db=only:NoSchedul" is not/,
    }));

  it("does not keep a cluster that has it stored from being restored", () => {
    const { cluster } = mistyped();
    cluster.ctx.workflow = "restore";
    assert.doesNotThrow(() => checkInputs(cluster));
  });
});

describe("the kubelet's configuration", () => {
  const resolved = { resolvConf: "/run/systemd/resolve/resolv.conf" };

  it("allows cgroup v1 only when that check is waived, by a flag in a cluster that was made elsewhere", () => {
    const waived = { ignore_checks: ["cgroups"] };
    assert.deepEqual(
      [{}, waived].map((inputs) => initDocuments(master([], inputs))[2].failCgroupV1),
      [undefined, false],
    );
    assert.match(kubeletFiles(master([], { ...waived, existing: true }))[0].content, /--fail-cgroupv1=false/);
  });

  it("leaves systemd-resolved's file to each node's kubeadm, and keeps any other", () => {
    const resolverOf = (...given: Parameters<typeof master>) => initDocuments(master(...given))[2].resolvConf;
    assert.equal(resolverOf([kubelet(resolved)]), undefined);
    assert.equal(resolverOf([], {}, { inherited: [kubelet(resolved)] }), undefined);
    assert.equal(resolverOf([kubelet({ resolvConf: "/etc/pods.conf" })]), "/etc/pods.conf");
  });

  it("is no drift for another way to write containerd's socket", () => {
    const wanted = dump(kubelet({ containerRuntimeEndpoint: "unix:///var/run/containerd/containerd.sock" }));
    assert.deepEqual(kubeletDifferences(dump(kubelet({})), wanted), []);
  });

  it("is drift on a node that has systemd-resolved's file without running it", () => {
    const [withIt, without] = [dump(kubelet(resolved)), dump(kubelet({}))];
    assert.deepEqual([foreignResolver(withIt, without), foreignResolver(withIt, withIt)], [["remove resolvConf"], []]);
  });
});
