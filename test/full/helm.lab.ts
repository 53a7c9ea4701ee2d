/** Charts, by real Helm 3 and 4, on a cluster that is installed from a bundle and can be reached only through a bastion. */
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, before, describe, it } from "mocha";
import { requireLab } from "../../lab/record.js";
import { writeTree } from "../../lab/system/files.js";
import { GATEWAY, SERVED } from "../../lab/system/layout.js";
import { openBundle } from "../../plugin/bundle/read.js";
import { IMAGES } from "../../plugin/versions.js";
import { copyShop, type FileServer, pack, serveRepository } from "../helm/fixture.js";
import { helmFolders } from "../helm/programs.js";
import { addressOf, BUSYBOX_IMAGE, eventually, FILES_URL, kubectl, on } from "../lab/harness/index.js";
import { REGISTRY_URL, type RunningCli, Site, SSH_KEY, SSH_USER, useHosts } from "../lab/harness/index.js";

const [MASTER, BASTION] = [115, 116];
const PASSWORD = "plum-Otter-4471";
const TOKEN = "repo-Token-9052";
const UNSETTLED = { HELM_DRIVER: "memory", HELM_NAMESPACE: "wrong", HELM_KUBEAPISERVER: "https://127.0.0.1:9" };

const helm = (words: string): Promise<string> => on(MASTER, `helm --kubeconfig /etc/kubernetes/admin.conf ${words}`);
const get = (what: string, path: string): Promise<string> =>
  kubectl(MASTER, "-n", "shop", "get", what, "--ignore-not-found", "-o", `jsonpath={${path}}`);
const greeting = (name = "shop"): Promise<string> =>
  get(`deployment/${name}`, ".spec.template.spec.containers[0].env[0].value");
const configMaps = async (name: string): Promise<string[]> =>
  (await get("configmaps", ".items[*].metadata.name")).split(" ").filter((each) => each.startsWith(`${name}-`));

async function history(name = "shop"): Promise<string[]> {
  const revisions = JSON.parse(await helm(`-n shop history ${name} -o json`)) as { status: string }[];
  return revisions.map(({ status }) => status);
}

async function listed(): Promise<string[]> {
  const releases = JSON.parse(await helm("list -A -o json")) as { name: string; chart: string; status: string }[];
  return releases.map(({ name, chart, status }) => `${name} ${chart} ${status}`);
}

