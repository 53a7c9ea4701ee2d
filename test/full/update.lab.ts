import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { writeFileSync } from "node:fs";
import { after, before, describe, it } from "mocha";
import {
  addHosts,
  addressOf,
  type CliResult,
  eventually,
  kubectl,
  kubectlJson,
  nameOf,
  on,
  processIdentities,
  readyNodes,
  removeHosts,
  Site,
  tryOn,
  useHosts,
} from "../lab/harness/index.js";

const [MASTER, WORKER, GPU, SECOND_GPU] = [30, 31, 32, 33];
const KUBELET_CONFIG = "/var/lib/kubelet/config.yaml";

interface Node {
  metadata: { labels: Record<string, string> };
  spec: { taints?: { key: string; value?: string }[] };
  status: { capacity: { pods: string } };
}

const node = (host: number): Promise<Node> => eventually(() => kubectlJson<Node>(MASTER, "get", "node", nameOf(host)));
const daemonSets = (): Promise<string> => kubectl(MASTER, "-n", "kube-system", "get", "daemonsets", "-o", "name");

const ENCRYPTION = "/etc/kubernetes/encryption.yaml";
const ALL_BYTES = Buffer.from(Array.from({ length: 2 ** 20 }, (_, index) => index % 256));

const KUBEADM_FILE = `apiVersion: kubeadm.k8s.io/v1beta3
kind: ClusterConfiguration
networking:
  serviceSubnet: 10.96.0.0/16
apiServer:
  timeoutForControlPlane: 10m
  extraArgs:
    encryption-provider-config: ${ENCRYPTION}
---
apiVersion: kubeadm.k8s.io/v1beta3
kind: InitConfiguration
nodeRegistration:
  criSocket: unix:///var/run/containerd/containerd.sock
  taints: null
`;

const ENCRYPTION_FILE = `apiVersion: apiserver.config.k8s.io/v1
kind: EncryptionConfiguration
resources:
  - resources: [secrets]
    providers: [{secretbox: {keys: [{name: one, secret: ${Buffer.alloc(32, 7).toString("base64")}}]}}]
`;

/** All that kubeadm asks of systemd-resolved is whether its unit is active. */
const STAND_IN_RESOLVED = `mkdir -p /run/systemd/resolve; cp /etc/resolv.conf /run/systemd/resolve/
  systemd-run --quiet --unit systemd-resolved sleep infinity`;

