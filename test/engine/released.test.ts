import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, before, describe, it } from "mocha";
import { extract } from "tar";
import { parseBlueprint, parsePlugin } from "../../orchestrator/dsl/parse.js";
import type { Plan } from "../../orchestrator/dsl/plan.js";
import { readInputs } from "../../orchestrator/inputs/read.js";
import { Manager } from "../../orchestrator/manager/manager.js";
import { DeploymentState } from "../../orchestrator/workflows/state.js";
import { Store } from "../../orchestrator/store/store.js";
import { currentScript } from "../../plugin/moved-scripts.js";
import { everythingIn } from "./fixture.js";

const FIXTURES = join(import.meta.dirname, "fixtures/released");

function unpack(): string {
  const home = mkdtempSync(join(tmpdir(), "kubewright-released-"));
  extract({ file: join(FIXTURES, "home.tar.gz"), cwd: home, sync: true, preserveOwner: false });
  return home;
}

/** All that decides what runs, and the names of all that can be set. */
function abilities({ nodes, workflows }: Plan): unknown {
  return {
    nodes: nodes.map(({ id, operations, properties }) => [id, operations, Object.keys(properties).sort()]),
    workflows: Object.fromEntries(
      Object.entries(workflows).map(([name, each]) => [name, [each.operation, Object.keys(each.parameters).sort()]]),
    ),
  };
}

describe("a plan that Cloudify stored with the first release", () => {
  it("leads, by its old script paths, to the scripts that plugin.yaml names today", () => {
    const home = unpack();
    const store = new Store(home);
    const old = store.deployments.get("shipped").plan.nodes;
    store.close();
    rmSync(home, { recursive: true });
    const { nodes } = parsePlugin();
    const paths = old.flatMap(({ type, operations }) =>
      Object.entries(operations).flatMap(([name, { inputs }]) => {
        const today = nodes.find((node) => node.type === type)?.operations[name]?.inputs.script;
        return typeof inputs.script === "string" ? { type, name, found: currentScript(inputs.script), today } : [];
      }),
    );
    assert.ok(paths.length > 100);
    // If this fails after a script has moved, add it to plugin/moved-scripts.ts.
    assert.deepEqual(
      paths.filter(({ found, today }) => found !== today),
      [],
    );
  });
});

describe("a state folder of the first release", () => {
  let home: string;
  let manager: Manager;
  let store: Store;
  before(() => {
    home = unpack();
    assert.match(everythingIn(home), /hunter2-file/);
    manager = new Manager(home);
    store = new Store(home);
  });
  after(async () => {
    store.close();
    await manager.close();
    rmSync(home, { recursive: true });
  });

  for (const [id, file] of Object.entries({ shipped: "addons.yaml", own: join(FIXTURES, "blueprint/own.yaml") })) {
    it(`gives the ${id} blueprint's deployment what a new one has, and keeps what the blueprint overrides`, async () => {
      const today = await parseBlueprint(file);
      const { blueprint, plan } = store.deployments.get(id);
      for (const stored of [plan, blueprint.plan, manager.blueprints.get(id).plan]) {
        assert.deepEqual(abilities(stored), abilities(today));
      }
      assert.equal(blueprint.plan.inputs.worker_labels?.as_typed, true);
      const verify = await manager.executions.start(id, "verify", { dryRun: true, parameters: { machines: ["a"] } });
      assert.equal((await manager.executions.wait(verify.id)).finished_operations, 1);
    });
  }

  it("refuses a mistyped parameter of a workflow, which would otherwise run for real", async () => {
    for (const parameters of [{ plann: true }, { operation_kwargs: { plann: true } }]) {
      const request = { parameters, allowCustomParameters: true, dryRun: true };
      await assert.rejects(manager.executions.start("own", "upgrade", request), /"plann"\. Did you mean plan\?/);
    }
  });

  it("keeps its secrets, inputs, instances and history", () => {
    assert.equal(manager.secrets.get("login").value, "a key");
    assert.deepEqual(manager.deployments.get("own").inputs.worker_hosts, ["192.0.2.21", "192.0.2.22"]);
    assert.equal(manager.deployments.instances("own").filter(({ node_id }) => node_id === "worker").length, 1);
    assert.equal(manager.executions.list("shipped")[0]?.status, "terminated");
  });

  it("no longer holds an inline credential in plain text, and operations still get each", () => {
    assert.doesNotMatch(everythingIn(home), /hunter2/);
    const seen = ["shipped", "own"].map((id) => {
      const state = DeploymentState.load(store, id, "scratch");
      return state.deployment.plan.nodes.map(({ properties }) => state.evaluate(properties));
    });
    const expected = ["hunter2-file", "hunter2-url", "hunter2-blueprint", "hunter2-file"];
    assert.deepEqual(JSON.stringify(seen).match(/hunter2-\w+/g), expected);
  });

  it("still has the file that lay beside a blueprint", () => {
    const { files } = DeploymentState.load(store, "own", "scratch");
    assert.match(readFileSync(join(files, "secret.yaml"), "utf8"), /hunter2-beside/);
  });

  it("finds the inputs file that it was made from unchanged", async () => {
    const { inputs } = manager.blueprints.get("own").plan;
    const { values } = readInputs([join(FIXTURES, "inputs.yaml"), "secret_prefix=own_"], inputs);
    const found = await manager.differences("own", join(FIXTURES, "blueprint/own.yaml"), values);
    assert.deepEqual(found, { changed_inputs: [], blueprint_edits: [] });
  });

  it("is left as it is under a wrong key, and is brought up to date once the right one is back", async () => {
    const other = unpack();
    const key = readFileSync(join(other, "state.key"));
    writeFileSync(join(other, "state.key"), randomBytes(32));
    const second = new Manager(other);
    try {
      await assert.rejects(second.executions.start("own", "verify", { dryRun: true }), { code: "secret-unreadable" });
      assert.equal(second.deployments.list().length, 2);
      writeFileSync(join(other, "state.key"), key);
      await second.executions.wait((await second.executions.start("own", "verify", { dryRun: true })).id);
      assert.doesNotMatch(everythingIn(other), /hunter2/);
    } finally {
      await second.close();
      rmSync(other, { recursive: true });
    }
  });
});
