import assert from "node:assert/strict";
import { describe, it } from "mocha";
import { afterAttempt, decide, NO_HISTORY, observe } from "../../server/auto-heal/decision.js";
import { Watch, type Engine } from "../../server/auto-heal/watch.js";
import type { MachineStatus, StatusReport } from "../../plugin/report.js";

/** A letter a machine: m, w and s for master, worker and spare, in capitals if blocked; z is under maintenance. */
function cluster(letters: string, quorum = true): StatusReport {
  const machines = [...letters].map((letter, n): MachineStatus => {
    const role = /m/i.test(letter) ? "master" : /s/i.test(letter) ? "spare" : "worker";
    const state = letter === "z" ? "maintenance" : /[A-Z]/.test(letter) ? "blocked" : "active";
    return { address: `192.0.2.${n}`, role, pool: `${role}s`, state, reason: "gone", hostInstance: `host_${n}` };
  });
  return { healthy: false, machines, etcd: { members: 3, healthy: 2, quorum }, warnings: [] };
}

function verdict(report: StatusReport, now = 1000, history = observe(NO_HISTORY, report, 0)): string {
  const decision = decide(report, history, 100, now);
  return decision.action === "heal" ? decision.hostInstance : decision.action;
}

describe("the decision to heal automatically", () => {
  it("leaves alone healthy machines, spares and machines under maintenance", () => {
    assert.equal(verdict(cluster("mwzS")), "none");
  });

  it("waits for the grace time, which starts anew after a recovery", () => {
    const sick = cluster("mW");
    assert.deepEqual([verdict(sick, 99), verdict(sick, 100)], ["wait", "host_1"]);
    const relapse = observe(observe(observe(NO_HISTORY, sick, 0), cluster("mw"), 50), sick, 60);
    assert.deepEqual([verdict(sick, 159, relapse), verdict(sick, 160, relapse)], ["wait", "host_1"]);
  });

  it("takes a master before a worker", () => {
    assert.equal(verdict(cluster("WwmmM")), "host_4");
  });

  it("stops above 40% of unhealthy nodes, not counting spares, but always allows one", () => {
    const verdicts = ["mWWww", "mWWwssss", "mW", "M"].map((letters) => verdict(cluster(letters)));
    assert.deepEqual(verdicts, ["host_1", "refuse", "host_1", "host_0"]);
  });

  it("refuses without quorum", () => {
    assert.equal(verdict(cluster("mMMwwwww", false)), "refuse");
  });

  it("doubles the back-off up to an hour, and heals others meanwhile", () => {
    const sick = cluster("mW");
    let history = NO_HISTORY;
    for (const seconds of [60, 120, 240, 480, 960, 1920, 3600, 3600]) {
      history = observe(afterAttempt(history, "host_1", 0), sick, 0);
      const actions = [seconds - 1, seconds].map((now) => decide(sick, history, 0, now).action);
      assert.deepEqual(actions, ["wait", "heal"]);
    }
    const two = cluster("mWWww");
    assert.equal(verdict(two, 200, observe(history, two, 0)), "host_2");
    assert.deepEqual(observe(history, cluster("mw"), 3600), NO_HISTORY);
  });
});

describe("the watch over a deployment", () => {
  function watched() {
    const world = {
      now: 0,
      deployment: {
        id: "d",
        created_at: "then",
        deployment_status: "good",
        installation_status: "active",
        latest_execution: "a",
      },
      policy: { enabled: true, grace_seconds: 10 },
      look: (): StatusReport => cluster("mW"),
      started: [] as unknown[],
      events: [] as string[],
    };
    const engine = {
      deployments: { get: () => ({ ...world.deployment }) },
      settings: { get: () => ({ version: 1, deploymentCreatedAt: "then", policy: world.policy }) },
      inspect: async () => world.look(),
      events: { log: (_id: string, level: string, message: string) => world.events.push(`${level}: ${message}`) },
      executions: {
        start: (...request: unknown[]) => ({ id: `e${world.started.push(request)}` }),
        wait: async () => ({ status: "failed", error: "no spare" }),
      },
    };
    const watch = new Watch(engine as unknown as Engine, "d", () => world.now);
    async function checkAt(...times: number[]) {
      for (world.now of times) await watch.check(new AbortController().signal);
    }
    return { world, checkAt };
  }

  it("heals without reinstalling, and records each decision once", async () => {
    const { world, checkAt } = watched();
    await checkAt(0, 5, 10, 20, 40);
    assert.deepEqual(world.started, [
      ["d", "heal", { parameters: { node_instance_id: "host_1", allow_reinstall: false } }],
    ]);
    assert.deepEqual(world.events, [
      "info: Automatic heal waits: worker 192.0.2.1 is blocked; the grace time is 10 s.",
      "warning: Automatic heal started execution e1: worker 192.0.2.1 is blocked: gone",
      "error: Automatic heal did not complete execution e1: no spare",
      "info: Automatic heal waits: worker 192.0.2.1 is blocked after attempt 1; the back-off is 60 s.",
    ]);
  });

  type World = ReturnType<typeof watched>["world"];
  const interruptions: Record<string, (world: World) => unknown> = {
    "it is turned off": (world) => (world.policy.enabled = false),
    "somebody starts an execution": (world) => (world.deployment.latest_execution = "b"),
    "the status fails": () => assert.fail("no route"),
  };
  for (const [what, interrupt] of Object.entries(interruptions)) {
    it(`does not heal if, while it looks, ${what}`, async () => {
      const { world, checkAt } = watched();
      await checkAt(0);
      world.look = () => (interrupt(world), cluster("mW"));
      await checkAt(10);
      assert.deepEqual(world.started, []);
    });
  }

  it("does not count the time of an execution as grace time", async () => {
    const { world, checkAt } = watched();
    await checkAt(0);
    world.deployment.deployment_status = "in_progress";
    await checkAt(10);
    world.deployment.deployment_status = "good";
    await checkAt(20, 29);
    assert.deepEqual(world.started, []);
  });
});
