import assert from "node:assert/strict";
import { after, before, describe, it } from "mocha";
import * as h from "../lab/harness/index.js";
import { checkPublished, kubeletServer, startSleeper } from "./endpoint.js";

const [MASTER, WORKER] = [185, 186] as const;
const [FIRST, SECOND] = ["10.77.0.246", "10.77.0.247"];

describe("the endpoint of a running cluster", () => {
  h.useHosts([MASTER, WORKER]);
  const site = new h.Site({ masters: [MASTER], workers: [WORKER] }, { worker_user_kubeconfig: true });
  const update = (...pairs: string[]) => ["deployments", "update", ...pairs.flatMap((pair) => ["-i", pair])];
  const addresses = () => h.on(MASTER, "ip -o address");
  let checkSleeper: () => Promise<void>;

  async function checkMovedTo(address: string, port = 6443): Promise<void> {
    const server = `https://${address}:${port}`;
    assert.equal(await kubeletServer(WORKER), server);
    for (const file of ["/root/.kube/config", "/etc/kubewright/routes.conf"])
      await h.on(WORKER, `grep -F ${server} ${file}`);
    assert.ok(
      (await h.kubectl(MASTER, "-n", "kube-system", "get", "configmap", "kube-proxy", "-o", "yaml")).includes(server),
    );
    await checkPublished(site, address, WORKER, port);
    await checkSleeper();
    await site.run("plan");
  }

  before("install", async () => {
    await site.install();
    checkSleeper = await startSleeper(MASTER, WORKER);
  });
  after(() => site.dispose());

  it("has no balancer for a single master, and refuses an address that is taken or leads nowhere", async () => {
    await h.on(WORKER, "test ! -e /etc/kubewright/haproxy.cfg");
    assert.match((await site.fail(...update(`virtual_ip=${h.addressOf(WORKER)}`))).output, /endpoint-cannot-move/);
    assert.match(
      (await site.fail(...update(`control_plane_endpoint=${h.addressOf(WORKER)}:8443`))).output,
      /endpoint-unreachable/,
    );
    assert.equal(await kubeletServer(WORKER), `https://${h.addressOf(MASTER)}:6443`);
  });

  it("becomes a virtual IP", async () => {
    await site.run(...update(`virtual_ip=${FIRST}`));
    await checkMovedTo(FIRST);
  });

  it("moves to another virtual IP, and gives the first one up", async () => {
    await site.run(...update(`virtual_ip=${SECOND}`));
    await checkMovedTo(SECOND);
    assert.ok(!(await addresses()).includes(FIRST));
  });

  it("moves to an address and port of the user's own", async () => {
    await h.on(
      MASTER,
      `ip address add ${FIRST}/32 dev lo
      for chain in PREROUTING OUTPUT; do
        iptables -t nat -A $chain -d ${FIRST} -p tcp --dport 8443 -j DNAT --to ${h.addressOf(MASTER)}:6443
      done`,
    );
    await site.run(...update("virtual_ip=", `control_plane_endpoint=${FIRST}:8443`));
    await checkMovedTo(FIRST, 8443);
    assert.ok(!(await addresses()).includes(SECOND));
  });

  it("goes back to the master's address", async () => {
    await site.run(...update("control_plane_endpoint="));
    await checkMovedTo(h.addressOf(MASTER));
    await site.run("verify");
  });
});
