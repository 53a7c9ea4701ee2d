/** A cluster made by hand with kubeadm is taken over, and then shared by two operators. */
import assert from "node:assert/strict";
import { after, before, describe, it } from "mocha";
import { etcdTag } from "../../lab/content/images.js";
import { requireLab } from "../../lab/record.js";
import type { Lease } from "../../plugin/kubernetes/lease.js";
import type { StatusReport } from "../../plugin/report.js";
import {
  addressOf,
  BUSYBOX_IMAGE,
  checkTraffic,
  eventually,
  kubectl,
  kubectlApply,
  kubectlJson,
  nameOf,
  on,
  processIdentities,
  readyNodes,
  REGISTRY_URL,
  REPOSITORY_URL,
  Site,
  useHosts,
} from "../lab/harness/index.js";

const [MASTER, WORKER, SPARE] = [46, 47, 48];
/** Not the worker's host name, as after `kubeadm join --node-name`. */
const WORKER_NAME = "veteran";

const containerdConfig = `version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "registry.k8s.io/pause:3.10.1"
restrict_oom_score_adj = true
[plugins."io.containerd.grpc.v1.cri".registry]
config_path = "/etc/containerd/mirrors"
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"
options = { SystemdCgroup = true }
`;

const installByHand = `cat >/etc/containerd/config.toml
  mkdir -p /etc/containerd/mirrors/_default
  echo '[host."${REGISTRY_URL}"]' >/etc/containerd/mirrors/_default/hosts.toml
  systemctl enable -q containerd; systemctl restart containerd
  echo 'deb [trusted=yes] ${REPOSITORY_URL}/core:/stable:/v1.34/deb/ /' >/etc/apt/sources.list.d/by-hand.list
  apt-get -qq update; apt-get -qq install kubeadm kubelet kubectl; systemctl enable -q kubelet
  sysctl -qw net.ipv4.ip_forward=1 net.bridge.bridge-nf-call-iptables=1`;

const initConfig = (): string => `apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
kubernetesVersion: v1.34.3
networking: {podSubnet: 172.28.0.0/16}
apiServer: {extraArgs: [{name: event-ttl, value: 2h}]}
controllerManager: {extraArgs: [{name: leader-elect, value: "false"}]}
scheduler: {extraArgs: [{name: leader-elect, value: "false"}]}
etcd: {local: {imageTag: ${etcdTag(requireLab().components.etcd)}}}
---
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
maxPods: 77
---
apiVersion: kubeproxy.config.k8s.io/v1alpha1
kind: KubeProxyConfiguration
conntrack: {maxPerCore: 0}
`;

/** The owner's own network: a bridge on each node, and static routes. */
async function wireByHand(hosts: number[]): Promise<void> {
  const rangeOf = async (host: number): Promise<string> => {
    const name = host === WORKER ? WORKER_NAME : nameOf(host);
    return eventually(
      async () =>
        (await kubectl(MASTER, "get", "node", name, "-o", "jsonpath={.spec.podCIDR}")) || assert.fail("no range yet"),
    );
  };
  const ranges = await Promise.all(hosts.map(rangeOf));
  for (const [index, host] of hosts.entries()) {
    const bridge = {
      type: "bridge",
      bridge: "cni0",
      isDefaultGateway: true,
      ipam: { type: "host-local", subnet: ranges[index] },
    };
    const routes = hosts.flatMap((peer, at) =>
      peer === host ? [] : `ip route replace ${ranges[at]} via ${addressOf(peer)}`,
    );
    const input = JSON.stringify({ cniVersion: "1.0.0", name: "own", plugins: [bridge] });
    await on(
      host,
      `mkdir -p /etc/cni/net.d; cat >/tmp/own; mv /tmp/own /etc/cni/net.d/10-own.conflist; ${routes.join("; ")}`,
      { input },
    );
  }
}

