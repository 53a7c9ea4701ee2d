/** The manual's example for production, with real Helm, S3 and OIDC. It leaves out the parts whose images the lab lacks. */
import { load } from "js-yaml";
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { after, before, describe, it } from "mocha";
import { type LabProvider, startProvider } from "../full/oidc-provider.js";
import { S3Server } from "../full/s3-server.js";
import { contentOf, createSecret, isInDatabase, readSecret } from "../full/stored-secrets.js";
import { copyShop } from "../helm/fixture.js";
import { helmFolders } from "../helm/programs.js";
import * as h from "./harness/index.js";

const [MASTER, WORKER, NEW_MASTER] = [175, 176, 177];
const PASSWORD = "plum-Otter-4471";

const [, text] = /```yaml\n(.*?)```/s.exec(readFileSync("docs/production.md", "utf8"))!;
const example = load(text) as Record<string, object>;

/** Each test goes on with the cluster that the one before has left. */
describe("the example for production", () => {
  h.useHosts([MASTER, WORKER, NEW_MASTER]);
  const s3 = new S3Server(9175);
  const site = new h.Site({ masters: [MASTER], workers: [WORKER] });
  const elsewhere = new h.Site({ masters: [NEW_MASTER], workers: [WORKER] });
  const inShop = (master: number, ...words: string[]) => h.kubectl(master, "-n", "shop", ...words);
  let provider: LabProvider;

  before(async () => {
    await s3.start();
    provider = await startProvider(site.folder, { olga: ["sre"] });
    const { pod_cidr, encrypt_secrets, audit, addons } = example;
    const oidc = { ...example.oidc, issuer_url: provider.issuer, ca_file: provider.caFile };
    const backups = { ...example.backups, s3: s3.input };
    for (const each of [site, elsewhere]) {
      each.setInputs({ virtual_ip: "10.77.0.232", pod_cidr, encrypt_secrets, audit, oidc, backups, addons });
      copyShop(join(each.folder, "charts/shop"));
    }
    process.env.PATH = `${(await helmFolders())[4]}:${process.env.PATH}`;
    for (const [name, value] of Object.entries({ ...s3.secrets, shop_password: PASSWORD }))
      process.env[`KUBEWRIGHT_SECRET_${name}`] = value;
  });
  after(() => (provider.close(), Promise.all([site.dispose(), elsewhere.dispose(), s3.stop()])));

  it("is built by one apply, after which nothing differs", async () => {
    await site.run("apply", "-i", site.inputsFile);
    await site.run("plan", "-i", site.inputsFile);
    assert.equal(await inShop(MASTER, "get", "deployment/shop", "-o", "jsonpath={.status.readyReplicas}"), "2");
  });

  it("proves each part in verify", async () => {
    const { stdout } = await site.run("verify");
    for (const name of ["encryption", "audit", "oidc"]) assert.match(stdout, new RegExp(`${name} +passed`));
    assert.match(stdout, /Over IPv6 it reached a Service and a pod on node176/);
  });

  it("keeps Secrets unreadable in etcd", async () => {
    await createSecret(MASTER, "precious");
    assert.equal(await isInDatabase(MASTER, "secrets/default/precious"), true);
    for (const value of [contentOf("precious"), PASSWORD]) assert.equal(await isInDatabase(MASTER, value), false);
  });

  it("lets a token of the provider log in", async () => {
    const whoami = `kubectl --kubeconfig /dev/null --server https://${h.addressOf(MASTER)}:6443 --token "$(cat)" \
      --certificate-authority /etc/kubernetes/pki/ca.crt auth whoami`;
    assert.match(await h.on(MASTER, whoami, { input: await provider.signIn("olga") }), /Username +oidc:olga/);
  });

  it("comes back from S3 on a new master, from a new state folder", async () => {
    await site.run("backup");
    await h.lab("remove", MASTER);
    await elsewhere.run("restore", "-i", elsewhere.inputsFile, "--from-s3", "--yes");
    assert.deepEqual(await h.readyNodes(NEW_MASTER), [WORKER, NEW_MASTER].map(h.nameOf));
    assert.equal(await readSecret(NEW_MASTER, "precious"), contentOf("precious"));
    assert.equal(atob(await inShop(NEW_MASTER, "get", "secret/shop", "-o", "jsonpath={.data.password}")), PASSWORD);
    await elsewhere.run("plan", "-i", elsewhere.inputsFile);
  });

  it("has printed no secret", () => {
    const printed = site.transcript() + elsewhere.transcript();
    for (const secret of [PASSWORD, ...Object.values(s3.secrets)]) assert.ok(!printed.includes(secret));
  });
});
