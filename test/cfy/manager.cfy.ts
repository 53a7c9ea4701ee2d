import assert from "node:assert/strict";
import { mkdirSync, writeFileSync } from "node:fs";
import { after, before, beforeEach, describe, it } from "mocha";
import { ManagerSecrets } from "../../bridge/secrets/manager.js";
import { fails, succeeds, until } from "./cloudify.js";
import { type Deployment, type Execution, type Secret, StandIn } from "./stand-in/stand-in.js";

const DESTRUCTIVE = / (drain .*|stop the kubelet|reset|release the machine)$/;
const MACHINES = ["192.0.2.1", "192.0.2.11"];

describe("Cloudify's workflows, on a stand-in for a Manager", () => {
  let manager: StandIn;
  let prod: Deployment;
  const secrets = (changes = {}) => manager.request<Record<string, Secret>>("secrets", changes);
  const scale = (delta: number) => ({ scalable_entity_name: "workers", delta });
  const states = async () => new Set((await prod.read()).instances.map(({ state }) => state));

  before(async () => {
    manager = new StandIn();
    await manager.start();
    prod = await manager.deploy("prod");
    await prod.succeeds("install");
  });
  beforeEach(() => manager.arrange());
  after(() => manager.place.close());

  describe("secrets", () => {
    it("are hidden if they give access to the cluster", async () => {
      const hidden = Object.entries(await secrets()).flatMap(([key, secret]) => (secret.is_hidden_value ? [key] : []));
      assert.deepEqual(hidden.sort(), ["bootstrap_token", "kubeconfig"]);
    });

    it("stop a second user before any machine is changed", async () => {
      const error = await prod.fails("stop", { node_ids: ["worker"] }, { user: "bob" });
      assert.match(error, /\[secret-hidden\][^]*Run the workflow as ada/);
      assert.deepEqual(manager.trace(DESTRUCTIVE), []);
    });

    it("must begin with a letter, and the error names secret_prefix", async () => {
      const deployment = await manager.deploy("digit", { secret_prefix: "1st_" });
      assert.match(await deployment.fails("install"), /\[bad-secret-name\][^]*secret_prefix/);
    });

    it("are not sent to a manager that cannot be verified", async () => {
      const client = new ManagerSecrets({ urls: [`https://127.0.0.1:${manager.securePort}`], tenant: "team" });
      await assert.rejects(client.set("key", "x"), { code: "manager-untrusted" });
    });
  });

  describe("a workflow's parameter", () => {
    const onCluster = { node_ids: ["cluster"] };

    it("reaches the operation, as a parameter or in operation_kwargs", async () => {
      await prod.succeeds("upgrade", { ...onCluster, plan: true, version: "1.35.0" });
      await prod.succeeds("upgrade", { ...onCluster, operation_kwargs: { plan: true, version: "1.36.0" } });
      assert.deepEqual(manager.trace(/^(plan|upgrade)/), ["plan 1.35.0", "plan 1.36.0"]);
    });

    it("is refused if it is unknown", async () => {
      assert.match(await prod.fails("upgrade", { ...onCluster, plann: "true" }), /\[bad-parameters\].*plann/);
      assert.deepEqual(manager.trace(/./), []);
    });
  });

  describe("a Node.js that is too old", () => {
    it("gets an error that names the Manager's setting", async () => {
      writeFileSync(manager.file("old-node"), "#!/bin/sh\necho v18.20.4\n", { mode: 0o755 });
      const program = "import sys; from kubewright_bridge.node import find_node; find_node(sys.argv[1], True)";
      const output = await fails(manager.place.run("python", ["-c", program, manager.file("old-node")]));
      assert.match(output, /\[node-too-old\].*v18\.20\.4.*mgmtworker\.extra_env\.KUBEWRIGHT_NODE/);
    });
  });

  describe("a reinstall", () => {
    it("destroys nothing when the guard crashes in a heal", async () => {
      manager.arrange("kill guard");
      const parameters = { node_instance_id: (await prod.instance("master")).id, force_reinstall: true };
      assert.match((await prod.execute("heal", parameters)).log, /status 137[^]*\[reinstall-refused\]/);
      assert.deepEqual(manager.trace(DESTRUCTIVE), []);
      assert.deepEqual(await prod.claimed(), MACHINES);
    });

    it("is refused when an update lists the instance, and heal puts its state right", async () => {
      const { id } = await prod.instance("master");
      const parameters = { inputs: {}, skip_reinstall: true, reinstall_list: [id] };
      assert.match(await prod.fails("update", parameters), /\[reinstall-refused\]/);
      assert.match(await prod.fails("update", parameters, { stock: true }), /Refusing to reinstall/);
      assert.deepEqual(manager.trace(DESTRUCTIVE), []);
      await prod.succeeds("heal", { node_instance_id: id });
      assert.deepEqual(await states(), new Set(["started"]));
    });
  });

  describe("an update", () => {
    const garbage = { pod_cidr: "garbage", labels: { tier: "a" } };

    it("that is refused shows the refusal, stores nothing and changes no machine", async () => {
      assert.match(await prod.fails("update", { inputs: garbage }), /^\[bad-setting\].*pod_cidr/);
      assert.equal((await prod.read()).inputs.pod_cidr, "10.32.0.0/12");
      assert.deepEqual(manager.trace(/./), []);
      assert.deepEqual(await states(), new Set(["started"]));
    });

    it("names what it would destroy, and needs --force for that", async () => {
      const error = await prod.fails("update", { inputs: { labels: { tier: "lossy" } } });
      assert.match(error, /A volume is deleted[^]*--force/);
      assert.deepEqual(manager.trace(/./), []);
    });

    it("that fails on a machine says so in terms of cfy, and reinstalls nothing", async () => {
      manager.arrange("fail update/worker");
      const error = await prod.fails("update", { inputs: { labels: { tier: "a" } } });
      assert.match(error, /update\/worker broke\.\nRun `cfy executions start heal -d prod`/);
      assert.deepEqual(await states(), new Set(["started"]));
    });

    it("changes no machine after a failed check, even if it is the Manager's own", async () => {
      manager.arrange("fail cluster/check_drift");
      await prod.execute("update", { inputs: {}, skip_reinstall: true }, { stock: true });
      assert.deepEqual(manager.trace(/./), []);
    });

    it("is applied", async () => {
      await prod.succeeds("update", { inputs: { labels: { tier: "lossy" } }, force: true });
      assert.deepEqual(manager.trace(/ update$/), ["192.0.2.11 update"]);
    });
  });

  describe("a scale-out that fails", () => {
    it("takes out all of its machines, also one that had started", async () => {
      manager.arrange("fail worker/start 192.0.2.13");
      assert.match(await prod.fails("scale", scale(2)), /worker\/start broke/);
      const released = ["192.0.2.12 release the machine", "192.0.2.13 release the machine"];
      assert.deepEqual(manager.trace(/release the machine/), released);
    });

    it("is known to the record even if they cannot be taken out", async () => {
      manager.arrange("fail worker/start 192.0.2.12", "kill node/stop");
      await prod.fails("scale", { ...scale(1), ignore_failure: true });
      assert.deepEqual(await prod.claimed(), MACHINES, "The Manager rolls the record back.");
      manager.arrange();
      await prod.succeeds("upgrade", { node_ids: ["cluster"], plan: true });
      assert.deepEqual(await prod.claimed(), [...MACHINES, "192.0.2.12"]);
    });

    it("does not lock the deployment out, and the next one takes the machine out first", async () => {
      await prod.succeeds("scale", scale(1));
      assert.deepEqual(manager.trace(/ (reset|join)$/), ["192.0.2.12 join", "192.0.2.12 reset"]);
    });
  });

  describe("a deployment", () => {
    it("starts after a stop, although another node's get_attribute is ambiguous by now", async () => {
      const onWorkers = { node_ids: ["worker"] };
      await assert.rejects(prod.execute("start", onWorkers), /not available/);
      await prod.succeeds("stop", onWorkers);
      await prod.succeeds("start", onWorkers);
      assert.deepEqual(await states(), new Set(["started"]));
    });

    it("resumes at the first attempt after a cancel", async () => {
      manager.arrange("hang upgrade/cluster");
      const running = prod.execute("upgrade", { node_ids: ["cluster"] }, { id: "cancelled" });
      await until("the operation runs", () => manager.trace(/hanging/).length > 0);
      const answered = (await manager.request<unknown[]>("responses")).length;
      await manager.request("executions/cancelled/cancel", {});
      assert.equal((await running).status, "cancelled");
      await until(
        "the operation has ended",
        async () => (await manager.request<unknown[]>("responses")).length > answered,
      );
      manager.arrange();
      const { status, error } = await manager.request<Execution>("executions/cancelled/resume", {});
      assert.equal(status, "terminated", error);
      assert.deepEqual(manager.trace(/./), ["upgrade"]);
    });
  });

  describe("waiting", () => {
    it("fails the masters that wait for one that could not be prepared, and resumes them", async () => {
      const deployment = await manager.deploy("three", { masters: 2, secret_prefix: "three_" });
      manager.arrange("fail host/configure 192.0.2.1");
      const { id, log } = await deployment.execute("install");
      assert.match(
        log,
        /\[halted\] master_\w+ was left as it is, because lifecycle.configure of master_host_\w+ failed/,
      );
      manager.arrange();
      const { status, error } = await manager.request<Execution>(`executions/${id}/resume`, {});
      assert.equal(status, "terminated", error);
      const { bridge } = (await deployment.instance("cluster")).runtime_properties;
      assert.ok(bridge?.host_keys?.includes("192.0.2.11 ssh-ed25519 three"), "Each deployment has its own host keys.");
    });

    it("makes 50 waiting instances together retry about every two seconds", async () => {
      const program = `from kubewright_bridge.waiting import pause_before_retry as pause
print(min(pause(3, 3, 50) for _ in range(500)), max(pause(3, 99, 3) for _ in range(500)), pause(30, 0, 1))`;
      const [many, few, asked] = (await succeeds(manager.place.run("python", ["-c", program]))).split(" ").map(Number);
      assert.ok(many! >= 40 && few! <= 9 && asked === 30, `${many} ${few} ${asked}`);
    });
  });

  describe("the first workflow with this version", () => {
    it("hides the secrets of a deployment of the first release, and takes over its host keys", async () => {
      const { id, runtime_properties } = await prod.instance("cluster");
      await manager.request(`deployments/prod/${id}`, { runtime_properties: { record: runtime_properties.record } });
      await secrets({ kubeconfig: { value: "old", is_hidden_value: false, created_by: "ada" } });
      mkdirSync(manager.file("home"), { recursive: true });
      writeFileSync(manager.file("home/known_hosts"), "192.0.2.11 ssh-ed25519 ours\n192.0.2.111 ssh-ed25519 theirs\n");
      await prod.succeeds("upgrade", { node_ids: ["cluster"], plan: true });
      assert.equal((await secrets()).kubeconfig!.is_hidden_value, true);
      assert.deepEqual((await prod.instance("cluster")).runtime_properties.bridge!.host_keys, [
        "192.0.2.11 ssh-ed25519 ours",
      ]);
    });
  });

  describe("an update that drops a pool", () => {
    const parameters = { inputs: { labels: {} }, dropped_nodes: ["worker_host", "worker"] };

    it("names its instances, and resets nothing without --force", async () => {
      assert.match(await prod.fails("update", parameters), /It uninstalls worker_\w+, [^]*--force/);
      assert.deepEqual(manager.trace(DESTRUCTIVE), []);
    });

    it("takes its machines out with --force", async () => {
      await prod.succeeds("update", { ...parameters, force: true });
      assert.deepEqual(await prod.claimed(), ["192.0.2.1"]);
    });
  });
});
