/**
 * The kubelets' certificates and the losses of local volumes, which need none of the makers' programs. The manifests are
 * stand-ins, and the cluster has no pod network, so that nothing waits for their pods.
 */
import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, before, describe, it } from "mocha";
import { addonNamed } from "../../plugin/addons/addons.js";
import { STAND_INS } from "../addons/stand-ins.js";
import * as h from "../lab/harness/index.js";

const [MASTER, WORKER, SPARE] = [140, 141, 142];
const ADMIN = "/etc/kubernetes/admin.conf";
const KUBELET = "/etc/kubernetes/kubelet.conf";
const FOLDER = "/opt/local-path-provisioner/orders";

const moduleOf = (source: string): string => `data:text/javascript,${encodeURIComponent(source)}`;

/** Puts the stand-ins into the site's cache. Returns Node's option that makes the CLI pin them, as it loads. */
function pinStandIns({ home }: h.Site): string {
  mkdirSync(join(home, "cache"), { recursive: true, mode: 0o700 });
  const pins = Object.entries(STAND_INS).map(([name, text]) => {
    const sha256 = createHash("sha256").update(text).digest("hex");
    writeFileSync(join(home, "cache", `sha256-${sha256}`), text);
    return [addonNamed(name).downloads!()[0]!.sha256, sha256];
  });
  const hooks = `export async function load(url, context, next) {
    const loaded = await next(url, context);
    if (!url.includes("/dist/chunks/") || !loaded.source) return loaded;
    return { ...loaded, source: ${JSON.stringify(pins)}.reduce((text, pin) => text.replace(...pin), String(loaded.source)) };
  }`;
  return `--import=${moduleOf(`import { register } from "node:module"; register(${JSON.stringify(moduleOf(hooks))});`)}`;
}

async function isVerified(host: number): Promise<boolean> {
  const url = `https://${h.addressOf(host)}:10250/healthz`;
  return (await h.tryOn(MASTER, `curl -sS -m 10 --cacert /etc/kubernetes/pki/ca.crt ${url}`)).status === 0;
}

/** Asks for the worker's serving certificate, with that kubeconfig of the host's. */
async function request(host: number, kubeconfig: string, name: string, names: string): Promise<void> {
  const make = `openssl req -new -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout /dev/null -subj /O=system:nodes/CN=system:node:${h.nameOf(WORKER)} -addext subjectAltName=${names} | base64 -w0`;
  const usages = ["digital signature", "server auth"];
  const spec = { signerName: "kubernetes.io/kubelet-serving", usages, request: await h.on(host, make) };
  const object = { apiVersion: "certificates.k8s.io/v1", kind: "CertificateSigningRequest", metadata: { name }, spec };
  await h.on(host, `kubectl --kubeconfig ${kubeconfig} create --validate=false -f -`, {
    input: JSON.stringify(object),
  });
}

async function pendingRequests(): Promise<string[]> {
  type List = { items: { metadata: { name: string }; status: { conditions?: unknown[] } }[] };
  const { items } = await h.kubectlJson<List>(MASTER, "get", "csr");
  return items.flatMap(({ metadata, status }) => (status.conditions ? [] : metadata.name)).sort();
}

async function knownMachines(): Promise<string[]> {
  const words = ["-n", "kube-system", "get", "configmap", "kubewright-kubelet-names"];
  return Object.keys((await h.kubectlJson<{ data: object }>(MASTER, ...words)).data);
}

/** A claim and its volume, as the provisioner would make them. */
async function createVolume(host: number): Promise<void> {
  const common = { storageClassName: "local-path", accessModes: ["ReadWriteOnce"] };
  const matchExpressions = [{ key: "kubernetes.io/hostname", operator: "In", values: [h.nameOf(host)] }];
  const volume = {
    capacity: { storage: "1Gi" },
    hostPath: { path: FOLDER },
    nodeAffinity: { required: { nodeSelectorTerms: [{ matchExpressions }] } },
  };
  const claim = { volumeName: "orders", resources: { requests: { storage: "1Gi" } } };
  await h.on(host, `mkdir -p ${FOLDER}; echo 42 >${FOLDER}/count`);
  for (const [kind, spec] of Object.entries({ PersistentVolume: volume, PersistentVolumeClaim: claim }))
    await h.kubectlApply(MASTER, {
      apiVersion: "v1",
      kind,
      metadata: { name: "orders" },
      spec: { ...common, ...spec },
    });
  await h.kubectl(MASTER, "wait", "pv/orders", "--for=jsonpath={.status.phase}=Bound", "--timeout=120s");
}

