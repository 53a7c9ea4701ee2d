import assert from "node:assert/strict";
import { after, before, describe, it } from "mocha";
import { fails, Workplace } from "../cfy/cloudify.js";
import {
  addressOf,
  eventually,
  kubectl,
  nameOf,
  on,
  processIdentities,
  readyNodes,
  Site,
  useHosts,
} from "./harness/index.js";

const [MASTER, WORKER] = [60, 61];

describe("a cluster under Cloudify's own engine, from the wagon", () => {
  const site = new Site({ masters: [MASTER], workers: [WORKER] });
  const place = new Workplace();
  const heal = (...parameters: string[]) => ["executions", "start", "heal", "-b", "lab", ...parameters];
  const master = async (): Promise<{ id: string; state: string }> =>
    JSON.parse(await place.cfy("node-instances", "-b", "lab", "master"))[0];
  useHosts(site.hosts);
  before(() => place.installWagon());
  after(() => Promise.all([place.close(), site.dispose()]));

  it("is built by cfy install, with its secrets in the local store and not in the log", async () => {
    const log = await place.cfy("install", "blueprints/cluster.yaml", "-b", "lab", "-i", site.inputsFile);
    await eventually(async () => assert.deepEqual(await readyNodes(MASTER), site.hosts.map(nameOf)));
    const secret = async (key: string) => (await place.kubewright("plugin", "secrets", "get", key)).trim();
    assert.equal(await secret("kubernetes_master_ip"), addressOf(MASTER));
    assert.ok(!log.includes(await secret("bootstrap_token")));
  });

  it("heals a stopped kubelet", async () => {
    await on(WORKER, "systemctl stop kubelet");
    await place.cfy(...heal());
    assert.equal(await on(WORKER, "systemctl is-active kubelet"), "active");
    await eventually(async () => (await readyNodes(MASTER)).length === 2);
  });

  it("refuses a forced reinstall of the only master", async () => {
    await kubectl(MASTER, "create", "configmap", "kept");
    const before = await processIdentities([MASTER], ["etcd", "kubelet"]);
    const forced = JSON.stringify({ node_instance_id: (await master()).id, force_reinstall: true });
    assert.match(await fails(place.start(heal("-p", forced))), /Refusing to reinstall master_/);
    await kubectl(MASTER, "get", "configmap", "kept");
    assert.deepEqual(await processIdentities([MASTER], ["etcd", "kubelet"]), before);
  });

  it("has the refused instance started again by install", async () => {
    assert.equal((await master()).state, "stopping");
    await place.cfy("executions", "start", "install", "-b", "lab");
    assert.equal((await master()).state, "started");
  });

  it("is removed by cfy uninstall", async () => {
    await place.cfy("uninstall", "-b", "lab");
    for (const host of site.hosts)
      await on(host, "test ! -e /etc/kubernetes/kubelet.conf -a ! -e /var/lib/etcd/member");
    assert.equal(await place.kubewright("plugin", "secrets", "list"), "");
  });
});
