/** Ingress, add-ons and the ways into a cluster, on one cluster whose etcd is a machine of its own. */
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { X509Certificate } from "node:crypto";
import { existsSync, readFileSync, statSync } from "node:fs";
import { request } from "node:https";
import { join } from "node:path";
import { promisify } from "node:util";
import { load } from "js-yaml";
import { after, before, describe, it } from "mocha";
import type { KubeObject } from "../../plugin/kubernetes/objects.js";
import { admissionObjects, warnOfEarlierPolicies } from "../../plugin/networks/admission.js";
import { KEEP_FIREWALL, RAISE_FIREWALL } from "../../plugin/networks/weave-firewall.js";
import { weaveObjects, weave } from "../../plugin/networks/weave.js";
import type { Host } from "../../plugin/ssh/host.js";
import type { Script } from "../../plugin/ssh/shell.js";
import { Api } from "../addons/api.js";
import { ENFORCED, networkPolicy, REFUSED, REFUSED_CHANGES, STORED } from "../addons/policies.js";
import { settingsWith } from "../plugin/settings.js";
import {
  addressOf,
  BUSYBOX_IMAGE,
  eventually,
  kubectl,
  kubectlApply,
  nameOf,
  on,
  readyNodes,
} from "../lab/harness/index.js";
import { Site, SSH_USER, tryOn, useHosts } from "../lab/harness/index.js";
import { installDebs } from "../lab/publisher.js";

const [MASTER, WORKER, ETCD] = [35, 36, 37];
const BLUEPRINT = "blueprints/addons.yaml";
const API = `https://${addressOf(MASTER)}:6443`;
const ETCD_URL = `https://${addressOf(ETCD)}:2379`;
const PASSWORD = "plum-Otter-4471";
const shell = async (script: string): Promise<string> => (await promisify(execFile)("sh", ["-ec", script])).stdout;

const startEtcd = `mkdir /srv/etcd; cd /srv/etcd
  make() { openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj "/CN=$1" -keyout $1.key -out $1.crt "\${@:2}"; }
  make ca
  leaf='-CA ca.crt -CAkey ca.key -addext basicConstraints=CA:FALSE'
  make server $leaf -addext subjectAltName=IP:${addressOf(ETCD)}
  make client $leaf
  systemd-run --unit own-etcd --working-directory /srv/etcd etcd --data-dir data --client-cert-auth --trusted-ca-file ca.crt \\
    --cert-file server.crt --key-file server.key --listen-client-urls ${ETCD_URL} --advertise-client-urls ${ETCD_URL}`;
const etcdctl = `cd /srv/etcd; etcdctl --endpoints ${ETCD_URL} --command-timeout 30s --cacert ca.crt --cert client.crt --key client.key`;

/** The GPU is a stand-in. The lab has no image of its plugin or of Headlamp, so those pulls end on loopback. */
const prepareWorker = `sed -i 's/^IPT_SYSCTL/#&/; s/^IPV6=.*/IPV6=no/' /etc/default/ufw
  ufw logging off; ufw allow 22/tcp; ufw --force enable
  echo '127.0.0.1 nvcr.io ghcr.io' >>/etc/hosts
  printf '#!/bin/sh\\necho "GPU 0: Stand-in (UUID: GPU-0)"\\n' >/usr/bin/nvidia-smi; chmod +x /usr/bin/nvidia-smi
  ln -s "$(command -v runc)" /usr/bin/nvidia-container-runtime`;

const SHOP = `
{apiVersion: v1, kind: Namespace, metadata: {name: shop}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: offers.shop.test}
spec:
  group: shop.test
  scope: Namespaced
  names: {kind: Offer, plural: offers}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
`;
const WEB = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: shop}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: web
          image: ${BUSYBOX_IMAGE}
          command: [sh, -c, "echo Open for business >/tmp/index.html; exec httpd -f -p 8080 -h /tmp"]
---
{apiVersion: v1, kind: Service, metadata: {name: web, namespace: shop}, spec: {selector: {app: web}, ports: [{port: 8080}]}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: web, namespace: shop}
spec:
  rules: [{host: shop.test, http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 8080}}}}]}}]