describe("kubelet certificates and local volumes", () => {
  h.useHosts([MASTER, WORKER, SPARE]);
  const worker_pools = { db: { hosts: [WORKER, SPARE].map(h.addressOf), count: 1 } };
  const site = new h.Site(
    { masters: [MASTER] },
    { network: "none", storage: "local-path", worker_pools, download_mirror: h.FILES_URL },
  );
  const APPLY = ["apply", "-d", site.deployment, "-i", site.inputsFile];
  /** Unlike apply, it does not fail for want of a pod network. */
  const UPDATE = ["deployments", "update", site.deployment, "-i", site.inputsFile];
  const LOSS = new RegExp(`${h.addressOf(WORKER)}: the cluster loses these local volumes: default/orders \\(1Gi\\)`);
  const options = process.env.NODE_OPTIONS ?? "";
  before(() => void (process.env.NODE_OPTIONS = `${options} ${pinStandIns(site)}`));
  after(() => ((process.env.NODE_OPTIONS = options), site.dispose()));

  async function assertAsks(words: string[], loss: RegExp): Promise<void> {
    const { output } = await site.fail(...words);
    assert.match(output, /Not confirmed/);
    assert.match(output, loss);
  }

  it("leaves the kubelets their own certificates without metrics", async () => {
    await site.install();
    assert.equal(await isVerified(WORKER), false);
  });

  it("turns metrics on for a running cluster, and keeps it out of the shared configuration", async () => {
    site.setInputs({ metrics: true });
    assert.match((await site.run(...UPDATE)).output, /approve its kubelet's serving certificate/);
    assert.deepEqual([await isVerified(MASTER), await isVerified(WORKER)], [true, true]);
    const shared = await h.kubectl(MASTER, "-n", "kube-system", "get", "configmap", "kubelet-config", "-o", "yaml");
    assert.doesNotMatch(shared, /serverTLSBootstrap/);
    assert.match((await site.fail("plan", ...APPLY.slice(1))).output, /The inputs have not changed/);
  });

  it("names a volume, and asks, before a scale-in or an uninstall", async () => {
    await createVolume(WORKER);
    await assertAsks(["scale", "db", "-1"], LOSS);
    await assertAsks(["uninstall", site.deployment], LOSS);
  });

  it("names it before its pool is removed", async () => {
    site.setInputs({ worker_pools: {} });
    await assertAsks(APPLY, LOSS).finally(() => site.setInputs({ worker_pools }));
  });

  it("approves a kubelet's next request with no operator, and no request that differs from its machine", async () => {
    const own = `DNS:${h.nameOf(WORKER)},IP:${h.addressOf(WORKER)}`;
    await request(WORKER, KUBELET, "address", `${own},IP:${h.addressOf(MASTER)}`);
    await request(WORKER, KUBELET, "name", `${own},DNS:kubernetes`);
    await request(WORKER, KUBELET, "two\nlines", own);
    await request(MASTER, ADMIN, "requester", own);
    await h.on(WORKER, "rm /var/lib/kubelet/pki/kubelet-server-*; systemctl restart kubelet");
    await h.eventually(() => isVerified(WORKER));
    assert.deepEqual(await pendingRequests(), ["address", "name", "requester", "two\nlines"]);
    assert.match(await h.on(MASTER, "journalctl -u kubewright-approver"), /name: it asks for DNS:kubernetes/);
  });

  it("names it before storage is turned off, and keeps its data", async () => {
    site.setInputs({ storage: "none" });
    await assertAsks(APPLY, /lose their provisioner: default\/orders/);
    await site.run(...UPDATE, "--yes");
    assert.equal(await h.kubectl(MASTER, "get", "storageclass,pv", "-o", "name"), "persistentvolume/orders");
    assert.equal(await h.on(WORKER, `cat ${FOLDER}/count`), "42");
  });

  it("replaces the dead machine that has it only once the loss is agreed to", async () => {
    await h.lab("stop", WORKER);
    const { output } = await site.fail("heal");
    assert.match(output, LOSS);
    assert.match(output, /heal \S+ --force/);
    await h.kubectl(MASTER, "get", "node", h.nameOf(WORKER));
    await assertAsks(["heal", "--force"], LOSS);
    await site.run("heal", h.addressOf(WORKER), "--force", "--yes");
    assert.equal(await isVerified(SPARE), true);
    assert.deepEqual(await knownMachines(), [MASTER, SPARE].map(h.nameOf));
  });

  it("forgets a machine that leaves, and certifies one that joins", async () => {
    await site.run("scale", "db", "-1", "--yes");
    assert.deepEqual(await knownMachines(), [h.nameOf(MASTER)]);
    await site.run("scale", "db", "+1");
    assert.equal(await isVerified(SPARE), true);
  });

  it("leaves no approver behind", async () => {
    await site.run("uninstall", site.deployment, "--yes");
    assert.equal(await h.on(MASTER, "find /etc/systemd /usr/local/sbin -name '*approver*'"), "");
  });
});
