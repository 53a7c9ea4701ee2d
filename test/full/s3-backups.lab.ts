import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import type { BackupList, StatusReport } from "../../plugin/report.js";
import { filesHolding } from "../backup/disk-search.js";
import * as h from "../lab/harness/index.js";
import { S3Server } from "./s3-server.js";

const MASTER = 165;

/** Each test goes on with the cluster that the one before has left. */
describe("backups on a running cluster", () => {
  h.useHosts([MASTER]);
  const s3 = new S3Server(9165);
  const site = new h.Site({ masters: [MASTER] }, { snapshots: { schedule: "yearly" } });
  const inputs = ["-i", site.inputsFile];
  const store = (changes: object = {}): void =>
    site.setInputs({ backups: { keep: 2, s3: { ...s3.input, ...changes } } });
  const write = (name: string): Promise<string> =>
    h.kubectl(MASTER, "create", "secret", "generic", name, "--from-literal=a=b");

  before(async () => {
    await s3.start();
    for (const [name, value] of Object.entries(s3.secrets)) process.env[`KUBEWRIGHT_SECRET_${name}`] = value;
  });
  after(() => Promise.all([site.dispose(), s3.stop()]));

  it("refuses an install with a bucket that does not exist, before it changes the machine", async () => {
    store({ bucket: "absent" });
    assert.match((await site.fail(...site.installWords())).output, /NoSuchBucket[^]*Create the bucket/);
    await h.on(MASTER, "test ! -e /etc/kubewright");
    site.setInputs({ backups: undefined });
    await site.install();
  });

  it("refuses an update with a wrong key or an unknown CA", async () => {
    store({ secret_key_secret: "backup_passphrase" });
    assert.match((await site.fail("apply", ...inputs)).output, /SignatureDoesNotMatch[^]*secret_key_secret/);
    store({ ca_file: undefined });
    assert.match((await site.fail("plan", ...inputs)).output, /certificate[^]*backups\.s3\.ca_file/);
    await h.on(MASTER, "test ! -e /etc/kubewright/backup.conf");
  });

  it("turns backups on, restarts nothing, and sends the first archive at once", async () => {
    store();
    const before = await h.processIdentities([MASTER], ["kubelet", "etcd", "kube-apiserver"]);
    assert.match((await site.run("apply", ...inputs)).output, /set the backup timer/);
    assert.equal((await s3.keys()).length, 1);
    assert.deepEqual(await h.processIdentities([MASTER], ["kubelet", "etcd", "kube-apiserver"]), before);
    assert.deepEqual(await filesHolding(MASTER, [s3.secrets.backup_passphrase]), []);
    assert.equal(await h.on(MASTER, "ls -A /var/lib/kubewright/backup"), "last");
  });

  it("fails status and verify while the backup is overdue, until one is sent", async () => {
    const [key] = await s3.keys();
    await s3.request("PUT", key.replace(/\d{8}T/, "20200101T"), "", await s3.request("GET", key));
    await s3.request("DELETE", key);
    await h.on(MASTER, "sed -i 's/^[0-9]*/1577836800/' /var/lib/kubewright/backup/last");
    const [status, verify] = [await site.attempt("status"), await site.attempt("verify")];
    assert.deepEqual([status.status, verify.status], [2, 2]);
    assert.match(status.output, /backup is overdue[^]*Try `kubewright backup/);
    assert.match(verify.output, /backup is overdue/);
    await h.on(MASTER, "systemctl start kubewright-backup.service");
    const { file } = await site.json<{ file: string }>("backup");
    assert.deepEqual((await s3.keys()).map((each) => `s3://store/${each}`).slice(1), [file]);
    assert.equal((await site.json<StatusReport>("status")).backup?.overdue, false);
  });

  it("takes a downloaded archive as a file, and still writes one to a file", async () => {
    const file = join(site.folder, "downloaded.kwb");
    writeFileSync(file, await s3.request("GET", (await s3.keys())[1]));
    assert.match((await site.run("restore", "--plan", "--file", file)).output, /is sound/);
    assert.match((await site.run("backup", "--file", `${file}.new`)).output, /Wrote and verified/);
  });

  it("sees a stopped timer as drift", async () => {
    await h.on(MASTER, "systemctl stop kubewright-backup.timer");
    assert.match((await site.fail("plan", ...inputs)).output, /set the backup timer/);
  });

  it("turns backups off, and keeps the archives", async () => {
    site.setInputs({ backups: undefined });
    assert.match((await site.run("apply", ...inputs)).output, /remove the backup timer/);
    await h.on(MASTER, "test ! -e /etc/kubewright/backup.conf && ! systemctl cat kubewright-backup.timer");
    assert.equal((await s3.keys()).length, 2);
  });

  it("restores a snapshot of the timer", async () => {
    await write("early");
    await h.on(MASTER, "systemctl start kubewright-snapshot.service");
    await write("too-late");
    assert.match((await site.json<BackupList>("backups", "list")).backups[0].name, /^timer-.*\.db$/);
    await site.run("restore", "--from-snapshot", "--yes");
    assert.equal(await h.kubectl(MASTER, "get", "secrets", "-o", "name"), "secret/early");
  });
});
