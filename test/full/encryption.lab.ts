import assert from "node:assert/strict";
import { after, before, describe, it } from "mocha";
import { STATE_SECRET } from "../../plugin/adopt/saved-state.js";
import { KEY_FILE } from "../../plugin/hardening/keyring.js";
import * as h from "../lab/harness/index.js";
import { contentOf, createSecret, isInDatabase, keysInEtcd, keysInFile, readSecret } from "./stored-secrets.js";

const [FIRST, SECOND] = [156, 157];
const MASTERS = [FIRST, SECOND];

let serial = 0;

/** Writes Secrets through each API server and reads them through the other. Only a restart may get in the way. */
async function withCrossReads(work: () => Promise<unknown>): Promise<void> {
  const faults: string[] = [];
  let [reads, done] = [0, false];
  const traffic = (async () => {
    while (!done) {
      const name = `cross-${Date.now()}`;
      const [writer, reader] = serial++ % 2 ? [FIRST, SECOND] : [SECOND, FIRST];
      try {
        await createSecret(writer, name);
        assert.equal(await readSecret(reader, name), contentOf(name));
        reads++;
      } catch (error) {
        if (/InternalError|transform|decod|Assertion/.test(String(error))) faults.push(String(error));
      }
      await new Promise((resolve) => setTimeout(resolve, 3000));
    }
  })();
  await work().finally(() => ((done = true), traffic));
  assert.deepEqual(faults, []);
  assert.ok(reads > 5, `Only ${reads} Secrets were read`);
}

async function assertOneKey(): Promise<string> {
  const keys = await keysInEtcd(FIRST);
  assert.match(keys.join(" "), /^key-\d+-\w+$/);
  for (const master of MASTERS) {
    assert.deepEqual(await keysInFile(master), keys);
    assert.equal(await readSecret(master, "early"), contentOf("early"));
    assert.equal(await isInDatabase(master, "the-content-of-"), false);
  }
  return keys[0]!;
}

describe("a running cluster with several masters and no encryption", () => {
  h.useHosts(MASTERS);
  const pools = { masters: MASTERS, version: "1.33.4" };
  const site = new h.Site(pools, { encrypt_secrets: false });
  const otherHome = new h.Site(pools);
  after(() => Promise.all([site.dispose(), otherHome.dispose()]));

  const update = (): Promise<h.CliResult> => site.run("deployments", "update", "lab", "-i", site.inputsFile);

  before(async () => {
    await site.install();
    await createSecret(FIRST, "early");
    await createSecret(FIRST, "deleted");
    await h.kubectl(FIRST, "delete", "secret", "deleted");
    assert.deepEqual(await keysInEtcd(FIRST), ["plain"]);
  });

  it("turns it on, and leaves no Secret readable in etcd's database", async () => {
    assert.match((await site.fail("rotate-encryption-key")).output, /has no key to rotate/);
    site.setInputs({ encrypt_secrets: true });
    await withCrossReads(async () => assert.match((await update()).output, /encrypt Secrets in etcd/));
    await assertOneKey();
  });

  it("finishes a rotation that was killed between two masters' reloads", async () => {
    const old = await assertOneKey();
    await withCrossReads(async () => {
      const rotation = site.spawn(["rotate-encryption-key"]);
      await rotation.waitFor(/Having every master write with key-2/);
      await h.eventually(async () => assert.match((await keysInFile(FIRST))[0]!, /^key-2/));
      rotation.child.kill("SIGKILL");
      await rotation.done;
      assert.match((await update()).output, /give every master the same encryption key/);
    });
    assert.notEqual(await assertOneKey(), old);
  });

  it("changes no key while a master is out of reach", async () => {
    const key = await assertOneKey();
    await h.on(SECOND, "systemctl stop ssh.socket ssh.service 2>/dev/null || :");
    const { output } = await site.fail("rotate-encryption-key").finally(() => h.on(SECOND, "systemctl start ssh"));
    assert.match(output, new RegExp(`${h.addressOf(SECOND)} is not in service`));
    assert.equal(await assertOneKey(), key);
  });

  it("stays on for a new home whose inputs do not mention it, even without the state that the cluster keeps", async () => {
    await h.kubectl(FIRST, "-n", "kube-system", "delete", "secret", STATE_SECRET);
    assert.match((await otherHome.run("plan", "-d", "lab", "-i", otherHome.inputsFile)).output, /No changes/);
  });

  it("turns it off from another home, and takes the key away", async () => {
    otherHome.setInputs({ encrypt_secrets: false });
    await withCrossReads(() => otherHome.run("apply", "-d", "lab", "-i", otherHome.inputsFile));
    assert.deepEqual(await keysInEtcd(FIRST), ["plain"]);
    for (const master of MASTERS) {
      assert.equal(await readSecret(master, "early"), contentOf("early"));
      await h.on(master, `test ! -e ${KEY_FILE} && ! grep -q encryption /etc/kubernetes/manifests/kube-apiserver.yaml`);
    }
  });
});
