import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { StatusReport } from "../../plugin/report.js";
import { filesHolding, keysOf } from "../backup/disk-search.js";
import {
  addHosts,
  addressOf,
  BUSYBOX_IMAGE,
  checkTraffic,
  etcdMembers,
  eventually,
  kubectl,
  kubectlApply,
  kubectlJson,
  lab,
  nameOf,
  on,
  processIdentities,
  readyNodes,
  removeHosts,
  Site,
  spawnCli,
  useHosts,
} from "../lab/harness/index.js";

const [FIRST, SECOND, SURVIVOR, WORKER, SPARE, OTHER_SPARE] = [40, 41, 42, 43, 44, 45] as const;
const PASSPHRASE = "a long and private passphrase";
const SECRET_VALUE = randomUUID();
const SNAPSHOTS = "/var/lib/kubewright/snapshots";
const REPLACED = "/var/lib/kubewright/replaced";

/** Each test goes on with the cluster that the one before has left. */
describe("backup and restore", function () {
  this.bail(true);
  useHosts([FIRST, SECOND, SURVIVOR, WORKER]);
  const virtual_ip = "10.77.0.242";
  const snapshots = { schedule: "*:*:0/20", keep: 2 };
  const site = new Site({ masters: [FIRST, SECOND, SURVIVOR], workers: [WORKER] }, { virtual_ip, snapshots });
  // Another operator, who has only the archive, its passphrase and inputs. Without the virtual IP, the endpoint moves.
  const fresh = new Site({ masters: [SURVIVOR], spareMasters: [SPARE], workers: [WORKER] });
  const third = new Site({ masters: [SPARE, OTHER_SPARE], workers: [WORKER] }, { virtual_ip });
  const archive = join(site.folder, "lab.kwb");
  const passphrase = site.write("passphrase", `${PASSPHRASE}\n`);
  const from = (file = archive, secret = passphrase): string[] => ["--file", file, "--passphrase-file", secret];
  const restoreAt = ({ inputsFile }: Site): string[] => [
    "restore",
    "blueprints/cluster.yaml",
    "-d",
    "lab",
    "-i",
    inputsFile,
    "--yes",
  ];
  after(() => Promise.all([site.dispose(), fresh.dispose(), third.dispose(), removeHosts([SPARE, OTHER_SPARE])]));

  const write = (master: number, name: string): Promise<string> =>
    eventually(() => kubectlApply(master, { apiVersion: "v1", kind: "ConfigMap", metadata: { name } }));
  async function written(master: number): Promise<string[]> {
    const { items } = await eventually(() =>
      kubectlJson<{ items: { metadata: { name: string } }[] }>(master, "get", "configmaps"),
    );
    return items.map(({ metadata }) => metadata.name).filter((name) => name !== "kube-root-ca.crt");
  }
  const workload = (): Promise<string> => on(WORKER, "pgrep -fx 'sleep 86400'");
  async function expectNodes(master: number, hosts: number[]): Promise<void> {
    const names = hosts.map(nameOf).sort();
    await eventually(async () => assert.deepEqual(await readyNodes(master), names));
    assert.equal(
      await eventually(() => kubectl(master, "get", "nodes", "-o", "name")),
      names.map((name) => `node/${name}`).join("\n"),
    );
  }
  const metadata = { name: "sleeper" };
  async function runSleeper(master: number): Promise<string> {
    const container = {
      name: "main",
      image: BUSYBOX_IMAGE,
      command: ["sh", "-c", 'echo "$VALUE"; exec sleep 86400'],
      envFrom: [{ secretRef: metadata }],
    };
    await eventually(() =>
      kubectlApply(master, { apiVersion: "v1", kind: "Pod", metadata, spec: { containers: [container] } }),
    );
    return eventually(workload);
  }
  let running: string;

  before("install three masters and a worker", async () => {
    await site.install();
    await write(SURVIVOR, "early");
    await kubectl(SURVIVOR, "label", "node", nameOf(WORKER), "rack=by-hand");
    await kubectlApply(SURVIVOR, { apiVersion: "v1", kind: "Secret", metadata, stringData: { VALUE: SECRET_VALUE } });
    running = await runSleeper(SURVIVOR);
  });

  it("takes snapshots on a timer, prunes them, and shows the newest one's age", async () => {
    const seen = new Set<string>();
    await eventually(async () => {
      const names = (await on(SURVIVOR, `ls ${SNAPSHOTS}`)).split("\n").filter(Boolean);
      for (const name of names) seen.add(name);
      return seen.size > 2 && names.length === 2;
    });
    await eventually(() => on(SURVIVOR, `etcdutl snapshot status "$(ls -t ${SNAPSHOTS}/*.db | head -n 1)"`));
    const report = await eventually(() => site.json<StatusReport>("status"));
    assert.ok(report.newestSnapshotAgeSeconds! < 300);
  });

  it("refuses to rebuild from a survivor while etcd has quorum", async () => {
    assert.match((await site.fail("restore", "--from-survivor", "--yes")).output, /quorum-intact/);
  });

  it("comes back from the survivor's data after two of three masters are destroyed", async () => {
    await lab("remove", FIRST, SECOND);
    const { output } = await site.run("restore", "--from-survivor", "--yes");
    assert.match(output, /gone, and masters has no spare/);
    assert.match(output, /Verified that pods work on 2 nodes/);
    assert.deepEqual(await eventually(() => etcdMembers(SURVIVOR)), [nameOf(SURVIVOR)]);
    await write(SURVIVOR, "recovered");
    assert.deepEqual(await written(SURVIVOR), ["early", "recovered"]);
    await expectNodes(SURVIVOR, [SURVIVOR, WORKER]);
    assert.equal(await workload(), running);
    await on(SURVIVOR, `test -s ${REPLACED}/*/etcd/member/snap/db`);
  });

  it("writes an archive, never over another, and leaves no snapshot of its own", async () => {
    await site.run("backup", ...from());
    assert.doesNotMatch(await on(SURVIVOR, `ls ${SNAPSHOTS}; systemctl list-units 'kubewright-*'`), /backup/);
    assert.match((await site.fail("backup", ...from())).output, /backup-unwritable/);
    await write(SURVIVOR, "too-late");
  });

  it("changes nothing for a damaged archive, a wrong passphrase or a plan", async () => {
    const bytes = readFileSync(archive);
    const damaged = join(site.folder, "damaged.kwb");
    writeFileSync(damaged, bytes.fill(bytes.at(-100)! ^ 1, bytes.length - 100, bytes.length - 99));
    // The scheduler and the controller manager restart by themselves when a busy machine costs them their lease.
    const look = (): Promise<unknown> =>
      Promise.all([
        processIdentities([SURVIVOR, WORKER], ["kubelet", "etcd"]),
        on(SURVIVOR, `ls ${REPLACED} ${REPLACED}/..`),
      ]);
    const before = await look();
    assert.match((await site.fail("restore", "--yes", ...from(damaged))).output, /backup-damaged/);
    const wrong = site.write("wrong", "not that passphrase");
    assert.match((await fresh.fail(...restoreAt(fresh), ...from(archive, wrong))).output, /wrong-passphrase/);
    assert.deepEqual(await fresh.json("deployments", "list"), []);
    const { output } = await site.run("restore", "--plan", ...from());
    assert.match(output, /10\.77\.0\.52: keep its data in .*, reset it, and restore the backup there/);
    assert.deepEqual(await look(), before);
    assert.deepEqual(await written(SURVIVOR), ["early", "recovered", "too-late"]);
  });

  it("restores on a spare, from an empty home, after asking about the only master, which is off", async () => {
    await lab("stop", SURVIVOR);
    await addHosts([SPARE]);
    const unasked = await fresh.fail(...restoreAt(fresh).slice(0, -1), ...from());
    assert.match(unasked.output, /not-confirmed[^]*old master 10\.77\.0\.52 cannot be reached/);
    await fresh.run(...restoreAt(fresh), ...from());
    assert.deepEqual(await written(SPARE), ["early", "recovered"]);
    await expectNodes(SPARE, [WORKER, SPARE]);
    assert.equal(await workload(), running);
    await checkTraffic(SPARE, { from: SPARE, to: WORKER });
    // Outside the site's transcript, since this command is meant to print a key.
    const kubeconfig = await spawnCli(["kubeconfig"], { env: { KUBEWRIGHT_HOME: fresh.home } }).done;
    assert.ok(kubeconfig.stdout.includes(`https://${addressOf(SPARE)}:6443`));
    await eventually(async () => (await fresh.json<StatusReport>("status")).healthy);
  });

  it("resets no master while another operator holds the lock, not even from an empty home", async () => {
    await addHosts([OTHER_SPARE]);
    const holdLock = (spec: object): Promise<string> =>
      kubectl(SPARE, "-n", "kube-system", "patch", "lease/kubewright", "--type=merge", "-p", JSON.stringify({ spec }));
    const before = await processIdentities([SPARE], ["kubelet", "etcd"]);
    await holdLock({ holderIdentity: "upgrade by ada", leaseDurationSeconds: 86_400 });
    assert.match((await third.fail(...restoreAt(third), ...from())).output, /cluster-locked[^]*upgrade by ada/);
    await holdLock({ holderIdentity: null });
    assert.deepEqual(await processIdentities([SPARE], ["kubelet", "etcd"]), before);
  });

  it("restores over a running master and adds another, keeps the replaced data, and resumes after a kill", async () => {
    await write(SPARE, "only-in-the-replaced-data");
    // As if it had joined after the backup, so that it is reset.
    await on(WORKER, "touch /var/lib/kubewright/joined");
    await lab("start", SURVIVOR);
    await eventually(() => on(SURVIVOR, `pgrep -x etcd; ip address | grep -F ${virtual_ip}`));
    const first = third.spawn([...restoreAt(third), ...from()]);
    await first.waitFor(/Restoring the snapshot/);
    first.child.kill("SIGKILL");
    await first.done;
    await third.run("executions", "resume", "--yes");
    assert.match(first.output(), /10\.77\.0\.53 is reset without a drain/);
    assert.equal(await kubectl(SPARE, "get", "nodes", "-l", "rack=by-hand", "-o", "name"), `node/${nameOf(WORKER)}`);
    await third.install();
    assert.deepEqual(await written(OTHER_SPARE), ["early", "recovered"]);
    assert.deepEqual(await eventually(() => etcdMembers(SPARE)), [SPARE, OTHER_SPARE].map(nameOf));
    await expectNodes(SPARE, [WORKER, SPARE, OTHER_SPARE]);
    await on(SPARE, `grep -qa only-in-the-replaced-data ${REPLACED}/*/etcd/member/snap/db`);
  });

  it("has fenced the old master that had come back, although the inputs do not list it", async () => {
    const signs = `pgrep -lx 'etcd|kube-apiserver|kubelet|keepalived' || true
      ip address | grep -F ${virtual_ip} || true
      systemctl is-enabled kubelet keepalived || true`;
    assert.equal(await on(SURVIVOR, signs), "disabled\ndisabled");
    await on(SURVIVOR, "grep -qa too-late /var/lib/etcd/member/snap/db");
  });

  it("leaves no Secret or key on the machines after an uninstall, and names the one that keeps them", async () => {
    await runSleeper(SPARE);
    const hosts = [SPARE, WORKER];
    const secrets = [SECRET_VALUE, ...(await Promise.all(hosts.map(keysOf))).flat()];
    const found = async (): Promise<string[]> =>
      (await Promise.all(hosts.map((host) => filesHolding(host, secrets)))).flat();
    const before = (await found()).join("\n");
    for (const where of [REPLACED, "/var/log/pods", "meta.db"]) assert.ok(before.includes(where), before);
    const { output } = await third.run("uninstall", "--yes");
    assert.match(output, /restores have set aside[^]*10\.77\.0\.52 was replaced/);
    assert.deepEqual(await found(), []);
  });

  it("prints neither the passphrase nor a key", () => {
    const printed = [site, fresh, third].map((each) => each.transcript()).join("");
    for (const secret of [PASSPHRASE, "PRIVATE KEY", btoa("-----BEGIN RSA ")]) assert.ok(!printed.includes(secret));
  });
});
