import assert from "node:assert/strict";
import { describe, it } from "mocha";
import { KEY_FILE, keyringOf, newKey, renderKeyring } from "../../plugin/hardening/keyring.js";
import { checkMayLeave } from "../../plugin/kubeadm/forget.js";
import { parseMasterFiles, printMasterFiles } from "../../plugin/kubeadm/master-files.js";
import { printStale, rewriteSecrets } from "../../plugin/kubeadm/stored-secrets.js";
import { checkSecretsReadable } from "../../plugin/restore/encryption.js";
import type { Host } from "../../plugin/ssh/host.js";
import type { Script } from "../../plugin/ssh/shell.js";
import { encryptionSteps } from "../../plugin/update/encryption.js";
import { checkSecretsStayReadable } from "../../plugin/update/foreign-encryption.js";
import { manifestOf } from "../../plugin/update/services.js";
import { judgeTokenReview } from "../../plugin/verify/hardening.js";
import { Sandbox } from "../host/fixture.js";
import { Deployment } from "../plugin/deployment.js";

describe("a master's part in encryption", () => {
  const box = new Sandbox();
  const keys = renderKeyring(keyringOf(newKey()));

  function setUp({ flag, file }: { flag?: string; file?: string }): void {
    const words = ["kube-apiserver", ...(flag ? [`--encryption-provider-config=${box.path(flag)}`] : [])];
    box.write("etc/kubernetes/manifests/kube-apiserver.yaml", words.map((word) => `    - ${word}\n`).join(""));
    for (const name of ["etc/kubernetes/admin.conf", "etc/kubernetes/kubelet.conf", "var/lib/kubewright/joined"])
      box.write(name, "1");
    if (file) box.write(KEY_FILE, file);
    box.program("kubectl", "");
  }

  function clusterWith(inputs: object, { encrypted = true, masters = 1 } = {}) {
    const deployment = new Deployment({ master: masters, worker: 0 }, inputs);
    Object.assign(deployment.record, { initialised: true, encrypted });
    const { cluster } = deployment.node("m1");
    const errors: string[] = [];
    Object.assign(cluster.ctx, { logger: { error: (text: string) => errors.push(text), warn: () => undefined } });
    cluster.host = (address) =>
      ({
        ...box.host,
        attempt: async (_step: string, script: Script) => box.attempt(script),
        probe: async () => (address.endsWith(".1") ? undefined : "no route"),
      }) as Host;
    return { cluster, errors };
  }

  it("has no drift with one key, although another master is down", async () => {
    setUp({ flag: KEY_FILE, file: keys });
    const { cluster, errors } = clusterWith({}, { masters: 2 });
    assert.deepEqual(await encryptionSteps(cluster), []);
    assert.doesNotMatch(errors.join(), /encryption/);
  });

  const LEFT: [string, Parameters<typeof setUp>[0], number, RegExp][] = [
    ["another master is down", { flag: KEY_FILE, file: keys }, 2, /192.0.2.2 is not in service/],
    ["only the API server still has the key", { flag: KEY_FILE }, 1, /no master has/],
    ["the key file was edited", { flag: KEY_FILE, file: keys.replace("secrets", "'*.*'") }, 1, /damaged or was edited/],
  ];
  for (const [when, state, masters, message] of LEFT) {
    it(`changes nothing, and says why, when ${when}`, async () => {
      setUp(state);
      const { cluster, errors } = clusterWith({ encrypt_secrets: false }, { masters });
      assert.deepEqual(await encryptionSteps(cluster), []);
      assert.match(errors.at(-1) ?? "", message);
    });
  }

  it("refuses to replace a configuration that was added by hand", async () => {
    setUp({ flag: "/etc/theirs.yaml" });
    const { cluster } = clusterWith({ encrypt_secrets: true }, { encrypted: false });
    await assert.rejects(encryptionSteps(cluster), /has the encryption configuration \/etc\/theirs.yaml/);
  });

  it("keeps a configuration that was added by hand while Secrets are encrypted under it", async () => {
    const { cluster } = clusterWith({}, { encrypted: false });
    const path = manifestOf("kube-apiserver");
    const pod = (...command: string[]): string => JSON.stringify({ spec: { containers: [{ command }] } });
    const theirs = "--encryption-provider-config=/etc/theirs.yaml";
    const restartWith = (content: string, value: string): Promise<void> => {
      const host = { address: "192.0.2.1", run: async () => box.run(printStale(undefined)) } as Partial<Host> as Host;
      box.program("etcdctl", `printf '"Key" : "/registry/secrets/shop/db"\\n"Value" : "${value}"\\n"Count" : 1\\n'`);
      const restart = { name: "kube-apiserver", reasons: [], reads: [], files: [{ path, content }] };
      return checkSecretsStayReadable({ ...cluster.nodes("master")[0]!, host }, { [path]: pod(theirs) }, [restart]);
    };
    await assert.rejects(restartWith(pod(), "k8s:enc:aescbc:v1:a:"), /theirs.yaml.*shop\/db could not be read/);
    await restartWith(pod(theirs, "--v=2"), "k8s:enc:aescbc:v1:a:");
    await restartWith(pod(), "k8s");
  });

  it("refuses to restore Secrets whose configuration the inputs no longer name", () => {
    const backup = { files: { "/etc/theirs.yaml": btoa(keys) } };
    const restored = (inputs: object) => clusterWith(inputs, { encrypted: false }).cluster;
    assert.throws(() => checkSecretsReadable(restored({}), backup), /encrypted under \/etc\/theirs.yaml/);
    checkSecretsReadable(restored({ api_server_args: { "encryption-provider-config": "/etc/theirs.yaml" } }), backup);
    checkSecretsReadable(restored({}), { files: { "/etc/audit.yaml": btoa("kind: Policy") } });
    checkSecretsReadable(clusterWith({}).cluster, { files: { [KEY_FILE]: btoa(keys) } });
  });

  it("lets no master be reset while the one that stays has lost its key file", async () => {
    const { cluster } = clusterWith({ external_etcd: { endpoints: ["https://192.0.2.9:2379"] } }, { masters: 2 });
    setUp({ flag: KEY_FILE });
    await assert.rejects(checkMayLeave(cluster.nodes("master")[1]!), /key to the Secrets.* is missing/);
    setUp({ flag: KEY_FILE, file: keys });
    await checkMayLeave(cluster.nodes("master")[1]!);
  });

  it("asks before a configuration of the user's has the Secrets decrypted", async () => {
    setUp({ flag: KEY_FILE, file: keys });
    const { cluster } = clusterWith({ api_server_args: { "encryption-provider-config": "/etc/mine" } });
    assert.match((await encryptionSteps(cluster))[0]!.losses![0]!, /stored unencrypted/);
  });

  it("hands on the key file before it has the flag, but not beside another configuration", () => {
    setUp({ file: keys });
    assert.ok(KEY_FILE in parseMasterFiles(box.run(printMasterFiles)));
    setUp({ flag: "/etc/theirs.yaml" });
    assert.ok(!(KEY_FILE in parseMasterFiles(box.run(printMasterFiles))));
  });

  it("passes over a Secret that was deleted meanwhile, and stops at one whose update is refused", async () => {
    setUp({ flag: KEY_FILE, file: keys });
    const { cluster } = clusterWith({ external_etcd: { endpoints: ["https://192.0.2.9:2379"] } });
    box.program("kubectl", `case "$*" in *patch*) cat >patched; cat complaint >&2; exit 1 ;; *) echo shop db ;; esac`);
    box.write("complaint", 'Error from server (NotFound): secrets "db" not found\n');
    await rewriteSecrets(cluster, "key-1-00000000");
    assert.deepEqual(JSON.parse(box.read("patched")).metadata, { namespace: "shop", name: "db" });
    box.write("complaint", 'Error from server (Forbidden): admission webhook "guard" denied the request\n');
    await assert.rejects(rewriteSecrets(cluster, "key-1-00000000"), { code: "secrets-not-rewritten" });
  });

  it("finds the Secrets that etcd holds in another form, and does not trust a list that was cut off", () => {
    const values = { new: "k8s:enc:secretbox:v1:key-2:\\x01", old: "k8s:enc:secretbox:v1:key-1:a", plain: "k8s\\x00" };
    const listed = Object.entries(values).map(
      ([name, value]) => `"Key" : "/registry/secrets/shop/${name}"\n"Value" : "${value}"\n`,
    );
    box.program("etcdctl", "cat listed");
    box.write("listed", `${listed.join("")}"Count" : 3\n`);
    assert.equal(box.run(printStale("key-2")), "stale shop/old\nstale shop/plain\n");
    assert.equal(box.run(printStale(undefined)), "stale shop/new\nstale shop/old\n");
    box.write("listed", listed[0]!);
    assert.notEqual(box.attempt(printStale("key-2")).code, 0);
  });
});

describe("the check of an OIDC provider", () => {
  it("passes only if the API server got as far as the token's signature", () => {
    const resultOf = (reason: string): string => judgeTokenReview(reason, "https://id.example.org").result;
    const verifying = "oidc: verify token: failed to verify signature:";
    assert.equal(resultOf(`[invalid bearer token, ${verifying} failed to verify id token signature]`), "passed");
    for (const reason of [`${verifying} fetching keys`, "oidc: authenticator not initialized", "invalid bearer token"])
      assert.equal(resultOf(reason), "failed");
  });
});
