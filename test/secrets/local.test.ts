import assert from "node:assert/strict";
import {
  copyFileSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterEach, beforeEach, describe, it } from "mocha";
import { watchSecrets } from "../../bridge/redaction.js";
import { LocalSecrets } from "../../bridge/secrets/local.js";

describe("the secrets of Cloudify's local mode", () => {
  let home: string;
  const open = () => new LocalSecrets(join(home, "store"));
  const file = (key: string) => join(home, "store", `${key}.secret`);
  beforeEach(() => void (home = mkdtempSync(join(tmpdir(), "kubewright-secrets-"))));
  afterEach(() => rmSync(home, { recursive: true }));

  it("are set, replaced, listed and deleted, whatever their names", async () => {
    assert.deepEqual([await open().get("a"), await open().keys()], [undefined, []]);
    await open().set("../a", "one");
    await open().set("../a", "zwölf\n");
    assert.deepEqual([await open().get("../a"), await open().keys()], ["zwölf\n", ["../a"]]);
    assert.deepEqual(readdirSync(home).sort(), ["store", "store.key"]);
    await open().delete("../a");
    await open().delete("../a");
    assert.deepEqual(readdirSync(join(home, "store")), []);
  });

  it("open as the first release stored them", async () => {
    mkdirSync(join(home, "store"));
    writeFileSync(join(home, "store.key"), Buffer.from("Yg6yjq9yFVb0G5H5Wx0iBo82GTJapPqAcBd5DgE86VM=", "base64"));
    writeFileSync(
      file("token"),
      JSON.stringify({
        version: 1,
        iv: "aXY3/jQ7aJtKT7v6",
        tag: "1lqpEy36QujkFJnI8MRqCA==",
        data: "5MkyNItymVzHMJIqwchM4LFlsA3+PA==",
      }),
    );
    assert.equal(await open().get("token"), "from the first release");
  });

  it("are private and encrypted", async () => {
    await open().set("token", "plain-text");
    const modes = [join(home, "store"), join(home, "store.key"), file("token")].map(
      (path) => statSync(path).mode & 0o777,
    );
    assert.deepEqual(modes, [0o700, 0o600, 0o600]);
    const { data } = JSON.parse(readFileSync(file("token"), "utf8"));
    assert.ok(!Buffer.from(data, "base64").includes("plain-text"));
  });

  it("have one creator when many race, even for the store's key", async () => {
    const won = await Promise.all([0, 1, 2, 3, 4, 5].map((n) => open().create("token", `value ${n}`)));
    assert.equal(won.filter(Boolean).length, 1);
    assert.equal(await open().get("token"), `value ${won.indexOf(true)}`);
  });

  it("refuse a file of another secret, or of a newer format", async () => {
    await open().set("a", "one");
    copyFileSync(file("a"), file("b"));
    await assert.rejects(open().get("b"), { code: "local-secret-unreadable" });
    writeFileSync(file("a"), '{"version": 2}');
    await assert.rejects(open().get("a"), /format 2/);
  });

  it("take no new one under another key, or without the key", async () => {
    await open().set("a", "one");
    writeFileSync(join(home, "store.key"), Buffer.alloc(32));
    await assert.rejects(open().set("b", "two"), { code: "local-secret-unreadable", message: /store\.key/ });
    rmSync(join(home, "store.key"));
    await assert.rejects(open().create("b", "two"), { code: "local-secret-unreadable" });
    assert.deepEqual([await open().keys(), readdirSync(home)], [["a"], ["store"]]);
  });

  it("name the folder that cannot be written", async () => {
    writeFileSync(join(home, "store"), "");
    await assert.rejects(open().set("a", "one"), { code: "local-secret-unwritable", message: /store/ });
  });

  it("are hidden from logs once an operation has touched them, except the cluster's address", async () => {
    await open().set("read", "read-value");
    const { secrets, redact } = watchSecrets(open());
    await secrets.get("read");
    await secrets.set("written", "read-value-and-more");
    await secrets.set("kubernetes_master_ip", "192.0.2.1");
    assert.equal(redact("read-value, read-value-and-more at 192.0.2.1"), "[hidden], [hidden] at 192.0.2.1");
  });
});
