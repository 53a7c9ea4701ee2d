/** One inputs file is applied from homes that are empty, out of date, or at work at the same time. */
import assert from "node:assert/strict";
import { rmSync } from "node:fs";
import { after, describe, it } from "mocha";
import { LEASE_FILE } from "../../plugin/kubernetes/lease-store.js";
import * as h from "../lab/harness/index.js";

const [MASTER, WORKER] = [96, 97];

describe("a cluster that is operated from any home", () => {
  h.useHosts([MASTER, WORKER]);
  const newSite = () =>
    new h.Site(
      { masters: [MASTER], workers: [WORKER] },
      { master_count: undefined, worker_count: undefined, ingress: true },
    );
  const [ada, bob, carol] = [newSite(), newSite(), newSite()];
  after(() => Promise.all([ada, bob, carol].map((site) => site.dispose())));

  const apply = (site: h.Site) => ["apply", "-d", "lab", "-i", site.inputsFile, "--yes"];
  const plan = (site: h.Site) => ["plan", "-d", "lab", "-i", site.inputsFile];
  const emptied = (site: h.Site): h.Site => (rmSync(site.home, { recursive: true, force: true }), site);
  const system = (...words: string[]) => h.kubectl(MASTER, "-n", "kube-system", ...words);
  const written = () => system("get", "lease/kubewright", "secret/kubewright-state", "-o=jsonpath={..resourceVersion}");
  const secretsOf = async (site: h.Site) => {
    const names = ["kubeconfig", "bootstrap_token", "bootstrap_hash", "kubernetes_master_ip"];
    return Promise.all(names.map(async (name) => (await site.json<{ value: string }>("secrets", "get", name)).value));
  };

  it("1: names the operator of a first install, and finishes that install once it was killed", async () => {
    const first = bob.spawn(apply(bob));
    await h.eventually(() => h.on(MASTER, "test -e /etc/kubewright/marker.json"));
    first.child.kill("SIGKILL");
    assert.match((await ada.fail(...apply(ada))).output, /is changing this cluster: install by \S+@/);
    await h.on(MASTER, `sed -i 's/"leaseDurationSeconds":120/"leaseDurationSeconds":1/' ${LEASE_FILE}`);
    assert.match((await ada.run(...apply(ada))).output, /Continuing an earlier install/);
    assert.equal((await h.readyNodes(MASTER)).length, 2);
  });

  it("2: gives an empty home the same secrets, and writes nothing to the cluster for that", async () => {
    const before = await written();
    await carol.run(...apply(carol));
    assert.deepEqual(await secretsOf(carol), await secretsOf(ada));
    assert.equal(await written(), before);
  });

  it("3: is not taken under another name, nor made again when its master is out of reach", async () => {
    assert.match((await emptied(bob).fail("apply", "-d", "other", "-i", bob.inputsFile, "--yes")).output, /add -d lab/);
    const closedPort = `master_hosts=${JSON.stringify([`${h.addressOf(MASTER)}:2222`])}`;
    assert.match((await emptied(bob).fail(...apply(bob), "-i", closedPort)).output, /masters-unreachable/);
  });

  it("4: is recovered without a saved state, which earlier releases did not write", async () => {
    await system("delete", "secret", "kubewright-state", "--ignore-not-found");
    await emptied(bob).run(...plan(bob));
  });

  it("5: loses a dropped host through one of two operators, and the other is told who holds the lock", async () => {
    for (const site of [ada, bob, carol]) site.setInputs({ worker_hosts: [], ingress: undefined });
    const first = emptied(bob).spawn(apply(bob));
    await h.eventually(
      async () => (await system("get", "lease/kubewright", "-o=jsonpath={.spec.holderIdentity}")) !== "",
    );
    const results = await Promise.all([first.done, carol.attempt(...apply(carol))]);
    const output = results.map((result) => result.output).join("\n");
    assert.deepEqual(
      results.map(({ status }) => status),
      [0, 1],
      output,
    );
    assert.match(results[1].output, /Another operator .*(scale|update) by \S+@/);
    assert.deepEqual(await h.readyNodes(MASTER), [h.nameOf(MASTER)]);
    assert.equal(await system("get", "daemonsets", "-A", "-l", "app.kubernetes.io/name=traefik", "-o=name"), "");
    await h.on(WORKER, "test ! -e /etc/kubernetes/kubelet.conf; test ! -e /etc/kubewright/marker.json");
  });

  it("6: lets a home that is out of date catch up", async () => {
    await ada.run(...plan(ada));
    await ada.run("verify");
  });
});
