import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { mkdtempSync, readFileSync, rmSync, statSync, truncateSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterEach, beforeEach, describe, it } from "mocha";
import { Store } from "../../orchestrator/store/store.js";

describe("a state folder that has come to harm", () => {
  let home: string;
  let database: string;
  function withStore<T>(work: (store: Store) => T): T {
    const store = new Store(home);
    try {
      return work(store);
    } finally {
      store.close();
    }
  }
  const read = () => withStore(({ secrets }) => secrets.list().map(({ key }) => secrets.get(key).value));

  beforeEach(() => {
    home = mkdtempSync(join(tmpdir(), "kubewright-state-"));
    database = join(home, "state.db");
    withStore(({ secrets }) => secrets.create("first", "one"));
  });
  afterEach(() => rmSync(home, { recursive: true }));

  it("takes no new secret under another key", () => {
    const key = readFileSync(join(home, "state.key"));
    for (const wrong of [randomBytes(32), key.subarray(0, 16), ""]) {
      writeFileSync(join(home, "state.key"), wrong);
      const create = () => withStore(({ secrets }) => secrets.create("second", "two"));
      assert.throws(create, { code: "secret-unreadable", message: /state\.key is missing or is another key/ });
    }
    writeFileSync(join(home, "state.key"), key);
    assert.deepEqual(read(), ["one"]);
  });

  it("names a database that is empty, cut or something else, and leaves it as it is", () => {
    const whole = readFileSync(database);
    const cuts = [0, 100, 4096, 8192, whole.length - 4096, whole.length - 1].map((size) => whole.subarray(0, size));
    for (const bytes of [...cuts, Buffer.alloc(8192, "x")]) {
      // A new file, because this process may still have the old one open.
      for (const suffix of ["", "-wal", "-shm"]) rmSync(database + suffix, { force: true });
      writeFileSync(database, bytes);
      assert.throws(read, { code: "state-damaged", message: /state\.db is damaged[^]*backup[^]*adopt/ });
      assert.deepEqual(readFileSync(database), bytes);
    }
  });

  it("keeps the log of a database that is empty or gone", () => {
    writeFileSync(`${database}-wal`, "commits");
    truncateSync(database);
    assert.throws(read, { code: "state-damaged" });
    rmSync(database);
    assert.throws(read, /only its log is left/);
    assert.equal(statSync(`${database}-wal`).size, 7);
  });

  it("names a full disk, and keeps what was stored", () => {
    withStore(({ db, secrets }) => {
      db.sql("PRAGMA max_page_count = 1").get();
      const message = /state\.db cannot be written[^]*Free some space/;
      assert.throws(() => secrets.create("large", "x".repeat(100_000)), { code: "state-disk-full", message });
    });
    assert.deepEqual(read(), ["one"]);
  });

  it("names a home that is not a folder", () => {
    assert.throws(() => new Store(database), { code: "state-unusable", message: /KUBEWRIGHT_HOME/ });
  });
});
