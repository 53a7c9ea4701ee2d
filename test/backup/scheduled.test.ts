import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { existsSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { compactTime, snapshotIn, verifyArchive } from "../../plugin/backup/archive.js";
import { keysOf, validateBackups } from "../../plugin/backup/backup-timer.js";
import { backupStatus, verifyBackups } from "../../plugin/backup/report.js";
import { checkTimers, sendBackup, startTimers, syncTimers, timerDrift } from "../../plugin/backup/schedule.js";
import { openStorage } from "../../plugin/backup/storage.js";
import type { ClusterNode } from "../../plugin/cluster/cluster.js";
import { KEY_FILE, keyringOf, newKey, renderKeyring } from "../../plugin/hardening/keyring.js";
import { removeTimers } from "../../plugin/kubeadm/timers.js";
import { ScriptedCluster } from "../leave/scripted-cluster.js";
import { FakeS3 } from "./fake-s3.js";
import { ENCRYPTION_FILE, Master } from "./master.js";

const PASSPHRASE = "crème brûlée à deux";
const FOLDER = "site/c-ours/";
const DAY = 86_400_000;

describe("scheduled backups", function () {
  this.timeout(300_000);
  let s3: FakeS3, masters: Master[], master: Master, scripted: ScriptedCluster, node: ClusterNode;

  function nodeOf(index: number, workflow = "update"): ClusterNode {
    const { cluster, hostId } = scripted.node(`m${index + 1}`, workflow);
    cluster.host = (address) => masters.find((each) => each.address === address)!.host;
    Object.assign(cluster.ctx, { signal: new AbortController().signal });
    return cluster.node(hostId)!;
  }
  function configure(storage: object | null = {}, count = 1): void {
    const given = storage && { endpoint: s3.endpoint, bucket: "store", prefix: "site", ...storage };
    scripted = new ScriptedCluster({ master: count, worker: 0 }, given ? { backups: { keep: 2, s3: given } } : {});
    scripted.deployment.record.version = "1.33.0";
    scripted.secrets.set("s3_access_key", `${s3.signer.accessKey}\r\n`).set("s3_secret_key", s3.signer.secretKey);
    scripted.secrets.set("backup_passphrase", `${PASSPHRASE}\n`);
    node = nodeOf(0);
  }
  async function plant(...daysAgo: number[]): Promise<string[]> {
    const { seal_id } = await keysOf(node.cluster);
    const keys = daysAgo.map((days) => `${FOLDER}${compactTime(new Date(Date.now() - days * DAY))}-${seal_id}.kwb`);
    for (const key of keys) s3.objects.set(key, Buffer.from("old"));
    return keys;
  }
  async function send(): Promise<string> {
    const name = await sendBackup(node, "now");
    writeFileSync(join(master.root, "sent.kwb"), s3.objects.get(FOLDER + name)!);
    return join(master.root, "sent.kwb");
  }
  const status = () => backupStatus(node.cluster, [node]);

  beforeEach(async () => {
    s3 = new FakeS3();
    await s3.start();
    masters = [1, 2, 3].map((index) => new Master(`192.0.2.${index}`));
    master = masters[0];
    for (const each of masters) each.lock = master.lock;
    configure();
  });
  afterEach(() => {
    s3.stop();
    for (const each of masters) each.remove();
  });

  for (const shell of ["sh", "bash"]) {
    it(`sends, under ${shell}, an archive with the snapshot, the keys and the running release`, async () => {
      master.shell = shell;
      await syncTimers(node, "fail");
      const file = await send();
      const { files, record, deployment } = await verifyArchive(file, PASSPHRASE);
      assert.ok((await buffer(snapshotIn(file, PASSPHRASE))).equals(master.snapshot));
      assert.equal(atob(files[master.root + ENCRYPTION_FILE]), "the first key");
      assert.deepEqual([deployment, record.id, record.version], ["prod", "c-ours", "1.34.9"]);
      assert.equal(s3.keys().length, 1);
    });
  }

  it("sends an archive that the program in the documentation opens", async () => {
    await syncTimers(node, "fail");
    master.write("/open.mjs", /### Format 2.*?```js\n(.*?)```/s.exec(readFileSync("docs/backup.md", "utf8"))![1]);
    master.write("/passphrase", PASSPHRASE);
    execFileSync(process.execPath, ["open.mjs", await send(), "passphrase"], { cwd: master.root });
    assert.ok(readFileSync(join(master.root, "snapshot.db")).equals(master.snapshot));
  });

  it("gives a master no passphrase, shows no key in a command line, and leaves no file", async () => {
    await syncTimers(node, "fail");
    await send();
    const config = "/etc/kubewright/backup.conf";
    assert.equal(statSync(master.root + config).mode & 0o777, 0o600);
    assert.ok(
      ![PASSPHRASE, Buffer.from(PASSPHRASE).toString("hex")].some((each) => master.read(config).includes(each)),
    );
    assert.doesNotMatch(master.read("/commands.log"), /[0-9a-f]{32}|AKID|secret\+key/);
    assert.deepEqual(readdirSync(`${master.root}/var/lib/kubewright/backup`), ["last"]);
    assert.deepEqual(readdirSync(`${master.root}/run`), []);
  });

  it("makes an archive that is refused for another passphrase, a change anywhere, or a cut", async () => {
    await syncTimers(node, "fail");
    const file = await send();
    await assert.rejects(verifyArchive(file, "another one"), { code: "wrong-passphrase" });
    const sound = readFileSync(file);
    const flipped = [60, 100, 150, sound.length - 1].map((at) => Buffer.from(sound).fill(sound[at] ^ 1, at, at + 1));
    for (const bytes of [...flipped, sound.subarray(0, 59), sound.subarray(0, -1)]) {
      writeFileSync(file, bytes);
      await assert.rejects(verifyArchive(file, PASSPHRASE), { code: "backup-damaged" });
    }
  });

  it("takes the snapshot again if a key is rotated meanwhile, and sends none that fails etcd's checksum", async () => {
    await syncTimers(node, "fail");
    master.write("/during-snapshot", `printf 'the second key' >'${master.root}${ENCRYPTION_FILE}'`);
    const { files } = await verifyArchive(await send(), PASSPHRASE);
    assert.equal(atob(files[master.root + ENCRYPTION_FILE]), "the second key");
    assert.equal(master.read("/etcdctl.log").match(/snapshot save/g)?.length, 2);
    master.write("/etcd.db", master.snapshot.subarray(1));
    await assert.rejects(send(), /etcd's own checksum/);
    assert.equal(s3.keys().length, 1);
  });

  it("sends nothing and prunes nothing without the key to the Secrets", async () => {
    await syncTimers(node, "fail");
    const old = (await plant(2, 3, 4)).sort();
    master.write(
      "/etc/kubernetes/manifests/kube-apiserver.yaml",
      `    - --encryption-provider-config=${master.root}${KEY_FILE}\n`,
    );
    await assert.rejects(sendBackup(node, "scheduled"), /key to the Secrets.* is missing[^]*Copy that file/);
    master.write(KEY_FILE, "");
    await assert.rejects(sendBackup(node, "scheduled"), /key to the Secrets/);
    assert.deepEqual(s3.keys(), old);
    master.write(KEY_FILE, renderKeyring(keyringOf(newKey())));
    assert.ok((await verifyArchive(await send(), PASSPHRASE)).files[master.root + KEY_FILE]);
  });

  it("seals under the passphrase as it is typed, although an editor has marked its file", async () => {
    scripted.secrets.set("backup_passphrase", `\uFEFF${PASSPHRASE}\r\n`);
    await syncTimers(node, "fail");
    await verifyArchive(await send(), PASSPHRASE);
  });

  it("refuses a passphrase with a space that nobody would see", async () => {
    await validateBackups(node.cluster);
    scripted.secrets.set("backup_passphrase", `${PASSPHRASE} \n`);
    await assert.rejects(validateBackups(node.cluster), /begins or ends with a space/);
  });

  it("refuses a master whose systemd could never tell that a backup is overdue", async () => {
    master.write("/bin/systemd-analyze", `#!/bin/sh\necho "unrecognized option '$2'" >&2; exit 1`);
    await assert.rejects(checkTimers(node.cluster, "list"), /backups: needs systemd 244 or later/);
  });

  it("sends one archive for three masters, although one of them is cut off", async () => {
    configure({}, 3);
    const nodes = [0, 1, 2].map((index) => nodeOf(index));
    for (const each of nodes) await syncTimers(each, "warn");
    master.write("/no-quorum", "");
    const runs = await Promise.allSettled(nodes.map((each) => sendBackup(each, "scheduled")));
    assert.deepEqual(
      runs.map((run) => run.status),
      ["rejected", "fulfilled", "fulfilled"],
    );
    assert.equal(s3.requests.filter((request) => request.startsWith("PUT")).length, 1);
  });

  it("takes nothing from a master that comes back with the data from before a restore", async () => {
    configure({}, 2);
    const [restored, old] = [node, nodeOf(1)];
    for (const each of [restored, old]) await syncTimers(each, "warn");
    master.write("/restored", "20300101T000000Z\n");
    await sendBackup(restored, "missing");
    const before = s3.keys();
    await assert.rejects(sendBackup(old, "now"), /data from before a restore/);
    masters[1].write("/restored", "20290101T000000Z\n");
    await assert.rejects(sendBackup(old, "now"), /data from before a restore/);
    assert.deepEqual(s3.keys(), before);
    assert.ok(await sendBackup(restored, "now"));
  });

  it("prunes only its own archives, over several pages, and not when it merely catches up", async () => {
    await syncTimers(node, "fail");
    const old = await plant(2, 3, 4, 5, 6, 7);
    const name = old[5].slice(FOLDER.length);
    const others = [`site/c-other/${name}`, `site/c-ours-2/${name}`, `${FOLDER}kept/${name}`, `${old[5]}.copy`, name];
    for (const key of others) s3.objects.set(key, Buffer.from("not ours"));
    const sent = await sendBackup(node, "missing");
    assert.equal(s3.keys().length, old.length + others.length + 1);
    s3.objects.delete(FOLDER + sent);
    const next = await sendBackup(node, "scheduled");
    assert.deepEqual(s3.keys(), [FOLDER + next, old[0], ...others].sort());
  });

  it("prunes nothing after an upload that is refused or lost, and status tells why", async () => {
    await syncTimers(node, "fail");
    const old = await plant(2, 3, 4);
    s3.refuse = (method) => (method === "PUT" ? 403 : undefined);
    await assert.rejects(sendBackup(node, "scheduled"), {
      code: "backup-failed",
      message: /written: HTTP 403 AccessDenied/,
    });
    assert.match((await status())!.failures.join(), /^192\.0\.2\.1: s3:\/\/store\/site\/ .* AccessDenied/);
    Object.assign(s3, { refuse: () => undefined, losesUploads: true });
    await assert.rejects(sendBackup(node, "scheduled"), /does not list it whole/);
    assert.deepEqual(s3.keys(), old.sort());
  });

  it("tries again after a passing fault, and counts a backup as good although it may not prune", async () => {
    await syncTimers(node, "fail");
    await plant(2, 3, 4);
    let puts = 0;
    s3.refuse = (method) => (method === "DELETE" ? 403 : method === "PUT" && puts++ === 0 ? 503 : undefined);
    const name = await sendBackup(node, "scheduled");
    const found = (await status())!;
    assert.deepEqual([found.name, found.overdue], [name, false]);
    assert.match(found.failures.join(), /Old archives stay.*AccessDenied/);
  });

  it("is overdue for status and for verify once a period has passed without an archive", async () => {
    await syncTimers(node, "fail");
    assert.match((await verifyBackups(node.cluster)).detail, /has no archive of this cluster/);
    const [old] = await plant(2);
    master.write("/var/lib/kubewright/backup/last", `${Math.round((Date.now() - 2 * DAY) / 1000)} ${old}\n`);
    assert.equal((await status())?.overdue, true);
    assert.match((await verifyBackups(node.cluster)).detail, /overdue/);
    await sendBackup(node, "scheduled");
    assert.equal((await status())?.overdue, false);
    assert.equal((await verifyBackups(node.cluster)).result, "passed");
  });

  it("does not take an archive from the future for this period's, nor count it", async () => {
    await syncTimers(node, "fail");
    const [future, recent] = await plant(-30, 2, 3);
    const sent = await sendBackup(node, "scheduled");
    assert.deepEqual(s3.keys(), [recent, FOLDER + sent, future]);
  });

  it("sends a new archive as soon as the passphrase has changed", async () => {
    await plant(0);
    await syncTimers(node, "fail");
    assert.equal(await sendBackup(node, "missing"), undefined);
    scripted.secrets.set("backup_passphrase", "the next passphrase");
    await syncTimers(node, "fail");
    assert.ok(await sendBackup(node, "missing"));
  });

  it("names a wrong key, a missing bucket and a missing permission, and keeps the settings that work", async () => {
    await syncTimers(node, "fail");
    const working = master.read("/etc/kubewright/backup.conf");
    scripted.secrets.set("s3_secret_key", "wrong");
    await assert.rejects(timerDrift(node), /SignatureDoesNotMatch[^]*secret_key_secret/);
    configure({ bucket: "absent" });
    await assert.rejects(syncTimers(node, "fail"), /NoSuchBucket[^]*Create the bucket/);
    assert.equal(master.read("/etc/kubewright/backup.conf"), working);
    configure();
    s3.refuse = (method) => (method === "GET" ? undefined : 403);
    await checkTimers(node.cluster, "list");
    await assert.rejects(checkTimers(node.cluster, "write"), /cannot be written[^]*Allow this key/);
  });

  it("signs with a key that is longer than a block of the hash", async () => {
    s3.signer.secretKey = "k".repeat(61);
    configure();
    await checkTimers(node.cluster, "write");
    assert.deepEqual([s3.requests.length, s3.keys()], [4, []]);
  });

  it("lets a heal finish while the storage refuses, or a secret is missing", async () => {
    s3.refuse = () => 403;
    await startTimers(nodeOf(0, "heal"));
    assert.match(scripted.warnings.join(), /Backups do not work.*AccessDenied/);
    scripted.secrets.delete("s3_secret_key");
    await startTimers(nodeOf(0, "heal"));
    assert.match(scripted.warnings.join(), /no secret "s3_secret_key"/);
    assert.ok(existsSync(`${master.root}/etc/systemd/system/kubewright-backup.timer`));
  });

  it("leaves no credential on a master, and every archive in the bucket, when turned off or reset", async () => {
    const turnOff = async (): Promise<void> => {
      configure(null);
      assert.deepEqual(await timerDrift(node), ["remove the backup timer"]);
      await syncTimers(node, "fail");
    };
    for (const end of [turnOff, () => master.run(removeTimers.text)]) {
      configure();
      await syncTimers(node, "fail");
      await sendBackup(node, "missing");
      await end();
      for (const folder of ["etc/kubewright", "etc/systemd/system", "usr/local/sbin"])
        assert.deepEqual(readdirSync(join(master.root, folder)), []);
      assert.equal(s3.keys().length, 1);
    }
  });

  it("lists and downloads archives, by way of a master if this machine is refused", async () => {
    const keys = await plant(1, 2, 3, 4, 5);
    s3.objects.set("site/notes.txt", Buffer.from(""));
    for (const refusals of [0, 1]) {
      let left = refusals;
      s3.refuse = () => (left-- > 0 ? 403 : undefined);
      const { archives, download } = await openStorage(node.cluster);
      assert.deepEqual(
        archives.map(({ name }) => `site/${name}`),
        keys,
      );
      await download(archives[0].name, join(master.root, `got-${refusals}`));
      assert.equal(master.read(`/got-${refusals}`), "old");
      assert.equal(master.steps.length > 0, refusals > 0);
    }
    assert.deepEqual(readdirSync(`${master.root}/var/tmp`), []);
    s3.refuse = () => 403;
    await assert.rejects(openStorage(node.cluster), /From this machine: HTTP 403[^]*From 192\.0\.2\.1: HTTP 403/);
  });
});
