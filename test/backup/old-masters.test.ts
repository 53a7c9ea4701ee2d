import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Readable } from "node:stream";
import { writeArchive } from "../../plugin/backup/archive.js";
import { fetchControlPlaneImages } from "../../plugin/restore/images.js";
import { restoreLosses } from "../../plugin/restore/losses.js";
import { fenceReturnedMasters } from "../../plugin/restore/old-masters.js";
import { type ClusterRecord, emptyRecord, frozenOf } from "../../plugin/cluster/record.js";
import { parseMachines } from "../../plugin/settings/machine.js";
import { ScriptedCluster } from "../leave/scripted-cluster.js";
import { memberNamed } from "../plugin/deployment.js";
import { settingsWith } from "../plugin/settings.js";

const PASSPHRASE = "a long passphrase";
const virtual_ip = "192.0.2.100";
const sha256 = (bytes: Buffer): Buffer => createHash("sha256").update(bytes).digest();

function masterOf(cluster: string, ...more: string[]): { stdout: string } {
  const marker = { format: 1, cluster, deployment: "prod", role: "master", pool: "masters", network: "weave" };
  return { stdout: [`marker ${JSON.stringify(marker)}`, "member", ...more].join("\n") };
}

describe("a restore into a new deployment, whose inputs do not list the backup's masters", function () {
  this.timeout(120_000);
  let folder: string;
  before(async () => {
    folder = mkdtempSync(join(tmpdir(), "kubewright-old-masters-"));
    const snapshot = Buffer.concat([Buffer.from("data"), sha256(Buffer.from("data"))]);
    const record: ClusterRecord = {
      ...emptyRecord(),
      id: "c-ours",
      version: "1.34.3",
      frozen: frozenOf(settingsWith({ virtual_ip })),
      machines: Object.fromEntries([11, 12, 13].map((n) => [`host_${n}`, memberNamed(`old${n}`, "master", n)])),
    };
    const described = { bytes: snapshot.length, sha256: sha256(snapshot).toString("hex") };
    const manifest = { takenAt: 1_800_000_000, deployment: "prod", snapshot: described, files: {}, record };
    await writeArchive(join(folder, "prod.kwb"), PASSPHRASE, manifest, Readable.from([snapshot]));
  });
  after(() => rmSync(folder, { recursive: true }));

  async function ask(inputs: object): Promise<{ losses: string[]; asked: string[] }> {
    const scripted = new ScriptedCluster({ master: 1, worker: 0 }, inputs);
    scripted.secrets.set("passphrase", PASSPHRASE);
    scripted.answer(/look at the machine/, { stdout: "outside\n" });
    scripted.answer(/^192\.0\.2\.11 /, masterOf("c-ours"));
    scripted.answer(/^192\.0\.2\.12 /, masterOf("c-theirs"));
    scripted.silent.add("192.0.2.13");
    const parameters = { file: join(folder, "prod.kwb"), passphrase_secret: "passphrase" };
    const { cluster, pool } = scripted.node("m1", "inspect", parameters);
    cluster.record = emptyRecord();
    pool.machines = parseMachines(["192.0.2.1"], cluster.requested.ssh, "master_hosts");
    return { losses: await restoreLosses(cluster), asked: scripted.steps(/./) };
  }

  it("names the one that it will fence and the one that it cannot reach, but not another cluster's", async () => {
    const { losses } = await ask({ virtual_ip });
    assert.equal(losses.length, 3);
    assert.match(
      losses.join("\n"),
      /since 2027-01-15.*\n.*192\.0\.2\.11 is fenced.*\n.*192\.0\.2\.13 cannot be reached/,
    );
  });

  it("leaves them all alone if it makes a second cluster at another address", async () => {
    const { losses, asked } = await ask({ virtual_ip: "192.0.2.200" });
    assert.equal(losses.length, 1);
    assert.deepEqual(asked, ["192.0.2.1 look at the machine"]);
  });
});

describe("replaced masters that come back", () => {
  it("are fenced, unless they are fenced already or belong to another cluster by now", async () => {
    const scripted = new ScriptedCluster({ master: 1, worker: 0 });
    const { record } = scripted.deployment;
    record.replaced = [
      ...[11, 12, 13, 14].map((n) => memberNamed(`old${n}`, "master", n)),
      memberNamed("w", "worker", 15),
    ];
    record.lock = { revisions: ["first"], execution: "first", renewedAt: Date.now() + 3_600_000 };
    scripted.answer(/^192\.0\.2\.11 look/, masterOf("c-ours"));
    scripted.answer(/^192\.0\.2\.12 look/, masterOf("c-ours", "fenced yes"));
    scripted.answer(/^192\.0\.2\.13 look/, masterOf("c-theirs"));
    scripted.silent.add("192.0.2.14");
    assert.deepEqual(await fenceReturnedMasters(scripted.node("m1", "heal").cluster), ["192.0.2.14"]);
    assert.deepEqual(scripted.steps(/fence/), ["192.0.2.11 fence the old master"]);
  });
});

describe("a master that was gone at a restore, and had no spare", () => {
  async function fenced(joinedAt: string): Promise<string | undefined> {
    const scripted = new ScriptedCluster({ master: 2, worker: 0 });
    const { record } = scripted.deployment;
    record.machines.host_m2!.joined = false;
    Object.assign(record, { restore: { id: "20300101T000000Z-abcdef", vacant: ["host_m2"], pending: [] } });
    record.lock = { revisions: ["first"], execution: "first", renewedAt: Date.now() + 3_600_000 };
    scripted.answer(/look at the machine/, masterOf("c-ours", `joined ${Date.parse(joinedAt) / 1000}`));
    await fenceReturnedMasters(scripted.node("m1", "heal").cluster);
    return scripted.calls.find(({ step }) => step === "192.0.2.2 fence the old master")?.script;
  }

  it("is fenced when it comes back, keeps a copy of its data, and no longer passes for a member", async () => {
    assert.match((await fenced("2029-12-01")) ?? "", /replaced\/20300101T000000Z-abcdef[^]*rm -f \S+\/joined'$/);
  });

  it("is left running once it has joined the restored cluster", async () => {
    assert.equal(await fenced("2030-01-02"), undefined);
  });
});

describe("the images of a master that a restore is about to reset", () => {
  function fetchWith(...present: string[]): Promise<void> {
    const scripted = new ScriptedCluster({ master: 1, worker: 0 }, { kubernetes_version: "1.33.4" });
    const listed = ["kube-apiserver:v1.34.3", "etcd:3.6.4-0", "coredns/coredns:v1.12.1"];
    const stdout = [
      ...listed.map((image) => `kubeadm_image registry.k8s.io/${image}`),
      ...present.map((image) => `image registry.k8s.io/${image}`),
    ].join("\n");
    scripted.answer(/claim the machine/, { stdout });
    return fetchControlPlaneImages(scripted.node("m1", "restore"));
  }

  it("must be those of the backup's release", async () => {
    await fetchWith("kube-apiserver:v1.33.4", "etcd:3.6.4-0");
    await assert.rejects(fetchWith("kube-apiserver:v1.34.3", "etcd:3.6.4-0"), {
      code: "images-missing",
      message: /pulled: registry\.k8s\.io\/kube-apiserver:v1\.33\.4\./,
    });
  });
});
