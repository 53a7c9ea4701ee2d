/**
 * Needs the makers' files. KUBEWRIGHT_UPSTREAM names a folder that has each pinned download at HOST/PATH, and Flannel's
 * two images in the `docker save` archive images/flannel.tar. Helm must be on PATH.
 */
import assert from "node:assert/strict";
import { cpSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { after, before, describe, it } from "mocha";
import { kubectlOn } from "../../lab/hosts/shell.js";
import { requireLab } from "../../lab/record.js";
import { SERVED } from "../../lab/system/layout.js";
import { type KubeObject, parseObjects } from "../../plugin/kubernetes/objects.js";
import { adaptCalico, calico } from "../../plugin/networks/calico.js";
import { cilium } from "../../plugin/networks/cilium.js";
import { adaptController, flannel } from "../../plugin/networks/flannel.js";
import { PinnedObjects } from "../../plugin/networks/pinned-objects.js";
import * as h from "../lab/harness/index.js";
import { settingsWith } from "../plugin/settings.js";

const UPSTREAM = process.env.KUBEWRIGHT_UPSTREAM ?? assert.fail("Set KUBEWRIGHT_UPSTREAM to the makers' files.");
const DUAL_STACK = ["10.244.0.0/16", "fd00:244::/56"];

const pathOf = (url: string): string => url.replace("https://", "");
const registries = Object.fromEntries(
  ["registry.k8s.io", "docker.io", "ghcr.io", "quay.io"].map((name) => [name, { mirrors: [h.REGISTRY_URL] }]),
);

function pinned(url: RegExp): PinnedObjects {
  const source = [flannel, calico].flatMap((each) => each.downloads!()).find((each) => url.test(each.url))!;
  return new PinnedObjects(source, parseObjects(readFileSync(join(UPSTREAM, pathOf(source.url)), "utf8"), source.url));
}

/** Returns what the API server has warned of, and fails if it refuses an object or any field. */
async function apply(master: number, items: KubeObject[], ...flags: string[]): Promise<string> {
  const input = JSON.stringify({ apiVersion: "v1", kind: "List", items });
  const command = `kubectl --kubeconfig /etc/kubernetes/admin.conf apply --server-side --validate=strict ${flags.join(" ")} -f - 2>&1`;
  const output = await h.on(master, command, { input });
  assert.equal(output.match(/serverside-applied/g)?.length, items.length, output);
  return output.replace(/.*serverside-applied.*\n?/g, "");
}

const leftovers = (host: number): Promise<string> =>
  h.on(
    host,
    `{ ip -o link; ip route; ip -6 route; iptables-save; ip6tables-save; ls -d /run/* /etc/cni/net.d/* /opt/cni/bin/*; } 2>/dev/null |
      grep -iE 'flannel|cni0|10\\.244\\.|fd00:244:' || :`,
  );

before("serve the makers' files", async () => {
  for (const { url } of [flannel, calico, cilium].flatMap((each) => each.downloads!())) {
    cpSync(join(UPSTREAM, pathOf(url)), join(SERVED, "www/files", pathOf(url)));
  }
  await h.lab("load", join(UPSTREAM, "images/flannel.tar"));
});

describe("Flannel over IPv4", () => {
  const [MASTER, WORKER] = [120, 121];
  /** Not the worker's first address, which Flannel would take by itself. */
  const NODE_ADDRESS = "10.77.0.234";
  h.useHosts([MASTER, WORKER]);
  const site = new h.Site(
    { masters: [MASTER], workers: [WORKER] },
    {
      network: "flannel",
      registries,
      download_mirror: h.FILES_URL,
      worker_hosts: [{ address: h.addressOf(WORKER), node_address: NODE_ADDRESS }],
    },
  );
  const plan = () => site.attempt("plan", "-d", site.deployment, "-i", site.inputsFile);
  const applyInputs = () => site.run("apply", "-d", site.deployment, "-i", site.inputsFile, "--yes");
  const lacksQueue = async (): Promise<boolean> =>
    (await h.tryOn(MASTER, "zcat /proc/config.gz | grep 'CONFIG_NFT_QUEUE is not set'")).stdout !== "";
  before(() => h.on(WORKER, `ip address replace ${NODE_ADDRESS}/24 dev eth0`));
  after(() => site.dispose());

  it("is refused with its policy controller on a kernel without nft_queue", async function () {
    if (!(await lacksQueue())) this.skip();
    const { status, output } = await plan();
    assert.equal(status, 1, output);
    assert.match(output, /\[kernel\] The running kernel lacks nft_queue\.[^]*flannel\.network_policy/);
  });

  it("carries pod, Service and DNS traffic between the nodes' own addresses", async () => {
    site.setInputs({ flannel: { network_policy: false } });
    await applyInputs();
    await h.checkTraffic(MASTER, { from: MASTER, to: WORKER });
    assert.match(await h.on(MASTER, "bridge fdb show dev flannel.1"), new RegExp(`dst ${NODE_ADDRESS} `));
  });

  it("passes verify, and has nothing to plan", async () => {
    await site.run("verify");
    const { status, output } = await plan();
    assert.equal(status, 0, output);
  });

  it("has the API server accept Calico's objects, for each address family", async () => {
    for (const pod_cidr of [DUAL_STACK[0], DUAL_STACK]) {
      const objects = adaptCalico(pinned(/calico/), settingsWith({ network: "calico", pod_cidr }), ["bond0"]);
      assert.doesNotMatch(await apply(MASTER, objects, "--dry-run=server"), /unknown field|duplicate|hides/);
    }
  });

  it("has the policy controller's pod refuse a kernel without nft_queue", async function () {
    const objects = adaptController(pinned(/network-policies/), settingsWith({ network: "flannel" }));
    assert.equal(await apply(MASTER, objects, "--dry-run=server"), "");
    if (!(await lacksQueue())) this.skip();
    await apply(MASTER, objects);
    try {
      await h.eventually(async () => {
        const log = await h.kubectl(
          MASTER,
          "-n",
          "kube-system",
          "logs",
          "ds/kube-network-policies",
          "-c",
          "check-kernel",
        );
        // nft marks the statement that the kernel has refused.
        assert.match(log, /Could not process rule[^]*\^{3}[^]*no nft_queue/);
      });
    } finally {
      await kubectlOn(
        MASTER,
        ["delete", "-f", "-"],
        JSON.stringify({ apiVersion: "v1", kind: "List", items: objects }),
      );
    }
  });

  it("warns of a NetworkPolicy, when it is applied and in each plan", async () => {
    const metadata = { name: "closed", namespace: "kube-public" };
    const policy = { apiVersion: "networking.k8s.io/v1", kind: "NetworkPolicy", metadata, spec: { podSelector: {} } };
    assert.match(await apply(MASTER, [policy]), /Warning.*this policy has no effect/);
    assert.match((await plan()).output, /these NetworkPolicies have no effect: kube-public\/closed/);
  });

  it("refuses an update that turns the controller on for such a kernel", async function () {
    if (!(await lacksQueue())) this.skip();
    const { output } = await site.fail("deployments", "update", "--yes", "-i", "flannel.network_policy=true");
    assert.match(output, /lacks nft_queue/);
    assert.doesNotMatch(await h.kubectl(MASTER, "-n", "kube-system", "get", "daemonsets"), /network-policies/);
  });

  it("mends drift and takes a new MTU in one update", async () => {
    await h.kubectl(MASTER, "delete", "clusterrolebinding", "flannel");
    site.setInputs({ flannel: { network_policy: false, mtu: 1300 } });
    assert.match((await applyInputs()).output, /create ClusterRoleBinding flannel[^]*change DaemonSet/);
    assert.match(await h.on(WORKER, "cat /run/flannel/subnet.env"), /FLANNEL_MTU=1300/);
  });

  it("keeps reporting an update whose pods did not start, until it is undone", async () => {
    site.setInputs({ flannel: { network_policy: false, mtu: 1300, registry: "ghcr.io/absent" } });
    const { output } = await site.fail("apply", "-d", site.deployment, "-i", site.inputsFile, "--yes");
    assert.match(output, /not-ready[^]*ghcr\.io\/absent/);
    const after = await plan();
    assert.deepEqual(
      [after.status, /wait for the network's pods to start/.test(after.output)],
      [2, true],
      after.output,
    );
    site.setInputs({ flannel: { network_policy: false, mtu: 1300 } });
    await applyInputs();
  });

  it("fails verify on a node that has lost Flannel's pod, although its traffic still flows", async () => {
    const patch = { spec: { template: { spec: { nodeSelector: { "kubernetes.io/hostname": h.nameOf(MASTER) } } } } };
    const onDelete = { spec: { ...patch.spec, updateStrategy: { type: "OnDelete", rollingUpdate: null } } };
    await h.kubectl(MASTER, "-n", "kube-system", "patch", "ds", "kube-flannel-ds", "-p", JSON.stringify(onDelete));
    const { status, output } = await site.attempt("verify");
    assert.equal(status, 2, output);
    assert.match(output, /no ready pod of flannel/);
  });

  it("leaves nothing on the machines, not even the table of a controller that was killed", async () => {
    const nft = `ctr -n k8s.io run --rm --net-host --cap-add CAP_NET_ADMIN ${flannel.images!()[0]} nft nft`;
    await h.on(WORKER, `${nft} add table inet kube-network-policies`);
    await site.run("uninstall", "--yes");
    assert.deepEqual([await leftovers(MASTER), await leftovers(WORKER)], ["", ""]);
    await h.on(WORKER, "systemctl start containerd");
    assert.doesNotMatch(await h.on(WORKER, `${nft} list tables`), /kube-network-policies/);
  });
});

describe("Flannel with dual stack, from a bundle", () => {
  const [MASTER, WORKER] = [122, 123];
  h.useHosts([MASTER, WORKER]);
  const inputs = {
    network: "flannel",
    flannel: { network_policy: false },
    pod_cidr: DUAL_STACK,
    registries: undefined,
  };
  const site = new h.Site({ masters: [MASTER], workers: [WORKER] }, inputs);
  after(() => site.dispose());

  it("is installed with no registry and no download", async () => {
    const bundle_file = join(site.folder, "bundle.tar");
    const { containerd, runc, cni } = requireLab().components;
    const words = [
      ...["bundle", "-i", site.inputsFile, "-o", bundle_file],
      ...["--mirror", h.FILES_URL, "--registry-mirror", h.REGISTRY_URL],
      ...["--containerd-version", containerd, "--runc-version", runc, "--cni-version", cni],
    ];
    // Another home, so that the install finds nothing in its cache.
    const made = await site.spawn(words, { env: { KUBEWRIGHT_HOME: join(site.folder, "elsewhere") } }).done;
    assert.equal(made.status, 0, made.output);
    site.setInputs({ install_from: "bundle", bundle_file });
    await site.install();
  });

  it("carries IPv6 between the nodes' pod ranges", async () => {
    const address = await h.on(
      WORKER,
      "ip -6 -o address show dev cni0 scope global | awk '{ print $4 }' | cut -d/ -f1",
    );
    assert.match(address, /^fd00:244:/);
    assert.match(await h.on(MASTER, `ip -6 route get ${address}`), /dev flannel-v6\.1/);
    await h.on(MASTER, `timeout 20 bash -c ': </dev/tcp/${address}/10250'`);
  });

  it("leaves nothing on the machines", async () => {
    await site.run("uninstall", "--yes");
    assert.deepEqual([await leftovers(MASTER), await leftovers(WORKER)], ["", ""]);
  });
});

describe("Cilium, whose images the registry lacks", () => {
  const MASTER = 124;
  h.useHosts([MASTER]);
  const inputs = { network: "cilium", kube_proxy: false, cilium: { mtu: 1300, values: { debug: { enabled: true } } } };
  const site = new h.Site({ masters: [MASTER] }, { ...inputs, registries, download_mirror: h.FILES_URL });
  const system = <T>(...words: string[]): Promise<T> => h.kubectlJson<T>(MASTER, "-n", "kube-system", "get", ...words);
  after(() => site.dispose());

  it("fails the install with the name of its image", async () => {
    const { output } = await site.fail(...site.installWords());
    assert.match(output, /not-ready[^]*quay\.io\/cilium\//);
  });

  it("is a Helm release that has the cluster's settings, and only the images that bundles hold", async () => {
    const { data } = await system<{ data: Record<string, string> }>("configmap", "cilium-config");
    const keys = ["ipam", "mtu", "kube-proxy-replacement", "enable-ipv6", "cni-exclusive", "debug"];
    assert.deepEqual(
      keys.map((key) => data[key]),
      ["kubernetes", "1350", "true", "false", "false", "true"],
    );
    const workloads = JSON.stringify(await system("daemonsets,deployments", "-l", "app.kubernetes.io/part-of=cilium"));
    const images = new Set([...workloads.matchAll(/"image":"([^"]+)"/g)].map(([, image]) => image));
    assert.deepEqual([...images].sort(), cilium.images!().sort());
    assert.ok(workloads.includes(`{"name":"KUBERNETES_SERVICE_HOST","value":"${h.addressOf(MASTER)}"}`));
    assert.equal((await system<{ items: object[] }>("secrets", "-l", "owner=helm,name=cilium")).items.length, 1);
  });

  it("labels its pods as verify expects", async () => {
    const { label, values, others = [] } = cilium.daemons!(settingsWith(inputs));
    const { items } = await system<{ items: KubeObject[] }>("pods", "-l", "app.kubernetes.io/part-of=cilium");
    assert.deepEqual(items.map(({ metadata }) => metadata.labels?.[label]).sort(), [...values, ...others].sort());
  });

  it("is uninstalled", async () => {
    await site.run("uninstall", "--yes");
    assert.equal(await h.on(MASTER, "ls -d /run/cilium /opt/cni/bin/cilium* 2>/dev/null || :"), "");
  });
});
