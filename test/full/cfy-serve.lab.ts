import assert from "node:assert/strict";
import { after, before, describe, it } from "mocha";
import { Workplace } from "../cfy/cloudify.js";
import { addressOf, eventually, kubectl, lab, nameOf, on, readyNodes, Site, useHosts } from "../lab/harness/index.js";

const [MASTER, WORKER, SPARE] = [62, 63, 64];

describe("a cluster that the real cfy runs through kubewright serve", () => {
  const site = new Site({ masters: [MASTER], workers: [WORKER], spareWorkers: [SPARE] });
  const place = new Workplace();
  const start = (workflow: string, ...words: string[]) =>
    place.cfy("executions", "start", workflow, "-d", "lab", ...words);
  const expectNodes = (...hosts: number[]) =>
    eventually(async () => {
      assert.deepEqual(await readyNodes(MASTER), hosts.map(nameOf));
      assert.equal(
        await kubectl(MASTER, "get", "nodes", "-o", "name"),
        hosts.map((host) => `node/${nameOf(host)}`).join("\n"),
      );
    }, 600);
  useHosts(site.hosts);
  before(() => place.serve());
  after(() => Promise.all([place.close(), site.dispose()]));

  it("is installed, and publishes its address as a secret", async () => {
    await place.cfy("install", "blueprints/cluster.yaml", "-b", "lab", "-i", site.inputsFile);
    await expectNodes(MASTER, WORKER);
    assert.equal(
      JSON.parse(await place.cfy("secrets", "get", "kubernetes_master_ip", "--json")).value,
      addressOf(MASTER),
    );
  });

  it("scales out and in", async () => {
    await start("scale", "-p", "scalable_entity_name=workers", "-p", "delta=1");
    await expectNodes(MASTER, WORKER, SPARE);
    await start("scale", "-p", "scalable_entity_name=workers", "-p", "delta=-1", "-p", "confirm=lab");
    await expectNodes(MASTER, WORKER);
  });

  it("heals a stopped kubelet", async () => {
    await on(WORKER, "systemctl stop kubelet");
    await start("heal");
    assert.equal(await on(WORKER, "systemctl is-active kubelet"), "active");
  });

  it("takes a new label from deployments update", async () => {
    await place.cfy("deployments", "update", "lab", "-i", '{"worker_labels": {"disk": "ssd"}}');
    assert.equal(await kubectl(MASTER, "get", "nodes", "-l", "disk=ssd", "-o", "name"), `node/${nameOf(WORKER)}`);
  });

  it("replaces a destroyed worker by itself", async () => {
    await place.kubewright("auto-heal", "on", "--grace", "20");
    await lab("remove", WORKER);
    await expectNodes(MASTER, SPARE);
    await eventually(async () =>
      assert.match(await place.kubewright("events", "list", "-d", "lab"), /Automatic heal completed/),
    );
    assert.equal(await kubectl(MASTER, "get", "nodes", "-l", "disk=ssd", "-o", "name"), `node/${nameOf(SPARE)}`);
  });
});