`;
const offer = { object: { apiVersion: "shop.test/v1", kind: "Offer", metadata: { name: "sale", namespace: "shop" } } };
const prices = (tea: string): object => ({
  object: { apiVersion: "v1", kind: "ConfigMap", metadata: { name: "prices", namespace: "shop" }, data: { tea } },
});

interface Kubeconfig {
  clusters: { cluster: Record<string, string> }[];
  users: { user: Record<string, string> }[];
}
const decoded = (text = ""): string => Buffer.from(text, "base64").toString();

/** Asks the API, from outside the cluster, as kubectl would with the last entries of this kubeconfig. */
function ask(kubeconfig: string, path: string): Promise<{ status?: number; body: string }> {
  const { clusters, users } = load(kubeconfig) as Kubeconfig;
  const [{ cluster }, { user }] = [clusters.at(-1)!, users.at(-1)!];
  const options = {
    agent: false,
    servername: cluster["tls-server-name"],
    ca: decoded(cluster["certificate-authority-data"]),
    cert: decoded(user["client-certificate-data"]),
    key: decoded(user["client-key-data"]),
    headers: user.token ? { authorization: `Bearer ${user.token}` } : {},
  };
  return new Promise((resolve, reject) => {
    const asked = request(cluster.server + path, options, (response) => {
      response.toArray().then((parts) => resolve({ status: response.statusCode, body: parts.join("") }), reject);
    });
    asked.on("error", reject).end();
  });
}

function fetchPage(scheme: "http" | "https", host: string, node = WORKER): Promise<string> {
  return shell(`curl -sSk --noproxy '*' -m 10 -w '%{http_code}' -H 'Host: ${host}' ${scheme}://${addressOf(node)}/`);
}

const names = async (...words: string[]): Promise<string[]> =>
  (await kubectl(MASTER, "get", "-o", "name", "--ignore-not-found", ...words)).split("\n").filter(Boolean);
const asList = (items: object[]): string => JSON.stringify({ apiVersion: "v1", kind: "List", items });

/** What kubectl says to these objects, errors and warnings included. */
async function said(command: string, ...items: object[]): Promise<string> {
  const script = `kubectl --kubeconfig /etc/kubernetes/admin.conf ${command} -f - 2>&1`;
  return (await tryOn(MASTER, script, { input: asList(items) })).stdout;
}

/** The warnings about stored policies, with the real master behind a record in memory. */
async function earlierPolicies(admission: KubeObject[]): Promise<string> {
  const api = new Api();
  const cluster = api.cluster();
  const attempt = async (_step: string, { text }: Script) => {
    const input = text.replace(/--server '[^']+'/, "");
    const { status, stdout, stderr } = await tryOn(MASTER, "sh -eu", { input });
    return { code: status, stdout, stderr };
  };
  cluster.host = (address) => ({ address, attempt }) as Host;
  await warnOfEarlierPolicies(cluster, admission);
  return api.warnings.join("\n");
}

const webPorts = async (): Promise<string[]> => (await on(WORKER, "ufw status")).match(/^(80|443)\/tcp/gm) ?? [];