async function makeClusterByHand(): Promise<void> {
  await Promise.all([MASTER, WORKER].map((host) => on(host, installByHand, { input: containerdConfig })));
  await on(MASTER, "cat >/root/init.yaml; kubeadm init --config /root/init.yaml", { input: initConfig() });
  const join = await on(MASTER, "kubeadm token create --print-join-command");
  await on(WORKER, `${join} --node-name ${WORKER_NAME}`);
  await wireByHand([MASTER, WORKER]);
  await eventually(async () => assert.equal((await readyNodes(MASTER)).length, 2));
  await kubectl(MASTER, "-n", "kube-system", "rollout", "status", "deployment/coredns", "--timeout=400s");
}

const nodeNames = async (): Promise<string[]> =>
  (await kubectl(MASTER, "get", "nodes", "-o", "jsonpath={.items[*].metadata.name}")).split(" ").sort();
const lease = (): Promise<Lease> => kubectlJson(MASTER, "-n", "kube-system", "get", "lease", "kubewright");
const patchLease = (patch: object): Promise<string> =>
  kubectl(MASTER, "-n", "kube-system", "patch", "lease", "kubewright", "--type=merge", "-p", JSON.stringify(patch));

/** Every process that must go on, and the owner's files. */
async function fingerprint(hosts: number[]): Promise<unknown> {
  const files = "sha256sum /etc/containerd/config.toml /var/lib/kubelet/config.yaml /etc/cni/net.d/*";
  return [await processIdentities(hosts), await Promise.all(hosts.map((host) => on(host, files)))];
}

