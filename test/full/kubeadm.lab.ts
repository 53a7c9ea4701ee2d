import { dump, loadAll } from "js-yaml";
import assert from "node:assert/strict";
import { after, describe, it } from "mocha";
import { type KubeadmDocument, mergeByKind } from "../../plugin/settings/kubeadm-documents.js";
import { toV1beta4 } from "../../plugin/settings/kubeadm-v1beta3.js";
import * as h from "../lab/harness/index.js";

const [FIRST, SECOND, WORKER] = [137, 138, 139];
const KUBELET_CONFIG = "/var/lib/kubelet/config.yaml";
const KEY = "/etc/kubernetes/encryption.yaml";
const SHARED = ["-n", "kube-system", "get", "configmap", "kubelet-config", "-o", "jsonpath={.data.kubelet}"];

describe("kubeadm's configuration on machines that differ", () => {
  h.useHosts([FIRST, SECOND, WORKER]);
  const content = dump({
    apiVersion: "apiserver.config.k8s.io/v1",
    kind: "EncryptionConfiguration",
    resources: [{ resources: ["secrets"], providers: [{ identity: {} }] }],
  });
  const site = new h.Site({ masters: [FIRST], spareMasters: [SECOND], spareWorkers: [WORKER] });
  after(() => site.dispose());
  const writeKubeadmFile = (...more: object[]): string => {
    const documents = [{ kind: "ClusterConfiguration", controlPlaneEndpoint: h.addressOf(FIRST) }, ...more];
    return site.write("kubeadm.yaml", documents.map((each) => dump(each)).join("---\n"));
  };

  it("runs kubeadm init once when the kubelet refuses a setting, and quotes the kubelet", async () => {
    // kubeadm checks the fields' names and types, and leaves their values to the kubelet.
    const file = writeKubeadmFile(
      { kind: "KubeletConfiguration", maxPods: -3 },
      { kind: "InitConfiguration", timeouts: { kubeletHealthCheck: "20s", controlPlaneComponentHealthCheck: "20s" } },
    );
    site.setInputs({
      kubeadm_config: [...(site.inputs.kubeadm_config as object[]), { file }],
      ignore_checks: ["cgroups"],
      api_server_args: { "encryption-provider-config": KEY },
      extra_files: [
        { path: KEY, file: site.write("key.yaml", content) },
        { path: "/etc/motd", content: "ours" },
        { path: "/opt/large", file: site.write("large", "x".repeat(15 * 2 ** 20)), roles: ["worker"] },
      ],
    });
    await h.on(FIRST, "mkdir -p /run/systemd/resolve; cp /etc/resolv.conf /run/systemd/resolve/");
    await h.on(FIRST, "systemd-run --quiet --unit systemd-resolved sleep infinity");
    for (const host of [FIRST, SECOND]) await h.on(host, "echo theirs >/etc/motd; mkdir -p /var/lib/etcd/lost+found");
    const { output } = await site.fail(...site.installWords());
    assert.match(output, /attempt 1:.*kubelet: .*maxPods/s);
    assert.doesNotMatch(output, /attempt 1 of 3/);
    writeKubeadmFile();
  });

  it("converts v1beta3 to what kubeadm config migrate gives", async () => {
    const apiVersion = "kubeadm.k8s.io/v1beta3";
    const [extraArgs, token] = [{ b: "1", a: "" }, "123456.0123456789abcdef"];
    const nodeRegistration = { kubeletExtraArgs: extraArgs };
    const old = [
      {
        kind: "InitConfiguration",
        bootstrapTokens: [
          { token, ttl: "1h0m0s", usages: ["signing", "authentication"], groups: ["system:bootstrappers:a"] },
        ],
        localAPIEndpoint: { advertiseAddress: "192.0.2.1" },
        nodeRegistration,
      },
      {
        kind: "ClusterConfiguration",
        kubernetesVersion: `v${String(site.inputs.kubernetes_version)}`,
        apiServer: { extraArgs, timeoutForControlPlane: "7m0s" },
        controllerManager: { extraArgs },
        scheduler: { extraArgs },
        etcd: { local: { extraArgs } },
      },
      {
        kind: "JoinConfiguration",
        nodeRegistration,
        discovery: {
          timeout: "3m0s",
          bootstrapToken: { token, apiServerEndpoint: "a:1", unsafeSkipCAVerification: true },
        },
      },
    ].map((document) => ({ apiVersion, ...document }));
    const migrate = async (documents: KubeadmDocument[]) => {
      const input = documents.map((each) => dump(each, { noRefs: true })).join("---\n");
      return loadAll(
        await h.on(FIRST, "kubeadm config migrate --old-config /dev/stdin", { input }),
      ) as KubeadmDocument[];
    };
    const [ours, theirs] = [toV1beta4(old), await migrate(old)];
    assert.deepEqual(
      theirs.map((document) => mergeByKind(document, ours)),
      theirs,
    );
    // Nothing is left out either. kubeadm zeroes a timeout when it migrates v1beta4, so those are compared only above.
    const defaulted = await migrate(old.map(({ kind }) => mergeByKind({ kind }, ours)));
    const withoutTimeouts = (document: KubeadmDocument) => ({ ...document, timeouts: undefined });
    assert.deepEqual(defaulted.map(withoutTimeouts), theirs.map(withoutTimeouts));
  });

  it("joins nodes without systemd-resolved to a cluster whose stored configuration names it", async () => {
    await site.install();
    const stored = await h.kubectl(FIRST, ...SHARED);
    const kubelet = `${stored.replace("failCgroupV1: false\n", "")}\nresolvConf: /run/systemd/resolve/resolv.conf\n`;
    await h.kubectl(
      FIRST,
      "-n",
      "kube-system",
      "patch",
      "configmap",
      "kubelet-config",
      "-p",
      JSON.stringify({ data: { kubelet } }),
    );
    for (const [pool, host] of [
      ["workers", WORKER],
      ["masters", SECOND],
    ] as const) {
      await site.run("scale", pool, "+1", "-d", "lab");
      assert.doesNotMatch(await h.on(host, `cat ${KUBELET_CONFIG}`), /resolvConf/);
    }
    assert.doesNotMatch(await h.kubectl(FIRST, ...SHARED), /resolvConf/);
    assert.match(await h.on(SECOND, `cat ${KUBELET_CONFIG}`), /^failCgroupV1: false$/m);
    assert.equal(await h.on(WORKER, "wc -c </opt/large"), String(15 * 2 ** 20));
  });

  it("takes the extra files off every machine at uninstall, and gives each its own back", async () => {
    await h.on(SECOND, `test -s ${KEY}`);
    await site.run("uninstall", "-d", "lab", "--yes");
    for (const host of [FIRST, SECOND])
      assert.equal(await h.on(host, `test ! -e ${KEY}; test -d /var/lib/etcd/lost+found; cat /etc/motd`), "theirs");
    await h.on(WORKER, "test ! -e /opt/large");
  });
});