describe("a cluster with add-ons, on external etcd", () => {
  useHosts([MASTER, WORKER, ETCD]);
  const site = new Site({ masters: [MASTER], workers: [WORKER] });
  after(() => site.dispose());
  const outputs = async (): Promise<Record<string, unknown>> =>
    (await site.json<{ outputs: Record<string, unknown> }>("deployments", "outputs")).outputs;
  const update = (inputs: Record<string, unknown>): Promise<unknown> => {
    site.setInputs(inputs);
    return site.run("deployments", "update", "-b", BLUEPRINT, "-i", site.inputsFile, "--yes");
  };
  let viewer = "";

  before("install", async () => {
    await Promise.all([on(ETCD, startEtcd), on(WORKER, prepareWorker)]);
    const fetched = async (name: string): Promise<string> =>
      site.write(name, `${await on(ETCD, `cat /srv/etcd/${name}`)}\n`);
    await site.run("secrets", "create", "etcd_key", "-f", await fetched("client.key"));
    await site.run("secrets", "create", "licence", "-s", PASSWORD);
    site.write("shop.yaml", SHOP);
    site.write("web.yaml", WEB);
    site.setInputs({
      external_etcd: {
        endpoints: [ETCD_URL],
        ca_file: await fetched("ca.crt"),
        cert_file: await fetched("client.crt"),
        key_secret: "etcd_key",
      },
      kubeadm_config: [
        ...(site.inputs.kubeadm_config as { etcd?: object }[]).filter(({ etcd }) => !etcd),
        // Debian's etcd is a few patch releases older than kubeadm asks for.
        { kind: "InitConfiguration", nodeRegistration: { ignorePreflightErrors: ["ExternalEtcdVersion"] } },
      ],
      extra_files: [{ path: "/etc/shop/licence", secret: "licence" }],
      cluster_name: "shop",
      master_labels: { rack: "a" },
      master_taints: ["quiet=yes:PreferNoSchedule"],
      worker_user_kubeconfig: true,
      ingress: true,
      dashboard: true,
      addon_manifests: [{ file: "shop.yaml" }],
      app_manifests: [{ file: "web.yaml" }, offer, prices("3")],
    });
    await eventually(() => on(ETCD, `${etcdctl} endpoint health`));
    await site.install(BLUEPRINT);
  });

  it("keeps its data in that etcd, and runs none of its own", async () => {
    await eventually(async () => assert.deepEqual(await readyNodes(MASTER), [MASTER, WORKER].map(nameOf)));
    assert.match(await on(ETCD, `${etcdctl} get --prefix --keys-only /registry/minions`), RegExp(nameOf(WORKER)));
    assert.equal((await tryOn(MASTER, "pgrep -x etcd; ls /etc/kubernetes/manifests/etcd.yaml")).stdout, "");
    assert.equal(await on(MASTER, "stat -c %a /etc/kubewright/etcd/client.key"), "600");
    await eventually(() => site.run("status"));
  });

  it("publishes what the masters know as its capabilities", async () => {
    const { capabilities } = await site.json<{ capabilities: { cluster: object } }>("deployments", "capabilities");
    const dns = await kubectl(MASTER, "get", "service/kube-dns", "-n", "kube-system", "-o=jsonpath={.spec.clusterIP}");
    assert.deepEqual(capabilities.cluster, {
      dns: { address: dns, port: 53, domain: "cluster.local", enabled: true },
      api_endpoints: [API],
      cluster_tag: "shop",
      registry: "registry.k8s.io",
      default_cni: "routed",
      package_version: await on(WORKER, "dpkg-query -W -f '${Version}' kubelet"),
      master_labels: { rack: "a" },
      master_taints: [{ key: "quiet", value: "yes", effect: "PreferNoSchedule" }],
      external_cloud_provider: false,
    });
  });

  it("serves a pod through Traefik, on ports that it opens and shows", async () => {
    await eventually(async () => assert.equal(await fetchPage("http", "shop.test"), "Open for business\n200"));
    await eventually(async () => assert.equal(await fetchPage("https", "shop.test"), "Open for business\n200"));
    assert.match(await fetchPage("http", "other.test"), /404$/);
    assert.deepEqual(await webPorts(), ["80/tcp", "443/tcp"]);
    assert.deepEqual((await outputs()).ingress, {
      workers: { ports: ["80/tcp", "443/tcp"], addresses: [addressOf(WORKER)] },
    });
  });

  it("gives an Ingress the address of the node that serves it", async () => {
    const address = ["get", "ingress/web", "-n", "shop", "-o=jsonpath={.status.loadBalancer.ingress[*].ip}"];
    await eventually(async () => assert.equal(await kubectl(MASTER, ...address), addressOf(WORKER)));
  });

  it("warns whoever applies a NetworkPolicy that the routed network enforces none", async () => {
    assert.match(await said("create --dry-run=server", networkPolicy({})), /Warning: .*enforces no NetworkPolicy/);
  });

  it("refuses, with Weave's admission policy, each form of NetworkPolicy that Weave would not enforce", async () => {
    const admission = admissionObjects(weave, weaveObjects(settingsWith(), "nft"), settingsWith());
    const tried = (specs: object[]): Promise<string> =>
      said("create --dry-run=server", ...specs.map((spec, n) => networkPolicy(spec, `trial${n}`)));
    await kubectlApply(MASTER, networkPolicy({ ingress: [{ ports: [{ port: "http" }] }] }, "earlier"));
    await kubectlApply(MASTER, asList(admission));
    await eventually(async () => {
      const lines = (await tried(REFUSED.map(([spec]) => spec))).split("\n");
      for (const [n, [, reason]] of REFUSED.entries())
        assert.match(String(lines.find((line) => line.includes(`"trial${n}"`))), reason);
    });
    assert.equal((await tried(ENFORCED)).match(/ created /g)?.length, ENFORCED.length);
    await kubectlApply(MASTER, networkPolicy(STORED));
    for (const [spec, reason] of REFUSED_CHANGES) assert.match(await said("replace", networkPolicy(spec)), reason);
    assert.match(await said("replace", networkPolicy({ ...STORED, ingress: [] })), /trial replaced/);
    assert.match(await earlierPolicies(admission), /^The NetworkPolicy default\/earlier does not hold\. .*number\.$/);
    await said("delete", ...admission, networkPolicy(STORED), networkPolicy({}, "earlier"));
  });

  it("admits, with Weave's firewall, a machine to Weave's port for as long as it has a Node", async () => {
    const access = weaveObjects(settingsWith(), "nft").filter(({ kind }) => kind !== "DaemonSet");
    await kubectlApply(MASTER, asList(access));
    const account = "/var/run/secrets/kubernetes.io/serviceaccount";
    const token = await kubectl(MASTER, "create", "token", "weave-net", "-n", "kube-system");
    await on(MASTER, `mkdir -p ${account}; cp /etc/kubernetes/pki/ca.crt ${account}; cat >${account}/token`, {
      input: token,
    });
    await installDebs(MASTER, "ipset");
    const env = `env IPTABLES_BACKEND=nft EXPECT_NPC=1 HOSTNAME=${nameOf(MASTER)} KUBERNETES_SERVICE_HOST=${addressOf(MASTER)} KUBERNETES_SERVICE_PORT=6443`;
    await on(MASTER, `cat >/run/raise; ${env} busybox sh /run/raise`, { input: RAISE_FIREWALL });
    await on(MASTER, `cat >/run/keep; systemd-run --unit keep ${env} busybox sh /run/keep`, { input: KEEP_FIREWALL });
    await on(MASTER, "systemd-run --unit router busybox httpd -f -p 6783");
    const reaches = async (host: number): Promise<boolean> =>
      (await tryOn(host, `timeout 2 bash -c ': </dev/tcp/${addressOf(MASTER)}/6783'`)).status === 0;
    await eventually(() => reaches(WORKER));
    assert.equal(await reaches(ETCD), false);

    const status = { addresses: [{ type: "InternalIP", address: addressOf(ETCD) }] };
    const node = { apiVersion: "v1", kind: "Node", metadata: { name: "newcomer" }, status };
    await kubectlApply(MASTER, node);
    await eventually(() => reaches(ETCD), 120);
    await said("delete", node);
    await eventually(async () => !(await reaches(ETCD)), 120);
    await on(MASTER, "systemctl stop keep router");
    await said("delete", ...access);
  });

  it("has Headlamp without rights, and the device plugin on the node with a GPU", async () => {
    await eventually(async () => assert.equal((await names("pods", "-n", "kubewright-headlamp")).length, 1));
    const account = "--as=system:serviceaccount:kubewright-headlamp:headlamp";
    await assert.rejects(kubectl(MASTER, "get", "pods", "-A", account), /Forbidden/);
    const plugin = ["pods", "-A", "-l", "app.kubernetes.io/name=kubewright-nvidia-device-plugin"];
    await eventually(async () =>
      assert.equal(await kubectl(MASTER, "get", ...plugin, "-o=jsonpath={..spec.nodeName}"), nameOf(WORKER)),
    );
  });

  it("gives a worker's users a kubeconfig that may only view", async () => {
    const file = `/home/${SSH_USER}/.kube/config`;
    assert.equal(await on(WORKER, `stat -c '%U %a' /root/.kube/config ${file}`), `root 600\n${SSH_USER} 600`);
    viewer = await on(WORKER, `cat ${file}`);
    await eventually(async () => assert.equal((await ask(viewer, "/api/v1/pods")).status, 200));
    assert.equal((await ask(viewer, "/api/v1/secrets")).status, 403);
  });

  it("issues an identity that expires, with the rights of its groups", async () => {
    const issue = ["executions", "start", "issue_kubeconfig", "-p", "user=ada@shop.test"];
    await site.run(...issue, "-p", "groups=clerks,staff", "-p", "days=2");
    const { value: issued } = await site.json<{ value: string }>("secrets", "get", "kubeconfig_ada_shop.test");
    const certificate = decoded((load(issued) as Kubeconfig).users[0]?.user["client-certificate-data"]);
    const hours = (Date.parse(new X509Certificate(certificate).validTo) - Date.now()) / 3_600_000;
    assert.ok(hours > 47 && hours <= 48, `it lasts ${hours} hours`);
    assert.match((await ask(issued, "/api/v1/pods")).body, /User \\"ada@shop.test\\" cannot list/);
    await kubectl(MASTER, "create", "clusterrolebinding", "staff", "--clusterrole=view", "--group=staff");
    await eventually(async () => assert.equal((await ask(issued, "/api/v1/pods")).status, 200));
    assert.match((await site.fail(...issue, "-p", "secret=kubeconfig")).output, /holds something other than/);
  });

  it("prints the admin's kubeconfig, or merges it into the user's", async () => {
    assert.equal((await ask((await site.run("kubeconfig")).stdout, "/api/v1/secrets")).status, 200);
    const file = site.write("config", "current-context: home\ncontexts: [{name: home, context: {cluster: home}}]\n");
    await site.run("kubeconfig", "--merge", "-o", file);
    const merged = readFileSync(file, "utf8");
    assert.match(merged, /^current-context: home$/m);
    const script = "cat >/run/merged; kubectl --kubeconfig /run/merged --context lab get nodes -o name";
    assert.match(await on(MASTER, script, { input: merged }), RegExp(nameOf(WORKER)));
  });

  it("reaches the API through a tunnel, until Ctrl-C", async () => {
    const tunnel = site.spawn(["tunnel", "--port", "0"]);
    const [, url = "", file = ""] = await tunnel.waitFor(/open at (\S+) .*--kubeconfig (\S+) get/);
    const kubeconfig = readFileSync(file, "utf8");
    assert.ok(url.startsWith("https://127.0.0.1:") && kubeconfig.includes(`server: ${url}\n`));
    assert.equal(statSync(file).mode & 0o777, 0o600);
    const answers = await Promise.all(Array.from({ length: 15 }, () => ask(kubeconfig, "/api/v1/nodes")));
    for (const { body } of answers) assert.equal((JSON.parse(body) as { items: unknown[] }).items.length, 2);
    tunnel.child.kill("SIGINT");
    assert.equal((await tunnel.done).status, 0, tunnel.output());
    assert.equal(existsSync(file), false);
    await assert.rejects(ask(kubeconfig, "/version"), /ECONNREFUSED/);
  });

  it("collects logs without the secrets that have got into them", async () => {
    const { value: token } = await site.json<{ value: string }>("secrets", "get", "bootstrap_token");
    const spill = `echo spilt $(cat /etc/shop/licence) ${token}; cat /etc/kubewright/etcd/client.key /etc/kubernetes/admin.conf; sleep 2`;
    await on(MASTER, `systemd-run --wait --unit kubewright-spill sh -c '${spill}'`);
    await eventually(() => on(MASTER, "journalctl -u kubewright-spill | grep -q client-key-data"));
    const file = join(site.folder, "logs.tar.gz");
    await site.run("logs", "-o", file);
    await shell(`tar -xzf ${file} -C ${site.folder}`);
    const folder = join(site.folder, "kubewright-logs");
    const read = (name: string): string => readFileSync(join(folder, name), "utf8");
    assert.match(read(`${addressOf(MASTER)}/kubewright.log`), /spilt \[redacted\] \[redacted\]/);
    assert.match(read(`${addressOf(MASTER)}/system-pods.log`), /kube-apiserver/);
    assert.match(read(`${addressOf(WORKER)}/kubelet.log`), /kubelet\[\d+\]: /);
    assert.match(read("cluster/workloads.txt"), /coredns/);

    const admin = (load(await on(MASTER, "cat /etc/kubernetes/admin.conf")) as Kubeconfig).users[0]?.user;
    const etcdKey = readFileSync(join(site.folder, "client.key"), "utf8").split("\n")[1];
    const secrets = [PASSWORD, token, etcdKey, admin?.["client-key-data"], "PRIVATE KEY"];
    assert.equal(await shell(`grep -rlF ${secrets.map((text) => `-e '${text}'`).join(" ")} ${folder} || :`), "");
  });

  it("finds no drift in what it has applied, until someone edits it", async () => {
    await site.run("plan");
    await kubectl(MASTER, "patch", "configmap/prices", "-n", "shop", "-p", '{"data":{"tea":"9"}}');
    assert.match((await site.fail("plan")).output, /change ConfigMap shop\/prices/);
  });

  it("gives a second pool a controller of its own, which serves only its own class", async () => {
    const second = `  edge:
    type: cloudify.nodes.kubeadm.Ingress
    properties: {pool: masters}
    relationships: [{type: cloudify.relationships.depends_on, target: cluster}]`;
    const blueprint = readFileSync(BLUEPRINT, "utf8").replace("\ngroups:", `${second}\n\ngroups:`);
    await site.run("deployments", "update", "-b", site.write("two.yaml", blueprint));
    assert.equal(await kubectl(MASTER, "get", "configmap/prices", "-n", "shop", "-o=jsonpath={.data.tea}"), "3");
    const rule = ["--class=traefik-masters", "--rule=staff.test/*=web:8080"];
    await kubectl(MASTER, "create", "ingress", "staff", "-n", "shop", ...rule);
    await eventually(async () => assert.match(await fetchPage("http", "staff.test", MASTER), /200$/));
    assert.match(await fetchPage("http", "shop.test", MASTER), /404$/);
    assert.match(await fetchPage("http", "staff.test", WORKER), /404$/);
  });

  it("deletes nothing for an empty file, and nothing without consent", async () => {
    const apps = ["deployment.apps/web", "service/web"];
    site.write("web.yaml", "");
    assert.match((await site.fail("deployments", "update", "--yes")).output, /web.yaml: it holds no objects/);
    site.write("web.yaml", WEB.split("---")[0]!);
    assert.match((await site.fail("deployments", "update")).output, /not-confirmed.*Service shop\/web of addon-/s);
    assert.deepEqual(await names("deployments,services", "-n", "shop"), apps);
    site.write("web.yaml", WEB);
  });

  it("prunes what is dropped or turned off, but keeps what may hold data", async () => {
    await kubectl(MASTER, "create", "secret", "generic", "tls", "-n", "traefik-workers", "--from-literal=key=mine");
    assert.deepEqual(await names("offers", "-n", "shop"), ["offer.shop.test/sale"]);
    await on(WORKER, "rm /usr/bin/nvidia-smi");
    await update({
      addon_manifests: [],
      app_manifests: [prices("4")],
      ingress: false,
      dashboard: false,
      worker_user_kubeconfig: false,
    });
    assert.deepEqual(await names("offers,deployments,services,ingresses", "-n", "shop"), [
      "ingress.networking.k8s.io/staff",
    ]);
    assert.equal(await kubectl(MASTER, "get", "configmap/prices", "-n", "shop", "-o=jsonpath={.data.tea}"), "4");
    assert.equal((await names("crd/offers.shop.test")).length, 1);
    assert.deepEqual(await names("secrets,daemonsets", "-n", "traefik-workers"), ["secret/tls"]);
    assert.equal(await kubectl(MASTER, "get", "namespace/traefik-workers", "-o=jsonpath={.status.phase}"), "Active");
    assert.match(site.transcript(), /DaemonSet traefik-masters\/traefik-masters of ingress-edge is deleted/);
    await kubectl(MASTER, "delete", "namespace/traefik-workers", "--wait=false");
  });

  it("leaves nothing of ingress, Headlamp, the GPU's plugin or the viewer", async () => {
    const kinds = "namespaces,ingressclasses,clusterroles,clusterrolebindings,daemonsets,configmaps,secrets";
    const ours = /traefik|headlamp|nvidia|kubewright-(ingress|gpu|viewer|addon-dashboard)/;
    await eventually(async () => assert.doesNotMatch((await names(kinds, "-A")).join("\n"), ours));
    await eventually(async () => (await tryOn(WORKER, "pgrep -x traefik")).stdout === "");
    assert.deepEqual(await webPorts(), []);
    assert.deepEqual((await outputs()).ingress, {});
    assert.deepEqual(await names("nodes", "-l", "kubewright.io/gpu"), []);
    assert.equal(await on(WORKER, "find /root /home -path '*/.kube/config'"), "");
    await eventually(async () => assert.equal((await ask(viewer, "/api/v1/pods")).status, 401));
  });

  it("closes the ports again when the controller cannot start", async () => {
    const blueprint = readFileSync(BLUEPRINT, "utf8").replace(
      "enabled: {get_input: ingress}",
      "enabled: true\n      image: NOT_AN_IMAGE",
    );
    const { output } = await site.fail("deployments", "update", "-b", site.write("broken.yaml", blueprint));
    assert.match(output, /InvalidImageName/);
    assert.deepEqual(await webPorts(), []);
    assert.deepEqual((await outputs()).ingress, {});
  });
});