describe("a cluster made by hand with kubeadm", () => {
  useHosts([MASTER, WORKER, SPARE]);
  const pools = { masters: [MASTER], workers: [WORKER], spareWorkers: [SPARE] };
  const [ada, bob] = [new Site(pools), new Site(pools)];
  const adoptWords = (site: Site): string[] => ["adopt", "blueprints/cluster.yaml", "-d", "lab", "-i", site.inputsFile];
  const members = async (site: Site): Promise<string[]> =>
    (await site.json<StatusReport>("status")).machines
      .filter(({ state }) => state === "active")
      .map(({ address }) => address)
      .sort();
  let winner: Site;
  let loser: Site;

  before("make it", makeClusterByHand);
  after(() => Promise.all([ada.dispose(), bob.dispose()]));

  it("is refused under lists that do not fit it, and nothing is left behind", async () => {
    const both = JSON.stringify([MASTER, WORKER].map(addressOf));
    const { output } = await ada.fail(...adoptWords(ada), "-i", `master_hosts=${both}`, "-i", "worker_hosts=[]");
    assert.ok(output.includes(`${addressOf(WORKER)}: It runs no control plane`), output);
    assert.doesNotMatch((await ada.run("deployments", "list", "--json")).stdout, /"lab"/);
    for (const host of [MASTER, WORKER]) await on(host, "test ! -e /etc/kubewright");
  });

  it("is adopted with no process restarted, and keeps its network and settings", async () => {
    const before = await fingerprint([MASTER, WORKER]);
    const { output } = await ada.run(...adoptWords(ada));
    assert.match(output, /network: "none", pod_cidr: "172\.28\.0\.0\/16", service_cidr: "10\.96\.0\.0\/12"/);
    await eventually(async () => assert.deepEqual(await members(ada), [MASTER, WORKER].map(addressOf)));
    assert.match((await ada.run("kubeconfig")).stdout, new RegExp(`server: https://${addressOf(MASTER)}:6443`));
    await bob.run(...adoptWords(bob));
    assert.deepEqual(await fingerprint([MASTER, WORKER]), before);
    await on(SPARE, "test ! -e /etc/kubewright");
  });

  it("has nothing for an update to change", async () => {
    assert.deepEqual((await bob.json<{ changes: unknown[] }>("plan")).changes, []);
  });

  it("is scaled by one of two operators who try at once, and the other is told who holds the lock", async () => {
    const results = await Promise.all([ada, bob].map((site) => site.attempt("scale", "workers", "+1")));
    const refused = results.filter(({ status }) => status !== 0);
    assert.equal(refused.length, 1, results.map(({ output }) => output).join("\n"));
    assert.match(refused[0]!.output, /Another operator is changing this cluster: scale by \S+@/);
    [winner, loser] = results[0]!.status === 0 ? [ada, bob] : [bob, ada];

    assert.deepEqual(await nodeNames(), [nameOf(MASTER), nameOf(SPARE), WORKER_NAME]);
    assert.equal((await lease()).spec.holderIdentity, undefined);
    assert.equal(await kubectl(MASTER, "get", "node", nameOf(SPARE), "-o", "jsonpath={.status.capacity.pods}"), "77");
    await wireByHand([MASTER, WORKER, SPARE]);
    await eventually(async () => assert.equal((await readyNodes(MASTER)).length, 3));
    await checkTraffic(MASTER, { from: SPARE, to: MASTER });
  });

  it("points the outdated operator to adopt, which finds the new worker", async () => {
    const all = [MASTER, WORKER, SPARE];
    const before = await fingerprint(all);
    const { output } = await loser.fail("uninstall", "lab", "--yes", "--ignore-failure");
    assert.match(output, /changed this cluster since this state last saw it[^]*kubewright adopt BLUEPRINT -d lab/);
    await loser.run(...adoptWords(loser));
    await eventually(async () => assert.deepEqual(await members(loser), all.map(addressOf)));
    assert.deepEqual(await fingerprint(all), before);
  });

  it("stops a workflow whose lock passes to another operator, and goes on once that is free", async () => {
    const metadata = { name: "pinned", namespace: "default", labels: { app: "pinned" } };
    const selector = { matchLabels: metadata.labels };
    const containers = [{ name: "sleep", image: BUSYBOX_IMAGE, command: ["sleep", "3600"] }];
    const template = { metadata, spec: { nodeName: WORKER_NAME, terminationGracePeriodSeconds: 0, containers } };
    await kubectlApply(MASTER, { apiVersion: "apps/v1", kind: "Deployment", metadata, spec: { selector, template } });
    await kubectlApply(MASTER, {
      apiVersion: "policy/v1",
      kind: "PodDisruptionBudget",
      metadata,
      spec: { selector, minAvailable: 1 },
    });
    await kubectl(MASTER, "rollout", "status", "deployment/pinned", "--timeout=300s");
    const scaleIn = ["scale", "workers", "-1", "--machine", addressOf(WORKER), "--yes", "--drain-timeout", "500"];

    const blocked = loser.spawn([...scaleIn, "-p", "ignore_failure=true"]);
    await eventually(async () => (await lease()).spec.holderIdentity !== undefined);
    const holder = (execution?: string, holderIdentity: string | null = null) =>
      patchLease({
        metadata: { annotations: { "kubewright.io/execution": execution } },
        spec: { holderIdentity, leaseDurationSeconds: 900 },
      });
    await holder("elsewhere", "heal by carol@laptop");
    const { status, output } = await blocked.done;
    assert.notEqual(status, 0);
    assert.match(output, /lock has passed to another operator \(heal by carol@laptop\)/);
    assert.match((await winner.fail(...adoptWords(winner))).output, /is changing this cluster: heal by carol@laptop/);
    assert.ok((await nodeNames()).includes(WORKER_NAME));

    await holder();
    await kubectl(MASTER, "delete", "deployment,pdb", "pinned");
    await loser.run(...scaleIn);
    assert.deepEqual(await nodeNames(), [nameOf(MASTER), nameOf(SPARE)]);
    await on(WORKER, "test ! -e /etc/kubewright/marker.json; test ! -e /etc/kubernetes/kubelet.conf");
  });
});
