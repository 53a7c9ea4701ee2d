import assert from "node:assert/strict";
import { after, before, describe, it } from "mocha";
import type { StatusReport } from "../../plugin/report.js";
import { changePolicy } from "../../server/auto-heal/policy.js";
import { Watch } from "../../server/auto-heal/watch.js";
import { EVENTS, Webhooks } from "../../server/monitoring/webhooks.js";
import { createServer } from "../../server/server.js";
import { until } from "../engine/fixture.js";
import { startReceiver } from "./receiver.js";
import { Team } from "./team.js";

const MASTER = { address: "192.0.2.1", role: "master", pool: "masters", state: "active", reason: "" } as const;
const WELL: StatusReport = {
  healthy: true,
  version: "1.34.3",
  machines: [MASTER],
  etcd: { members: 3, healthy: 3, quorum: true },
  certificateDaysLeft: 300,
  backupOverdue: false,
  warnings: [],
};

describe("monitoring", () => {
  const team = new Team();
  let receiver: Awaited<ReturnType<typeof startReceiver>>;
  before(async () => {
    receiver = await startReceiver();
    await team.call("admin", "PUT /webhooks/chat", { url: receiver.url });
  });
  after(() => receiver.close());

  async function received(count: number): Promise<string[]> {
    await until(() => receiver.alerts.length >= count);
    return receiver.alerts
      .splice(0)
      .map(({ event, status }) => `${event} ${status}`)
      .sort();
  }

  async function restart(whileDown?: () => Promise<unknown>): Promise<void> {
    await team.app.close();
    await whileDown?.();
    team.app = await createServer(team.engine.manager);
  }

  /** A restart makes the server check anew, and shows that what it has sent is remembered. */
  async function report(changes: Partial<StatusReport>): Promise<void> {
    team.engine.on["hub.status"] = () => ({ ...WELL, ...changes });
    await restart();
    while ((await team.call("viewer", "GET /deployments/d/status")).checked_at === null)
      await new Promise(setImmediate);
  }

  it("keeps a webhook's URL as a secret, and names the webhook as its user", async () => {
    assert.doesNotMatch(JSON.stringify(await team.call("admin", "GET /webhooks")), /t0ken/);
    assert.deepEqual((await team.call("admin", "GET /secrets/webhook.chat/users")).users, ["the webhook chat"]);
    assert.equal(
      (await team.call("admin", "PUT /webhooks/bad", { url: "ftp://127.0.0.1" })).message,
      "url must be an http or https URL.",
    );
  });

  it("tells of a failed workflow once, even if it failed while the server was down", async () => {
    team.engine.on["hub.maintain"] = () => Promise.reject(new Error("The disk is full."));
    const { id } = await team.run("admin", "maintain");
    await until(() => receiver.alerts.length > 0);
    assert.match(receiver.alerts[0]!.text, /^d: 'maintain'.*The disk is full/);
    assert.equal(receiver.alerts.pop()?.execution_id, id);
    const { executions } = team.engine.manager;
    await restart(async () => executions.wait((await executions.start("d", "maintain")).id));
    await until(() => receiver.alerts.length > 0);
    assert.notEqual(receiver.alerts[0]?.execution_id, id);
    assert.deepEqual(await received(1), ["workflow-failed firing"]);
  });

  it("tells when a condition begins and ends, and not while it lasts or is unknown", async () => {
    const events = ["backup-overdue", "certificates-expiring", "quorum-lost"];
    const ill = { etcd: { members: 3, healthy: 1, quorum: false }, certificateDaysLeft: 29, backupOverdue: true };
    await report(ill);
    assert.deepEqual(
      await received(3),
      events.map((event) => `${event} firing`),
    );
    await report(ill);
    await report({
      etcd: undefined,
      certificateDaysLeft: undefined,
      backupOverdue: undefined,
      machines: [{ ...MASTER, state: "blocked" }],
    });
    await report({});
    assert.deepEqual(
      await received(3),
      events.map((event) => `${event} resolved`),
    );
  });

  it("tells of an automatic heal", async () => {
    const { manager, on } = team.engine;
    const hostInstance = manager.deployments.instances("d").find(({ node_id }) => node_id === "host")?.id;
    on["hub.status"] = () => ({ ...WELL, machines: [{ ...MASTER, state: "blocked", hostInstance }] });
    changePolicy(manager, "d", { enabled: true, grace_seconds: 0 });
    await new Watch(manager, "d").check(new AbortController().signal);
    assert.deepEqual(await received(2), ["auto-heal firing", "auto-heal resolved"]);
  });

  it("tries a delivery again, sends only the chosen events, and shows a failure", async () => {
    const webhooks = new Webhooks(team.engine.manager, [0, 0]);
    webhooks.create("pager", { url: receiver.url, events: [EVENTS[0]] });
    receiver.statuses.push(500, 302);
    await webhooks.send({ event: "quorum-lost", status: "firing", text: "" });
    assert.deepEqual(await received(1), ["quorum-lost firing"]);
    receiver.statuses.push(503);
    assert.match((await team.call("admin", "POST /webhooks/pager/test")).last_delivery.error, /status 503/);
  });

  it("counts every operation of a completed execution as finished, also one whose failure was ignored", async () => {
    team.engine.on["app.stop"] = () => Promise.reject(new Error("The machine is dead."));
    await team.run("admin", "scale", { scalable_entity_name: "pool" });
    const parameters = { scalable_entity_name: "pool", delta: -1, ignore_failure: true };
    const { status, finished_operations, total_operations } = await team.run("admin", "scale", parameters, {
      confirm: "d",
    });
    assert.deepEqual([status, finished_operations > 0, total_operations], ["terminated", true, finished_operations]);
  });

  it("offers metrics of deployments, machines, etcd, certificates and webhooks", async () => {
    await report({});
    const { body } = await team.app.inject({
      url: "/metrics",
      headers: { authorization: `Bearer ${team.tokens.viewer}` },
    });
    const lines = [
      'executions{deployment="d",workflow="maintain",status="failed"} 2',
      'cluster_healthy{deployment="d"} 1',
      'machines{deployment="d",pool="masters",role="master",state="active"} 1',
      'machines{deployment="d",pool="masters",role="master",state="blocked"} 0',
      'etcd_quorum{deployment="d"} 1',
      'certificate_remaining_seconds{deployment="d"} 25920000',
      'webhook_failing{webhook="pager"} 1',
    ];
    assert.deepEqual(
      lines.filter((line) => !body.includes(`\nkubewright_${line}\n`)),
      [],
    );
    assert.doesNotMatch(body, /^kubewright_snapshot_age_seconds/m);
  });
});
