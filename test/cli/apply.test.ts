import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterEach, beforeEach, describe, it } from "mocha";
import { isPartialFile, readGoal } from "../../cli/apply-goal.js";
import { apply, planApply } from "../../cli/apply.js";
import { makePlan } from "../../cli/apply-plan.js";
import { appliedInputs } from "../../cli/catch-up.js";
import { findMachine } from "../../cli/machines.js";
import { blueprintInputs } from "../../cli/resources.js";
import { readStreamText } from "../../orchestrator/dsl/text.js";
import { readInputs } from "../../orchestrator/inputs/read.js";
import type { NodeInstance } from "../../orchestrator/store/resources.js";
import type { FoundCluster } from "../../plugin/adopt/location.js";
import { Readable } from "node:stream";
import { Fixture } from "../engine/fixture.js";
import { sessionOn } from "./session.js";

describe("what apply reads from -i", () => {
  let f: Fixture;
  beforeEach(() => void (f = new Fixture()));
  afterEach(() => f.close());

  function file(text: string): string {
    writeFileSync(join(f.folder, "inputs.yaml"), text);
    return join(f.folder, "inputs.yaml");
  }
  const goalOf = (...inputs: string[]) => readGoal(sessionOn(f, { inputs }));
  async function store(): Promise<void> {
    await f.manager.blueprints.upload("b", "blueprints/cluster.yaml");
    const worker_pools = { db: { hosts: ["c", "d"] } };
    const inputs = { master_hosts: ["m"], worker_hosts: ["a", "b"], worker_pools, ingress: true };
    f.manager.deployments.create("prod", { blueprintId: "b", inputs });
  }

  it("gives each pool of a shipped blueprint all its hosts", async () => {
    await store();
    const groups = Object.entries(f.manager.deployments.get("prod").scaling_groups);
    const counts = groups.map(([name, { properties }]) => [name, properties.current_instances]);
    assert.deepEqual(Object.fromEntries(counts), { masters: 1, workers: 2, db: 2 });
  });

  it("takes a file for the whole, and pairs alone for changes to what is stored", async () => {
    await store();
    const whole = goalOf(file("master_hosts: [m]"));
    assert.deepEqual([whole.id, whole.inputs], ["prod", { master_hosts: ["m"] }]);
    const { inputs } = goalOf("worker_count=1", "worker_pools.db.hosts=[c, d, e]");
    assert.deepEqual([inputs.ingress, inputs.worker_count, inputs.kubernetes_version], [true, 1, undefined]);
    assert.deepEqual(inputs.worker_pools, { db: { hosts: ["c", "d", "e"], count: 2 } });
  });

  it("takes a file with no masters for changes, which plan previews as an update and apply refuses", async () => {
    await store();
    const isPartial = (source: string) => isPartialFile(sessionOn(f, { inputs: [source] }));
    assert.deepEqual([isPartial(file("master_hosts: [m]")), isPartial("ingress=false")], [false, false]);
    assert.equal(isPartial(file("ingress: false")), true);
    assert.throws(() => goalOf(file("ingress: false")), { code: "missing-input", message: /master_hosts/ });
  });

  it("refuses pairs alone where nothing is stored", () => {
    assert.throws(() => goalOf("master_hosts=m"), { code: "usage", message: /whole inputs file/ });
  });

  it("picks the first shipped blueprint that has all the inputs", () => {
    const extras = ["", "app_manifests: []", "gpu_hosts: [g]"];
    assert.deepEqual(
      extras.map((extra) => goalOf(file(`master_hosts: [m]\n${extra}`)).blueprint),
      ["cluster.yaml", "addons.yaml", "gpu-pool.yaml"],
    );
  });

  it("names an inventory as one, with the command to run", () => {
    for (const text of ["[kube_control_plane]\nn1 ansible_host=192.0.2.1\n", "all:\n  hosts:\n    n1: {}\n"]) {
      assert.throws(() => goalOf(file(text)), /is an Ansible inventory[^]*kubewright init --from .*inputs\.yaml/);
    }
  });

  it("refuses a deployment that has a blueprint of its own", async () => {
    await f.deploy();
    await assert.rejects(apply(sessionOn(f, { inputs: ["setting=b"] })), /shipped blueprints[^]*deployments update/);
  });

  it("refuses a file that names what an adopted cluster cannot get", async () => {
    const located = { state: "current", kept: ["pod_cidr", "virtual_ip"], frozen: { virtual_ip: "" } };
    Object.assign(f.manager, { inspect: async () => located });
    const session = sessionOn(f, { inputs: [file("master_hosts: [m]\nvirtual_ip: 192.0.2.9")] });
    await assert.rejects(makePlan(session), { code: "frozen-setting", message: /^(?![^]*pod_cidr)virtual_ip cannot/ });
  });

  it("refuses a pair that names what an adopted cluster cannot get, whatever else is stored", async () => {
    await store();
    const located = { state: "current", kept: ["pod_cidr", "virtual_ip"], frozen: { virtual_ip: "" } };
    Object.assign(f.manager, { inspect: async () => located });
    const planOf = (pair: string) => makePlan(sessionOn(f, { inputs: [pair] }));
    await assert.rejects(planOf("virtual_ip=192.0.2.9"), { code: "frozen-setting", message: /^virtual_ip cannot/ });
    assert.deepEqual((await planOf("ingress=false")).steps, [{ workflow: "install" }]);
  });

  it("prints none of the cluster's saved inputs in a plan", async () => {
    await store();
    const located = { state: "current", kept: [], frozen: {}, inputs: '{"containerd_config":"hunter22"}' };
    Object.assign(f.manager, { inspect: async () => located });
    let printed = "";
    const result = (data: unknown, text: () => string) => void (printed = JSON.stringify(data) + text());
    await planApply(Object.assign(sessionOn(f, { inputs: ["containerd_config=hunter22"] }), { result }));
    process.exitCode = undefined;
    assert.match(printed, /finish the install/);
    assert.doesNotMatch(printed, /hunter22/);
  });

  describe("the inputs that are saved in the cluster", () => {
    const members = [
      { address: "m", pool: "masters" },
      { address: "a", pool: "workers" },
      { address: "c", pool: "db" },
    ];
    function caughtUp(text: string, saved: object) {
      const session = sessionOn(f, { inputs: [file(text)] });
      const inputs = JSON.stringify({ master_hosts: ["m"], worker_pools: { db: { hosts: ["c"] } }, ...saved });
      return appliedInputs(session, readGoal(session), { version: "1.34.3", members, inputs } as FoundCluster);
    }

    it("choose none of the operator's files, secrets, logins or proxies", () => {
      f.manager.secrets.create("private", "hunter22");
      const path = file("");
      const saved = {
        ssh: { bastion: "elsewhere" },
        proxy: { http: "http://elsewhere" },
        secret_prefix: "other_",
        bundle_file: path,
        extra_files: [{ path: "/x", file: path }],
        kubeadm_config: [{ secret: "private" }],
        weave: { password_secret: "private" },
        registries: { elsewhere: { username: "u", password_secret: "private" } },
        addons: [{ name: "x", manifests: [{ url: "http://elsewhere/x" }] }],
        api_server_args: { a: { get_secret: "private" } },
        worker_hosts: [{ address: "eve@a", key_file: path, password_secret: "private", bastion: "elsewhere" }],
        worker_pools: { db: { hosts: [{ address: "c", agent: true }], labels: { a: { get_secret: "private" } } } },
      };
      assert.deepEqual(caughtUp("master_hosts: [m]", saved), caughtUp("master_hosts: [m]", {}));
    });

    it("give a deleted line that only describes the cluster, and the file gives a changed secret", () => {
      f.manager.secrets.create("old", "hunter22");
      const inputs = caughtUp("master_hosts: [m]\nweave: {password_secret: new}", {
        ingress: true,
        weave: { password_secret: "old" },
        worker_hosts: [{ address: "a", node_name: "web", user: "eve" }],
        worker_pools: { db: { hosts: ["c"], taints: ["x:NoSchedule"] } },
      });
      assert.deepEqual([inputs.ingress, inputs.weave], [true, { password_secret: "new" }]);
      assert.deepEqual(inputs.worker_hosts, [{ address: "a", node_name: "web" }]);
      assert.deepEqual(inputs.worker_pools, { db: { hosts: ["c"], count: 1, taints: ["x:NoSchedule"] } });
    });

    it("give a secret's name and a login where the home has the same", async () => {
      const own = { master_hosts: ["m"], worker_hosts: ["ubuntu@a"], weave: { password_secret: "old" } };
      await f.manager.blueprints.upload("b", "blueprints/cluster.yaml");
      f.manager.deployments.create("prod", { blueprintId: "b", inputs: own });
      f.manager.deployments.markInstalled("prod", []);
      f.manager.secrets.create("old", "hunter22");
      const { worker_hosts, weave } = caughtUp("master_hosts: [m]", own);
      assert.deepEqual([worker_hosts, weave], [own.worker_hosts, own.weave]);
    });
  });

  it("shows that a shipped blueprint needs no counts", async () => {
    await f.manager.blueprints.upload("b", "blueprints/cluster.yaml");
    for (const name of ["b", "blueprints/cluster.yaml"]) {
      let printed = "";
      const result = (_data: unknown, text: () => string) => void (printed = text());
      await blueprintInputs(Object.assign(sessionOn(f), { result }), name);
      assert.match(printed, /master_count +integer +\(all hosts\)/);
      assert.deepEqual(printed.match(/^\w+(?=.*\(required\))/gm), ["master_hosts"]);
    }
  });

  it("catches up with the home's own inputs where the cluster gives none, and not with those only planned", async () => {
    await store();
    f.manager.deployments.markInstalled("prod", []);
    const session = sessionOn(f, { inputs: [file("master_hosts: [m]\ningress: false")] });
    const cluster = { version: "1.34.3", members: [{ address: "m", pool: "masters" }] } as FoundCluster;
    assert.equal(appliedInputs(session, readGoal(session), cluster).ingress, true);
  });

  it("reads standard input as a file, up to the limit of one", async () => {
    const standardInput = await readStreamText(Readable.from([Buffer.from("\uFEFF\r\na: 1\r\n", "utf16le")]), "stdin");
    assert.deepEqual(readInputs(["-"], { a: {} }, { standardInput }), {
      values: { a: 1 },
      locations: { a: "stdin:2" },
    });
    await assert.rejects(readStreamText(Readable.from([Buffer.alloc(3 << 20)]), "stdin"), { code: "limit-exceeded" });
  });
});

describe("a machine on the command line", () => {
  it("is found by its address, its node name or its instance", () => {
    const record = { format: 1, machines: { host_1: { address: "192.0.2.7", name: "web-1" } } };
    const instances = [
      { id: "cluster_1", host_id: null, runtime_properties: { record } },
      { id: "host_1", host_id: "host_1", runtime_properties: { ip: "192.0.2.7" } },
    ] as unknown as NodeInstance[];
    for (const name of ["192.0.2.7", "Web-1", "host_1"]) assert.equal(findMachine(instances, name).id, "host_1");
    assert.throws(() => findMachine(instances, "web-2"), { code: "not-found" });
  });
});
