/**
 * One inputs file goes through a series of commits, and each is applied from an empty home, as on a new CI runner.
 * To go on from a later commit: KEEP_LAB=1 REUSE_HOSTS=1 sh test/lab/run.sh test/full/apply.lab.ts -- -g PATTERN
 */
import assert from "node:assert/strict";
import { rmSync } from "node:fs";
import { after, describe, it } from "mocha";
import * as h from "../lab/harness/index.js";

const [M1, M2, M3, WEB, DB] = [90, 91, 92, 93, 94] as const;

const FIRST_COMMIT = {
  master_count: undefined,
  worker_count: undefined,
  worker_taints: ["busy=very:PreferNoSchedule"],
  worker_pools: {
    db: {
      hosts: [{ address: h.addressOf(DB), labels: { rack: "r2" } }],
      labels: { disk: "ssd" },
      taints: ["db=only:NoSchedule"],
    },
  },
};
const LINE_DELETED = { ...FIRST_COMMIT, worker_taints: undefined };
const POOL_REMOVED = { ...LINE_DELETED, worker_pools: undefined };
const THREE_MASTERS = { ...POOL_REMOVED, master_hosts: [M1, M2, M3].map(h.addressOf) };
const UPGRADED = { ...THREE_MASTERS, kubernetes_version: "1.34.3" };

describe("a file in git that is the cluster", () => {
  h.useHosts([M1, M2, M3, WEB, DB]);
  const site = new h.Site({ masters: [M1], workers: [WEB], version: "1.33.4" });
  after(() => site.dispose());

  const emptyHome = () => rmSync(site.home, { recursive: true, force: true });
  const nodes = (path: string, ...words: string[]) =>
    h.eventually(() => h.kubectl(M1, "get", "nodes", ...words, "-o", `jsonpath={.items[*].${path}}`));
  const pool = (name: string) => ["-l", `kubewright.io/pool=${name}`];
  const names = (...hosts: number[]) => hosts.map(h.nameOf).join(" ");

  async function commit(inputs: Record<string, unknown>): Promise<void> {
    site.setInputs(inputs);
    emptyHome();
    const planned = await site.attempt("plan", "-i", site.inputsFile);
    assert.equal(planned.status, 2, planned.output);
    emptyHome();
    await site.run("apply", "-i", site.inputsFile, "--yes");
    emptyHome();
    await site.run("plan", "-i", site.inputsFile);
    await site.run("verify");
  }

  it("1: installs one master and two pools", async () => {
    await commit(FIRST_COMMIT);
    assert.equal(await nodes("metadata.name"), names(M1, WEB, DB));
    assert.equal(await nodes("metadata.name", "-l", "kubewright.io/pool=db,disk=ssd,rack=r2"), names(DB));
    assert.equal(await nodes("spec.taints[*].key", ...pool("db")), "db");
    assert.equal(await nodes("spec.taints[*].key", ...pool("workers")), "busy");
  });

  it("2: takes a deleted line back to its default", async () => {
    await commit(LINE_DELETED);
    assert.equal(await nodes("spec.taints[*].key", ...pool("workers")), "");
    assert.equal(await nodes("spec.taints[*].key", ...pool("db")), "db");
  });

  it("3: removes a pool, but only with consent", async () => {
    site.setInputs(POOL_REMOVED);
    emptyHome();
    const { output } = await site.fail("apply", "-i", site.inputsFile);
    assert.match(output, new RegExp(`not-confirmed[^]*${h.addressOf(DB)}`));
    assert.equal(await nodes("metadata.name"), names(M1, WEB, DB));
    await commit(POOL_REMOVED);
    assert.equal(await nodes("metadata.name"), names(M1, WEB));
    await h.on(DB, "test ! -e /etc/kubernetes/kubelet.conf; test ! -e /etc/kubewright/marker.json");
  });

  it("4: grows to three masters, and restarts no pod of the user's", async () => {
    await h.kubectl(M1, "delete", "pod", "sleeper", "--ignore-not-found", "--now");
    await h.kubectl(M1, "run", "sleeper", "--image", h.BUSYBOX_IMAGE, "--", "sleep", "86400");
    const sleeper = () => h.on(WEB, "pgrep -fx 'sleep 86400'");
    const before = await h.eventually(sleeper);
    await commit(THREE_MASTERS);
    assert.deepEqual(await h.etcdMembers(M1), [M1, M2, M3].map(h.nameOf));
    assert.equal(await nodes("metadata.name"), names(M1, M2, M3, WEB));
    assert.equal(await sleeper(), before);
    await h.kubectl(M1, "delete", "pod", "sleeper", "--now");
  });

  it("5: upgrades from 1.33.4 to 1.34.3", async () => {
    const versions = async () => new Set((await nodes("status.nodeInfo.kubeletVersion")).split(" "));
    assert.ok((await versions()).has("v1.33.4"));
    await commit(UPGRADED);
    assert.deepEqual(await versions(), new Set(["v1.34.3"]));
  });

  it("6: keeps every worker Ready when the first master loses power", async () => {
    const ready = (host: number, field: string) =>
      h.eventually(() =>
        h.kubectl(M2, "get", "node", h.nameOf(host), `-o=jsonpath={.status.conditions[?(@.type=="Ready")].${field}}`),
      );
    const since = await ready(WEB, "lastTransitionTime");
    await h.lab("stop", M1);
    // By then the controller manager would also have given up on a worker that depended on this master.
    await h.eventually(async () => (await ready(M1, "status")) === "Unknown");
    await h.checkTraffic(M2, { from: WEB, to: M2 });
    assert.deepEqual([await ready(WEB, "status"), await ready(WEB, "lastTransitionTime")], ["True", since]);
  });
});