describe("Helm charts", () => {
  const ssh = { user: SSH_USER, key_file: SSH_KEY, bastion: { address: addressOf(BASTION), key_file: SSH_KEY } };
  const site = new Site({ masters: [MASTER] }, { ssh, install_from: "bundle", bundle_file: "bundle.tar" });
  let folders: Record<3 | 4, string>;
  let major: 3 | 4 = 4;
  let repository: FileServer;
  const addons: Record<string, Record<string, unknown>> = {};
  const values_from = [{ secret: "shop_password", path: "password" }];

  function change(name: string, keys: Record<string, unknown> | undefined): void {
    if (keys) addons[name] = { name, namespace: "shop", ...addons[name], ...keys };
    else delete addons[name];
    site.setInputs({ addons: Object.values(addons) });
  }
  const start = (...words: string[]): RunningCli =>
    site.spawn(words, {
      env: {
        ...UNSETTLED,
        PATH: `${folders[major]}:${process.env.PATH}`,
        TMPDIR: site.folder,
        KUBEWRIGHT_SECRET_shop_password: PASSWORD,
        KUBEWRIGHT_SECRET_repo_token: TOKEN,
      },
    });
  async function run(status: number, ...words: string[]): Promise<string> {
    const result = await start(...words).done;
    assert.equal(result.status, status, result.output);
    return result.output;
  }
  const apply = (status = 0, ...flags: string[]) => run(status, "apply", "-i", site.inputsFile, ...flags);
  const plan = (status: number) => run(status, "plan", "-i", site.inputsFile);
  function bundle(): Promise<string> {
    const { containerd, runc, cni } = requireLab().components;
    return run(
      0,
      ...["bundle", "-i", site.inputsFile, "-o", join(site.folder, "bundle.tar"), "--helm-platform", "none"],
      ...["--mirror", FILES_URL, "--registry-mirror", REGISTRY_URL],
      ...["--containerd-version", containerd, "--runc-version", runc, "--cni-version", cni],
    );
  }

  useHosts([MASTER, BASTION]);
  before(async () => {
    folders = await helmFolders();
    await writeTree(join(SERVED, "www/files"), { helm: { from: join(folders[4], "helm") } });
    await on(
      MASTER,
      `curl -fsSo /usr/local/bin/helm ${FILES_URL}/helm; chmod +x /usr/local/bin/helm
      iptables -I INPUT -s ${GATEWAY} -p tcp -m multiport --dports 22,6443 -j REJECT`,
    );
    copyShop(join(site.folder, "shop"));
    const archive = await pack(copyShop(join(site.folder, "published/shop"), "2.0.0"));
    repository = await serveRepository({ "2.0.0": archive }, `ada:${TOKEN}`);
    site.write("values.yaml", "greeting: Closed\nlog_file: not/a/path\n");
    change("shop", { chart: "./shop", values_from: [{ file: "values.yaml" }, ...values_from] });
    change("shop", { values: { greeting: "Open", key_file: "not/a/path" } });
    const login = { username: "ada", password_secret: "repo_token" };
    change("stall", { chart: "shop", repo: repository.url, version: "2.0.0", ...login, values_from });
  });
  after(() => (repository.close(), site.dispose()));

  it("go into a bundle, with their images", async () => {
    await bundle();
    const { members } = await openBundle(join(site.folder, "bundle.tar"));
    assert.equal(members.filter(({ chart }) => chart).length, 1);
    assert.ok(members.some(({ image }) => image === BUSYBOX_IMAGE));
    repository.close();
    rmSync(join(site.home, "cache"), { recursive: true });
  });

  it("are refused before any change, if a master forbids forwarding", async () => {
    const sshd = (line: string) =>
      on(MASTER, `echo ${line} >/etc/ssh/sshd_config.d/00-test.conf; systemctl restart ssh`);
    await sshd("AllowTcpForwarding no");
    const output = await apply(1).finally(() => sshd(""));
    assert.match(output, /Helm reaches the API through SSH.*does not allow forwarding/);
    await on(MASTER, "test ! -e /etc/kubewright/marker.json");
  });

  it("are installed with the cluster, with their CRDs and the hooks of an install", async () => {
    await apply();
    assert.deepEqual(await listed(), ["shop shop-1.0.0 deployed", "stall shop-2.0.0 deployed"]);
    assert.deepEqual(await configMaps("shop"), ["shop-post-install", "shop-pre-install", "shop-prices"]);
    assert.equal(await get("deployment/shop", ".status.readyReplicas"), "1");
    assert.equal(await get("offer/shop", ".spec.discount"), "10");
    assert.equal(atob(await get("secret/shop", ".data.password")), PASSWORD);
    assert.deepEqual(JSON.parse(await helm("-n shop get values shop -o json")), {
      greeting: "Open",
      key_file: "not/a/path",
      log_file: "not/a/path",
      password: PASSWORD,
    });
  });

  it("show no drift, although they render a random value, and status and verify see them", async () => {
    await plan(0);
    assert.match(await run(0, "status"), /Helm release shop\/stall: shop 2\.0\.0, revision 1, ready/);
    assert.match(await run(0, "verify"), /Helm release shop\/shop is deployed and ready/);
  });

  it("have edits by hand undone, without a new revision", async () => {
    await kubectl(MASTER, "-n", "shop", "set", "env", "deployment/shop", "GREETING=Edited");
    await kubectl(MASTER, "-n", "shop", "patch", "offer/shop", "--type=merge", '-p={"spec":{"discount":99}}');
    await kubectl(MASTER, "-n", "shop", "delete", "configmap/shop-prices");
    const scaled = ["deployment/stall", "--subresource=scale", "--type=merge", '-p={"spec":{"replicas":2}}'];
    await kubectl(MASTER, "-n", "shop", "patch", ...scaled, "--field-manager=autoscaler");
    const output = await apply();
    assert.equal(await get("deployment/stall", ".spec.replicas"), "2");
    for (const line of ["edit of Deployment shop/shop", "edit of Offer shop/shop", "ConfigMap shop/shop-prices again"])
      assert.ok(output.includes(line), output);
    assert.deepEqual([await greeting(), await get("offer/shop", ".spec.discount")], ["Open", "10"]);
    assert.equal(await get("configmap/shop-prices", ".data.tea"), "3");
    assert.deepEqual([await history(), await history("stall")], [["deployed"], ["deployed"]]);
  });

  it("are upgraded, once the deletion of what they drop is agreed to", async () => {
    change("shop", { values: { greeting: "Welcome", prices: false } });
    const refusal = await apply(1);
    assert.match(refusal, /upgrade the Helm release shop\/shop: new values at greeting, key_file, prices/);
    assert.match(refusal, /ConfigMap shop\/shop-prices of the Helm release shop\/shop is deleted/);
    assert.deepEqual(await history(), ["deployed"]);
    await apply(0, "--yes");
    assert.deepEqual([await history(), await greeting()], [["superseded", "deployed"], "Welcome"]);
    assert.deepEqual(await configMaps("shop"), ["shop-post-install", "shop-post-upgrade", "shop-pre-install"]);
  });

  it("are rolled back when an upgrade fails, and the run fails with the cause", async () => {
    change("shop", { values: { greeting: "Broken", crashes: true }, timeout: 15 });
    const output = await apply(1);
    assert.match(output, /helm-failed[^]*UPGRADE FAILED[^]*The till is broken[^]*rolled back to revision 2 /);
    assert.deepEqual(await history(), ["superseded", "superseded", "failed", "deployed"]);
    assert.equal(await greeting(), "Welcome");
    assert.deepEqual(await configMaps("shop"), ["shop-post-install", "shop-post-upgrade", "shop-pre-install"]);
  });

  it("are not left pending by a run that was killed, which leaves no credential behind", async () => {
    change("shop", { timeout: 40 });
    const running = start("apply", "-i", site.inputsFile);
    await running.waitFor(/Upgrading the Helm release/);
    await eventually(async () => (await greeting()) === "Broken");
    running.child.kill("SIGKILL");
    await running.done;
    assert.equal((await history()).at(-1), "pending-upgrade");
    const left = readdirSync(site.folder, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
    for (const { parentPath, name } of left.filter(({ name }) => name !== "bundle.tar"))
      assert.doesNotMatch(
        readFileSync(join(parentPath, name), "latin1"),
        /client-key-data|plum-Otter|repo-Token/,
        name,
      );
    assert.match(await run(2, "status"), /shop\/shop: its revision 5 is pending-upgrade/);

    change("shop", { values: { greeting: "Back", prices: false } });
    await apply();
    assert.deepEqual((await history()).slice(4), ["failed", "superseded", "deployed"]);
    assert.equal(await greeting(), "Back");
  });

  it("come from an OCI registry, and a release that someone else has made is refused", async () => {
    major = 3;
    const file = join(site.folder, "shop-3.0.0.tgz");
    writeFileSync(file, await pack(copyShop(join(site.folder, "pushed/shop"), "3.0.0")));
    const registry = `oci://${GATEWAY}:5000/charts`;
    execFileSync(join(folders[3], "helm"), ["push", file, registry, "--plain-http"], { env: { HOME: site.folder } });
    await helm(`-n shop install kiosk ${registry}/shop --version 3.0.0 --plain-http --set password=x --no-hooks`);
    change("kiosk", { chart: `${registry}/shop`, version: "3.0.0", plain_http: true, values_from });
    assert.match(await apply(1), /object-not-ours[^]*shop\/kiosk, which someone else has installed/);
    assert.deepEqual(await history("kiosk"), ["deployed"]);
    await helm("-n shop uninstall kiosk --no-hooks");
  });

  it("get the hooks of an install when a failed one is tried again, under Helm 3", async () => {
    change("kiosk", { values: { crashes: true }, timeout: 5 });
    assert.match(await apply(1), /INSTALLATION FAILED[^]*Its objects stay/);
    assert.match(await run(2, "verify"), /shop\/kiosk: its revision 1 is failed/);
    change("kiosk", { values: { prices: false }, timeout: 90 });
    await apply();
    assert.equal((await history("kiosk")).at(-1), "deployed");
    assert.deepEqual(await configMaps("kiosk"), ["kiosk-post-install", "kiosk-pre-install"]);
  });

  it("are upgraded by either Helm after the other, and a revision made by hand is replaced", async () => {
    change("shop", { values: { greeting: "Three", prices: false } });
    await apply();
    major = 4;
    await helm(
      `-n shop upgrade kiosk oci://${GATEWAY}:5000/charts/shop --plain-http --reuse-values --set greeting=Hand`,
    );
    await apply();
    assert.deepEqual([await greeting(), await greeting("kiosk")], ["Three", "Open"]);
  });

  it("are installed again by heal", async () => {
    await helm("-n shop uninstall stall --no-hooks");
    await kubectl(MASTER, "-n", "shop", "delete", "secret/shop");
    await run(0, "heal");
    assert.deepEqual(await history("stall"), ["deployed"]);
    assert.equal(atob(await get("secret/shop", ".data.password")), PASSWORD);
  });

  it("keep a claim that a failed upgrade by hand has made, until its loss is agreed to", async () => {
    const chart = `oci://${GATEWAY}:5000/charts/shop --plain-http`;
    // The claim is never bound, so the wait runs out.
    await assert.rejects(helm(`-n shop upgrade kiosk ${chart} --reuse-values --set claim=true --wait --timeout 3s`));
    assert.match(await run(1, "heal"), /would delete PersistentVolumeClaim shop\/kiosk, which may hold data/);
    assert.match(await apply(1), /PersistentVolumeClaim shop\/kiosk of the Helm release \S+ is deleted, with its data/);
    assert.equal(await get("pvc/kiosk", ".metadata.name"), "kiosk");
    await apply(0, "--yes");
    assert.equal((await history("kiosk")).at(-1), "deployed");
    await eventually(async () => (await get("pvc/kiosk", ".metadata.name")) === "", 30);
  });

  it("are removed once that is agreed to, with the hooks of a deletion, and their CRDs stay", async () => {
    change("shop", { enabled: false });
    change("kiosk", undefined);
    const refusal = await apply(1);
    for (const name of ["shop", "kiosk"])
      assert.ok(refusal.includes(`Helm release shop/${name} is uninstalled`), refusal);
    assert.equal((await listed()).length, 3);
    await apply(0, "--yes");
    assert.deepEqual(await listed(), ["stall shop-2.0.0 deployed"]);
    assert.deepEqual([await greeting(), await get("configmap/shop-pre-delete", ".kind")], ["", "ConfigMap"]);
    await kubectl(MASTER, "get", "crd/offers.shop.test");
  });

  it("may be rendered to a manifest, whose later hooks stay out and whose images come from a new bundle", async () => {
    const words = ["template", "cart", join(site.folder, "shop"), "--set", `password=x,image=${IMAGES.traefik}`];
    const rendered = execFileSync(join(folders[4], "helm"), words, { encoding: "utf8" });
    // Without a pod, only the bundle can have brought the image.
    site.write("cart.yaml", rendered.replace("app: twice", "").replace("replicas: 1", "replicas: 0"));
    change("cart", { manifests: [{ file: "cart.yaml" }] });
    await bundle();
    await apply();
    assert.deepEqual(await configMaps("cart"), ["cart-post-install", "cart-pre-install", "cart-prices"]);
    assert.ok((await on(MASTER, "ctr -n k8s.io images ls -q")).includes(IMAGES.traefik));
  });

  it("have put no secret into any output", () => {
    for (const secret of [PASSWORD, btoa(PASSWORD), TOKEN]) assert.ok(!site.transcript().includes(secret));
  });
});
