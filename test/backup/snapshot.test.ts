import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdtempSync, readdirSync, readFileSync, rmSync, utimesSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, join } from "node:path";
import { holdSnapshot, saveSnapshot } from "../../plugin/kubeadm/snapshot.js";
import { sh } from "../../plugin/ssh/shell.js";

const RECORD = sh`${JSON.stringify({ deployment: "prod", record: { id: "one" } })}`;

describe("snapshots on a master", function () {
  this.timeout(60_000);
  let folder: string;
  beforeEach(() => (folder = mkdtempSync(join(tmpdir(), "kubewright-snapshots-"))));
  afterEach(() => rmSync(folder, { recursive: true }));

  /** The clock stands still, and etcdctl only writes its last argument. */
  function save(label: string, keep: number, status = 0): string {
    const stubs = `date() { echo 20300101T000000Z; }; etcdctl() { for last; do :; done; echo data >"$last"; return ${status}; }`;
    const input = `${stubs}\n${saveSnapshot(label, keep, RECORD, { folder, manifests: join(folder, ".manifests") }).text}`;
    return basename(execFileSync("sh", ["-eu"], { input, encoding: "utf8", stdio: "pipe" }).trim());
  }
  const present = (): string[] =>
    readdirSync(folder)
      .filter((name) => name !== ".lock" && name !== ".manifests")
      .sort();
  const age = (name: string, time: number): void => utimesSync(join(folder, name), time, time);

  it("keeps two that are taken within one second", () => {
    const names = [save("timer", 7), save("timer", 7)];
    assert.deepEqual(present(), names.sort());
    assert.equal(present().length, 2);
  });

  it("prunes the oldest of its own label, and nothing else", () => {
    writeFileSync(join(folder, "timer-mine.db"), "");
    const [upgrade, first, second] = [save("upgrade", 1), save("timer", 2), save("timer", 2)];
    ["timer-mine.db", upgrade, first, second].forEach((name, index) => age(name, 1000 + index));
    const third = save("timer", 2);
    assert.deepEqual(present(), ["timer-mine.db", upgrade, second, third].sort());
  });

  it("keeps a manifest for as long as its snapshot", () => {
    age(save("timer", 1), 1000);
    const name = save("timer", 1);
    assert.deepEqual(readdirSync(join(folder, ".manifests")), [`${name}.json`]);
    const { snapshot, record } = JSON.parse(readFileSync(join(folder, ".manifests", `${name}.json`), "utf8"));
    assert.deepEqual([snapshot.bytes, record], [5, { id: "one" }]);
  });

  it("keeps the one just taken, although the clock was set back", () => {
    age(save("timer", 1), Date.now() / 1000 + 86_400);
    const newest = save("timer", 1);
    assert.deepEqual(present(), [newest]);
  });

  function hold(etcdctl: string): string {
    const stubs = `etcdctl() { for last; do :; done; echo data >"$last"; ${etcdctl}; }; systemctl() { echo 42; }`;
    const input = `${stubs}\n${holdSnapshot("unit", RECORD, folder).text.replace("systemd-run", "true")}`;
    return execFileSync("sh", ["-eu"], { input, encoding: "utf8", stdio: "pipe" });
  }

  it("leaves no file of a backup's, nor the one that an earlier release left", () => {
    const timer = save("timer", 1);
    save("backup", 1);
    assert.match(hold("true"), /^\/proc\/42\/fd\/0$/m);
    assert.deepEqual(present(), [timer]);
  });

  it("leaves no file of a backup's when etcd fails, or the script is ended", () => {
    for (const fault of ["false", "kill -TERM $$", "kill -HUP $$"]) {
      assert.throws(() => hold(fault));
      assert.deepEqual(present(), []);
    }
  });

  it("prunes nothing and leaves nothing when etcd fails", () => {
    const only = save("timer", 1);
    assert.throws(() => save("timer", 1, 1));
    assert.deepEqual(present(), [only]);
  });
});
