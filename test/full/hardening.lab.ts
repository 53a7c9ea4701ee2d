import assert from "node:assert/strict";
import { after, before, describe, it } from "mocha";
import { AUDIT_LOG } from "../../plugin/hardening/audit.js";
import { KEY_FILE } from "../../plugin/hardening/keyring.js";
import * as h from "../lab/harness/index.js";
import { type LabProvider, startProvider } from "./oidc-provider.js";
import { contentOf, createSecret, isInDatabase, keysInEtcd, keysInFile, readSecret } from "./stored-secrets.js";

const [MASTER, SPARE] = [155, 158];

const LOG_ALL = `apiVersion: audit.k8s.io/v1
kind: Policy
rules:
  - { level: RequestResponse, namespaces: [default] }
  - { level: RequestResponse, resources: [{ group: authentication.k8s.io }] }
`;

describe("a hardened cluster", () => {
  h.useHosts([MASTER, SPARE]);
  const site = new h.Site({ masters: [MASTER], spareMasters: [SPARE] });
  const archive = [
    "--file",
    `${site.folder}/backup.kwb`,
    "--passphrase-file",
    site.write("passphrase", "a passphrase"),
  ];
  let provider: LabProvider;
  after(async () => {
    provider.close();
    await site.dispose();
  });

  const apply = (): Promise<h.CliResult> => site.run("apply", "-d", "lab", "-i", site.inputsFile, "--yes");
  const asUser = (token: string, ...words: string[]): Promise<string> =>
    h.on(
      MASTER,
      `kubectl --kubeconfig /dev/null --server https://${h.addressOf(MASTER)}:6443 --token "$(cat)" \
        --certificate-authority /etc/kubernetes/pki/ca.crt ${words.join(" ")}`,
      { input: token },
    );

  before(async () => {
    provider = await startProvider(site.folder, { olga: ["sre"], mallory: ["system:masters"] });
  });

  it("finishes an install that failed on an untrusted provider, once it has the CA", async () => {
    const oidc = { issuer_url: provider.issuer, client_id: "kubernetes" };
    site.setInputs({ audit: true, oidc });
    assert.match((await site.fail(...site.installWords())).output, /oidc: The API server cannot use https:/);
    site.setInputs({ oidc: { ...oidc, ca_file: provider.caFile } });
    await apply();
  });

  it("encrypts Secrets without being asked", async () => {
    await createSecret(MASTER, "first");
    assert.deepEqual(await keysInEtcd(MASTER), await keysInFile(MASTER));
    assert.equal(await h.on(MASTER, `grep -rlF ${contentOf("first")} /var/lib/etcd || :`), "");
    assert.equal(await h.on(MASTER, `stat -c %a ${KEY_FILE}`), "600");
    // With an external etcd, verify has only this to go by.
    const counted = await h.kubectl(MASTER, "get", "--raw", "/metrics");
    assert.ok(
      /^apiserver_storage_transformation_operations_total(?=.*to_storage).*k8s:enc:secretbox:v1:/m.test(counted),
    );
  });

  it("has the CIS settings", async () => {
    await assert.rejects(h.kubectl(MASTER, "get", "--raw", "/debug/pprof/"), /NotFound/);
    assert.equal(await h.on(MASTER, "stat -c %a /var/lib/kubelet/config.yaml"), "600");
    for (const port of [6443, 10250]) {
      const connect = (cipher: string) =>
        h.tryOn(MASTER, `curl -sk --tls-max 1.2 --ciphers ${cipher} https://${h.addressOf(MASTER)}:${port}/healthz`);
      assert.equal((await connect("ECDHE-RSA-AES128-GCM-SHA256")).status, 0);
      assert.equal((await connect("ECDHE-RSA-AES128-SHA")).status, 35);
    }
  });

  it("lets a token of the provider log in, under the prefixes", async () => {
    const token = await provider.signIn("olga");
    assert.match(await asUser(token, "auth", "whoami"), /Username +oidc:olga\nGroups +\[oidc:sre /);
    await h.kubectl(MASTER, "create", "clusterrolebinding", "sre", "--clusterrole", "view", "--group", "oidc:sre");
    assert.match(await h.eventually(() => asUser(token, "get", "services")), /kubernetes/);
    await assert.rejects(asUser(await provider.signIn("mallory"), "get", "services"), /Forbidden/);
    await assert.rejects(asUser(await provider.signIn("olga", "other"), "auth", "whoami"), /Unauthorized/);
  });

  it("logs who did what on the master's disk, without a Secret's content", async () => {
    const log = await h.on(MASTER, `grep -e '"name":"first"' -e oidc:olga ${AUDIT_LOG}`);
    assert.match(log, /"verb":"create".*"resource":"secrets".*"name":"first"/);
    assert.match(log, /"username":"oidc:olga"/);
    assert.ok(!log.includes(btoa(contentOf("first"))));
  });

  it("proves each part in verify", async () => {
    const { stdout } = await site.run("verify");
    for (const name of ["encryption", "audit", "oidc"]) assert.match(stdout, new RegExp(`${name} +passed`));
  });

  it("takes no backup, and fails verify, while the key file is lost", async () => {
    await h.on(MASTER, `mv ${KEY_FILE} /root/key`);
    const attempts = async () => [await site.attempt("backup", ...archive), await site.attempt("verify")];
    for (const { status, output } of await attempts().finally(() => h.on(MASTER, `mv /root/key ${KEY_FILE}`))) {
      assert.notEqual(status, 0);
      assert.match(output, /key to the Secrets.* is missing/);
    }
  });

  it("rotates the key without a restart, and leaves nothing under the old one", async () => {
    await site.run("backup", ...archive);
    const [[old], server] = [await keysInFile(MASTER), await h.processIdentities([MASTER], ["kube-apiserver"])];
    await site.run("rotate-encryption-key");
    const keys = await keysInFile(MASTER);
    assert.match(keys.join(" "), /^key-2-\w+$/);
    assert.deepEqual(await keysInEtcd(MASTER), keys);
    assert.equal(await isInDatabase(MASTER, `${old}:`), false);
    assert.equal(await h.on(MASTER, `grep -rlF ${contentOf("first")} /var/lib/etcd || :`), "");
    assert.equal(await readSecret(MASTER, "first"), contentOf("first"));
    assert.deepEqual(await h.processIdentities([MASTER], ["kube-apiserver"]), server);
    assert.ok(!site.transcript().includes(await h.on(MASTER, `sed -n 's/.* secret: //p' ${KEY_FILE}`)));
  });

  it("restores a backup from before the rotation", async () => {
    await site.run("restore", ...archive, "--yes");
    assert.equal(await readSecret(MASTER, "first"), contentOf("first"));
    assert.match((await keysInEtcd(MASTER)).join(" "), /^key-1-\w+$/);
    await site.run("plan", "-d", "lab", "-i", site.inputsFile);
  });

  it("keeps Secrets and tokens out of a log of all bodies, at the user's own path", async () => {
    const log = "/var/log/shop/api.log";
    const audit = { policy_file: site.write("policy.yaml", LOG_ALL) };
    site.setInputs({ audit, api_server_args: { "audit-log-path": log } });
    assert.match((await apply()).output, /restart kube-apiserver: .*change --audit-log-path/);
    await createSecret(MASTER, "second");
    await h.kubectl(MASTER, "create", "configmap", "plain", "--from-literal=value=shown-in-full");
    const token = await h.kubectl(MASTER, "create", "token", "default");
    const events = await h.on(MASTER, `sleep 1; cat ${log}`);
    for (const text of ["shown-in-full", '"name":"second"', '"subresource":"token"', "tokenreviews"])
      assert.ok(events.includes(text), text);
    for (const text of [btoa(contentOf("second")), token, '"token":"ey']) assert.ok(!events.includes(text), text);
  });

  it("gives a master that joins the key, the policy and the provider's CA", async () => {
    await site.run("scale", "masters", "+1");
    site.setInputs({ master_count: 2 });
    assert.deepEqual(await keysInFile(SPARE), await keysInFile(MASTER));
    assert.equal(await readSecret(SPARE, "second"), contentOf("second"));
    const { stdout } = await site.run("verify");
    for (const name of ["encryption", "audit", "oidc"]) assert.match(stdout, new RegExp(`${name} +passed`));
  });

  it("fails the update when the API server does not trust the provider", async () => {
    site.setInputs({ oidc: { issuer_url: provider.issuer, client_id: "kubernetes" } });
    const { output } = await site.fail("apply", "-d", "lab", "-i", site.inputsFile);
    assert.match(output, /oidc: The API server cannot use https:.*unknown authority/s);
  });

  it("takes the key off the machine at uninstall", async () => {
    await site.run("uninstall", "-d", "lab", "--yes");
    const ours = "-name '*kubewright-encryption*' -o -name 'kubewright-audit*' -o -name 'kubewright-oidc*'";
    for (const host of [MASTER, SPARE]) assert.equal(await h.on(host, `find /etc /var/lib -xdev ${ours}`), "");
  });
});
