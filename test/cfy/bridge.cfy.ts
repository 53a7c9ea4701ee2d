import assert from "node:assert/strict";
import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, before, describe, it } from "mocha";
import { fails, ROOT, succeeds, until, Workplace, type Running } from "./cloudify.js";

describe("the wagon, in a clean environment under local cfy", () => {
  let place: Workplace;
  let installed: string;

  function act(kwargs: object, env?: NodeJS.ProcessEnv): Running {
    const parameters = {
      operation: "test.act",
      node_ids: ["part"],
      operation_kwargs: kwargs,
      allow_kwargs_override: true,
    };
    return place.start(
      ["executions", "start", "execute_operation", "-b", "one", "-p", JSON.stringify(parameters)],
      env,
    );
  }

  before(async () => {
    place = new Workplace();
    await place.installWagon();
    installed = await place.cfy("install", place.fixture("small"), "-b", "one");
  });
  after(() => place.close());

  it("comes with plugin.yaml, and has the version that this names", () => {
    const [, wagon, yaml] = readdirSync(join(place.folder, "plugin")).sort();
    const version = /package_version: "?([\d.]+)/.exec(readFileSync(join(place.folder, "plugin", yaml!), "utf8"))?.[1];
    assert.equal(wagon, `kubewright-${version}-py3-none-any.wgn`);
  });

  it("comes with blueprints that import the uploaded plugin", () => {
    const blueprint = readFileSync(join(place.folder, "plugin/blueprints/cluster.yaml"), "utf8");
    assert.match(blueprint, /^imports:\n {2}- cloudify\/types\/types.yaml\n {2}- plugin:kubewright\n/m);
  });

  it("has the licences of the packages in it", () => {
    const packages = join(place.folder, "venv/lib/python3.11/site-packages");
    const paths = readdirSync(packages, { recursive: true, encoding: "utf8" });
    const notices = readFileSync(
      join(
        packages,
        paths.find((path) => path.endsWith("THIRD-PARTY-NOTICES"))!,
      ),
      "utf8",
    );
    for (const name of ["ssh2", "axios", "zod"])
      assert.match(notices, new RegExp(`^# ${name}\\b[^]{0,200}Copyright`, "m"));
    assert.doesNotMatch(notices, /no licence text/);
  });

  it("can load every shipped script without node_modules", async () => {
    const js = join(place.folder, "venv/lib/python3.11/site-packages/kubewright_bridge/js/dist/scripts");
    const scripts = readdirSync(join(ROOT, "scripts"), { recursive: true, encoding: "utf8" })
      .filter((file) => file.endsWith(".ts"))
      .map((file) => join(js, file.replace(/ts$/, "js")));
    const load = "for (const file of process.argv.slice(1)) console.log(typeof (await import(file)).default)";
    const kinds = await succeeds(place.run(process.execPath, ["--input-type=module", "-e", load, ...scripts]));
    assert.equal(kinds, "function\n".repeat(scripts.length));
  });

  it("carries back logs, and keeps secrets in the local store", async () => {
    assert.match(installed, /the base says hello/);
    assert.equal(await place.kubewright("plugin", "secrets", "get", "made_by_operation"), "s3cret-value");
  });

  it("loses no write when operations race for one instance", async () => {
    const blueprint = join(place.folder, "small/blueprint.yaml");
    await place.cfy("install", blueprint, "-b", "many", "-i", '{"count": 3}');
    assert.match(await place.cfy("deployments", "outputs", "-b", "many"), /"tally": 15/);
  });

  it("gives the whole context, and does not take what a script prints for a message", async () => {
    const file = join(place.folder, "context.json");
    assert.match(await succeeds(act({ act: "describe", file, typed: [1, true, null] })), /printed, not returned/);
    const ctx = JSON.parse(readFileSync(file, "utf8"));
    assert.deepEqual(
      [ctx.deploymentId, ctx.workflow, ctx.parameters.operation],
      ["one", "execute_operation", "test.act"],
    );
    assert.deepEqual(ctx.inputs.typed, [1, true, null]);
    assert.deepEqual([ctx.node.properties.echo, ctx.node.typeHierarchy.at(-1)], ["hello", "test.Part"]);
    assert.deepEqual([ctx.instance.nodeId, ctx.instance.state], ["part", "started"]);
    assert.deepEqual(ctx.targets[0].relationship, ["cloudify.relationships.depends_on"]);
    assert.equal(ctx.targets[0].node.properties.greeting, "hello");
    assert.deepEqual(ctx.base, { said: "hello", tally: 5 });
    assert.deepEqual([ctx.deployment.nodes.length, ctx.deployment.instances.length], [2, 2]);
  });

  it("retries on request and after an unexpected error", async () => {
    assert.match(await succeeds(act({ act: "retry" })), /not yet[^]*a passing fault[^]*attempt 2/);
  });

  it("does not retry a coded error, and hides the secrets in it", async () => {
    const output = await fails(act({ act: "refuse" }));
    assert.match(output, /\[refused\] \[hidden\] is wrong/);
    assert.doesNotMatch(output, /attempt 1|s3cret-value/);
  });

  it("reports a crash of Node with its last output", async () => {
    assert.match(await fails(act({ act: "crash" })), /status 7 and no result\.\nlast words/);
  });

  it("names a script that does not exist", async () => {
    assert.match(await fails(act({ script: "scripts/none.ts" })), /\[script-not-found\] scripts\/none\.ts/);
  });

  it("explains a missing or old node", async () => {
    const KUBEWRIGHT_NODE = join(place.folder, "old-node");
    assert.match(await fails(act({}, { KUBEWRIGHT_NODE })), /\[node-missing\].*KUBEWRIGHT_NODE/);
    writeFileSync(KUBEWRIGHT_NODE, "#!/bin/sh\necho v20.9.0\n", { mode: 0o755 });
    assert.match(await fails(act({}, { KUBEWRIGHT_NODE })), /\[node-too-old\].*v20\.9\.0.*20\.19/);
  });

  for (const signal of ["SIGTERM", "SIGKILL"] as const) {
    it(`aborts the operation and ends Node when cfy gets ${signal}`, async () => {
      const file = join(place.folder, signal);
      const running = act({ act: "wait", file });
      const pid = await until("the operation runs", () => existsSync(file) && Number(readFileSync(file, "utf8")));
      running.child.kill(signal);
      await until("Node has ended", () => !isRunning(Number(pid)));
      assert.ok(existsSync(`${file}.aborted`));
    });
  }
});

/** In a container an orphan may stay a zombie. */
function isRunning(pid: number): boolean {
  try {
    return !/^State:\s+Z/m.test(readFileSync(`/proc/${pid}/status`, "utf8"));
  } catch {
    return false;
  }
}