describe("update", () => {
  useHosts([MASTER, WORKER]);
  const site = new Site({ masters: [MASTER], workers: [WORKER] });
  after(() => site.dispose());

  function withInputs(inputs: object): string[] {
    return ["-i", site.write("change.yaml", JSON.stringify(inputs))];
  }
  const plan = (inputs = {}): Promise<CliResult> => site.attempt("plan", "-d", "lab", ...withInputs(inputs));
  const update = (inputs = {}, ...words: string[]): Promise<CliResult> =>
    site.run("deployments", "update", "lab", ...withInputs(inputs), ...words);

  async function assertNoDrift(): Promise<void> {
    const { status, output } = await plan();
    assert.equal(status, 0, output);
  }

  /** On a busy machine, those that hold a lease and CoreDNS can end by themselves, so they are not watched. */
  async function restartedBy(action: () => Promise<unknown>): Promise<string[]> {
    const look = (): Promise<Record<string, string>> =>
      processIdentities([MASTER, WORKER], ["containerd", "kubelet", "etcd", "kube-apiserver", "kube-proxy"]);
    const before = await eventually(async () => {
      const found = await look();
      assert.equal(Object.keys(found).length, 8);
      return found;
    });
    await action();
    const after = await look();
    return Object.keys(before).filter((name) => before[name] !== after[name]);
  }

  const extraFiles = (): object[] => [
    { path: ENCRYPTION, file: site.write("encryption.yaml", ENCRYPTION_FILE) },
    { path: "/opt/shop/keytab", file: `${site.folder}/keytab`, roles: ["worker"] },
    { path: "/etc/motd", content: "ours\n", roles: ["worker"] },
  ];

  before("refuses a machine with an etcd of its own, and leaves it untouched", async () => {
    writeFileSync(`${site.folder}/keytab`, ALL_BYTES);
    site.setInputs({
      kubeadm_config: [...(site.inputs.kubeadm_config as object[]), { file: site.write("kubeadm.yaml", KUBEADM_FILE) }],
      extra_files: extraFiles(),
      ignore_checks: ["cgroups"],
    });
    await on(MASTER, `mkdir -p /var/lib/etcd/lost+found; ${STAND_IN_RESOLVED}`);
    await on(
      WORKER,
      "echo theirs >/etc/motd; mkdir -p /var/lib/etcd/member/snap; echo data >/var/lib/etcd/member/snap/db",
    );
    const { output } = await site.fail(...site.installWords());
    assert.match(output, new RegExp(`1 problem found.*${addressOf(WORKER)}: .*/var/lib/etcd/member/snap/db`, "s"));
    assert.equal(await on(WORKER, "test ! -e /etc/kubewright; cat /var/lib/etcd/member/snap/db"), "data");
    await on(WORKER, "rm -r /var/lib/etcd/member");
    await site.run("uninstall", "-d", "lab", "--yes");
  });

  before("plans a first install without touching a machine, then installs", async () => {
    const { status, output } = await site.attempt("plan", ...site.installWords().slice(1));
    assert.equal(status, 2, output);
    assert.match(output, new RegExp(`initialise the cluster as the master ${nameOf(MASTER)}`));
    assert.equal((await tryOn(MASTER, "test ! -e /etc/kubewright && ! command -v kubeadm")).status, 0);
    await site.install();
  });

  it("follows the Service range of a whole v1beta3 file, and gives each node its own resolver", async () => {
    const dns = await kubectl(
      MASTER,
      "-n",
      "kube-system",
      "get",
      "service",
      "kube-dns",
      "-o",
      "jsonpath={.spec.clusterIP}",
    );
    assert.equal(dns, "10.96.0.10");
    const [master, worker] = await Promise.all([MASTER, WORKER].map((host) => on(host, `cat ${KUBELET_CONFIG}`)));
    assert.match(worker, /^clusterDNS:\n- 10\.96\.0\.10$/m);
    assert.match(worker, /^failCgroupV1: false$/m);
    assert.match(master, /^resolvConf: \/run\/systemd\/resolve\/resolv\.conf$/m);
    assert.doesNotMatch(worker, /resolvConf/);
    const shared = await kubectl(MASTER, "-n", "kube-system", "get", "configmap", "kubelet-config", "-o", "yaml");
    assert.doesNotMatch(shared, /resolvConf/);
    await on(MASTER, "test -d /var/lib/etcd/lost+found");
  });

  it("refuses a field that kubeadm does not know, even in a document that only a later join reads", async () => {
    const join = { kind: "JoinConfiguration", nodeRegistration: { imagePullPolici: "Never" } };
    const { status, output } = await plan({ kubeadm_config: [...(site.inputs.kubeadm_config as object[]), join] });
    assert.equal(status, 1, output);
    assert.match(output, /JoinConfiguration: unknown field "nodeRegistration\.imagePullPolici"/);
  });

  it("keeps an extra file's bytes, keeps the encryption key off workers, and takes dropped files back", async () => {
    const sum = createHash("sha256").update(ALL_BYTES).digest("hex");
    assert.equal(
      await on(WORKER, `test ! -e ${ENCRYPTION}; cat /etc/motd; sha256sum </opt/shop/keytab`),
      `ours\n${sum}  -`,
    );
    await on(MASTER, `test -s ${ENCRYPTION}; test ! -e /opt/shop`);
    const [encryption] = extraFiles();
    const restarted = await restartedBy(async () => {
      await update({ extra_files: [{ ...encryption, roles: ["master", "worker"] }] });
      assert.equal(await on(WORKER, `test -s ${ENCRYPTION}; test ! -e /opt/shop/keytab; cat /etc/motd`), "theirs");
      await update({ extra_files: [encryption] });
    });
    await on(WORKER, `test ! -e ${ENCRYPTION}`);
    assert.deepEqual(restarted, []);
  });

  it("restarts nothing without a change, refuses a pod CIDR, and only warns of a count", async () => {
    await assertNoDrift();
    const restarted = await restartedBy(async () => {
      const refused = await site.fail("deployments", "update", "lab", ...withInputs({ pod_cidr: "10.99.0.0/16" }));
      assert.match(refused.output, /pod_cidr cannot change.*"10\.244\.0\.0\/16"/);
      // Had the range been stored, this would be refused too.
      const { output } = await update({ worker_count: 0 });
      assert.match(output, /kubewright scale workers 0 -d lab/);
      assert.match(output, /Nothing needs to change/);
    });
    assert.deepEqual(restarted, []);
    assert.match(await on(MASTER, "cat /etc/kubernetes/manifests/*"), /--cluster-cidr=10\.244\.0\.0\/16/);
  });

  it("refuses to drop a machine that is in use", async () => {
    const { status, output } = await plan({ worker_hosts: [] });
    assert.equal(status, 1, output);
    assert.ok(output.includes(`kubewright scale workers -1 --machine ${addressOf(WORKER)} -d lab`), output);
  });

  it("adds, changes and removes labels, taints and the users' kubeconfig, and leaves others' labels", async () => {
    await kubectl(MASTER, "label", "node", nameOf(WORKER), "theirs=yes");
    const restarted = await restartedBy(async () => {
      await update({
        worker_labels: "disk=ssd zone=a node-role.kubernetes.io/edge=",
        worker_taints: ["busy=very:PreferNoSchedule"],
        worker_user_kubeconfig: true,
      });
      const added = await node(WORKER);
      assert.equal(added.metadata.labels.zone, "a");
      assert.equal(added.metadata.labels["node-role.kubernetes.io/edge"], "");
      assert.equal(added.spec.taints?.find(({ key }) => key === "busy")?.value, "very");
      const may = 'for what in "list pods" "list secrets"; do runuser -l ops -c "kubectl auth can-i $what" || :; done';
      assert.equal(await on(WORKER, may), "yes\nno");
      await update({ worker_labels: { disk: "nvme" }, worker_taints: [], worker_user_kubeconfig: false });
    });
    const { metadata, spec } = await node(WORKER);
    const { disk, zone, theirs, "kubewright.io/pool": pool } = metadata.labels;
    assert.deepEqual({ disk, zone, theirs, pool }, { disk: "nvme", zone: undefined, theirs: "yes", pool: "workers" });
    assert.ok(!spec.taints?.some(({ key }) => key === "busy"));
    assert.equal(await on(WORKER, "find /root /home -path '*/.kube/config'"), "");
    assert.deepEqual(restarted, []);
  });

  it("restarts only that pool's kubelets for a kubelet argument", async () => {
    const restarted = await restartedBy(() => update({ worker_kubelet_args: { "max-pods": 50 } }));
    assert.deepEqual(restarted, [`${nameOf(WORKER)} kubelet`]);
    await eventually(async () => (await node(WORKER)).status.capacity.pods === "50");
  });

  it("finds and repairs a kubelet configuration that was edited by hand", async () => {
    await on(WORKER, `echo 'podPidsLimit: 4321' >>${KUBELET_CONFIG}`);
    const { status, output } = await plan();
    assert.equal(status, 2, output);
    assert.ok(output.includes(`${addressOf(WORKER)}\n  - restart kubelet: remove podPidsLimit\n`), output);
    assert.match(await on(WORKER, `cat ${KUBELET_CONFIG}`), /podPidsLimit/);
    assert.deepEqual(await restartedBy(update), [`${nameOf(WORKER)} kubelet`]);
    assert.doesNotMatch(await on(WORKER, `cat ${KUBELET_CONFIG}`), /podPidsLimit/);
  });

  it("gives the kubelet its former arguments back when it refuses the new ones", async () => {
    const words = withInputs({ worker_kubelet_args: { "no-such-flag": 1 } });
    const { output } = await site.fail("deployments", "update", "lab", ...words);
    assert.match(output, /restart-failed.*runs with the former ones again/);
    assert.match(output, /unknown flag: --no-such-flag/);
    assert.match(await on(WORKER, "pgrep -a -o -x kubelet"), /--max-pods=50/);
    assert.deepEqual(await restartedBy(() => update({ worker_kubelet_args: { "max-pods": 50 } })), []);
  });

  it("applies an API server argument and a new name for its certificate", async () => {
    const inputs = { api_server_args: { "service-node-port-range": "20000-20100" }, extra_sans: ["api.example.test"] };
    assert.deepEqual(await restartedBy(() => update(inputs)), [`${nameOf(MASTER)} kube-apiserver`]);
    const create = ["create", "service", "nodeport", "low", "--tcp", "80", "--node-port", "20001", "--dry-run=server"];
    await eventually(() => kubectl(MASTER, ...create));
    await eventually(() => kubectl(MASTER, "--tls-server-name", "api.example.test", "get", "--raw", "/version"));
    const stored = await kubectl(MASTER, "-n", "kube-system", "get", "configmap", "kubeadm-config", "-o", "yaml");
    assert.match(stored, /20000-20100/);
  });

  it("quotes the last lines of a DNS pod that fails", async () => {
    const system = (...words: string[]) => kubectl(MASTER, "-n", "kube-system", ...words);
    await system(
      "patch",
      "configmap",
      "coredns",
      "-p",
      JSON.stringify({ data: { Corefile: ".:53 {\n  mistyped\n}\n" } }),
    );
    await system("delete", "pods", "-l", "k8s-app=kube-dns", "--force");
    await eventually(async () => assert.match(await system("get", "pods"), /CrashLoopBackOff/));
    const { status, output } = await site.attempt("verify");
    assert.equal(status, 2, output);
    assert.match(output, /cannot resolve kubernetes.default[^]*coredns-.*\n +\| .*Unknown directive 'mistyped'/);
  });

  it("turns DNS off, and applies kubeadm_config to every kubelet and to kube-proxy", async () => {
    const documents = [
      { kind: "KubeletConfiguration", podPidsLimit: 2000 },
      { kind: "KubeProxyConfiguration", iptables: { syncPeriod: "60s" } },
    ];
    const inputs = { dns_enabled: false, kubeadm_config: [...(site.inputs.kubeadm_config as object[]), ...documents] };
    const expected = [MASTER, WORKER].flatMap((host) => [`${nameOf(host)} kubelet`, `${nameOf(host)} kube-proxy`]);
    assert.deepEqual(await restartedBy(() => update(inputs)), expected);
    assert.equal(await kubectl(MASTER, "-n", "kube-system", "get", "deployments", "-o", "name"), "");
    assert.match(await on(WORKER, "pgrep -a -o -x kubelet"), /--cluster-dns= /);
    assert.match(await on(WORKER, `cat ${KUBELET_CONFIG}`), /podPidsLimit: 2000/);
    assert.match(
      await kubectl(MASTER, "-n", "kube-system", "get", "configmap", "kube-proxy", "-o", "yaml"),
      /syncPeriod: 1m0s/,
    );
  });

  it("without cluster DNS, still finds that pods cannot cross between nodes", async () => {
    assert.match(
      (await site.run("verify")).output,
      new RegExp(`A pod started and reached .* a pod on ${nameOf(WORKER)}`),
    );
    await on(WORKER, "iptables -t raw -I PREROUTING -i eth0 -s 10.244.0.0/16 -j DROP");
    const { status, output } = await site.attempt("verify", nameOf(WORKER));
    await on(WORKER, "iptables -t raw -D PREROUTING -i eth0 -s 10.244.0.0/16 -j DROP");
    assert.equal(status, 2, output);
    assert.match(output, /cannot reach pods on other nodes/);
  });

  describe("a second pool", () => {
    before(async () => {
      await addHosts([GPU, SECOND_GPU]);
      // These stand in for NVIDIA's driver and toolkit. The device plugin's image is not to be had.
      await on(
        GPU,
        `printf '#!/bin/sh\\necho "GPU 0: stand-in"\\n' >/usr/bin/nvidia-smi
        printf '#!/bin/sh\\nexec runc "$@"\\n' >/usr/bin/nvidia-container-runtime
        echo 127.0.0.1 nvcr.io >>/etc/hosts
        chmod +x /usr/bin/nvidia-smi /usr/bin/nvidia-container-runtime`,
      );
    });
    after(() => removeHosts([GPU, SECOND_GPU]));

    it("is added by a new blueprint, and scaled by itself", async () => {
      const inputs = { gpu_hosts: [GPU, SECOND_GPU].map(addressOf), gpu_count: 1 };
      const restarted = await restartedBy(async () => {
        await update(inputs, "-b", "blueprints/gpu-pool.yaml");
        await site.run("scale", "gpu", "+1", "-d", "lab");
      });
      assert.deepEqual(restarted, []);
      await eventually(async () => (await readyNodes(MASTER)).length === 4);
      const pools = [WORKER, GPU, SECOND_GPU].map(
        async (each) => (await node(each)).metadata.labels["kubewright.io/pool"],
      );
      assert.deepEqual(await Promise.all(pools), ["workers", "gpu", "gpu"]);
      assert.match(await on(SECOND_GPU, `cat ${KUBELET_CONFIG}`), /podPidsLimit: 2000/);
      await assertNoDrift();
    });

    it("has the runtime, the label and the device plugin for as long as it has a GPU", async () => {
      const traces = async (): Promise<boolean[]> => [
        (await on(GPU, "cat /etc/containerd/config.toml")).includes("nvidia"),
        "kubewright.io/gpu" in (await node(GPU)).metadata.labels,
        (await daemonSets()).includes("nvidia-device-plugin"),
      ];
      assert.deepEqual(await traces(), [true, true, true]);
      await on(GPU, "rm /usr/bin/nvidia-smi");
      await update();
      assert.deepEqual(await traces(), [false, false, false]);
    });

    it("leaves the cluster when the blueprint no longer has it", async () => {
      await update({}, "-b", "blueprints/cluster.yaml", "--yes");
      const left = await kubectl(MASTER, "get", "nodes", "-o", "jsonpath={.items[*].metadata.name}");
      assert.equal(left, `${nameOf(MASTER)} ${nameOf(WORKER)}`);
      assert.equal((await tryOn(GPU, "test ! -e /etc/kubernetes/kubelet.conf")).status, 0);
    });
  });
});
