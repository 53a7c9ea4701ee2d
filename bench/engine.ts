/** The groups that need no host: the CLI's start, and the engine's own cost. */
import assert from "node:assert/strict";
import { cpSync, mkdtempSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { dump } from "js-yaml";
import { alternate, Cli, pythonTool, type Sample, type BenchOptions, timed } from "./measure.js";
import { median, printLimit, printTimes } from "./table.js";

/** One start is short and noisy, so each run stands for this many. */
const STARTS_PER_RUN = 7;

export async function help({ runs, folder }: BenchOptions): Promise<void> {
  const cli = new Cli(folder);
  const contenders = { ours: () => cli.run(["--help"]), node: () => timed([process.execPath, "-e", "0"]) };
  const { ours, node } = await alternate(runs * STARTS_PER_RUN, contenders, true);
  printTimes("`kubewright --help`", ours, "`node -e 0`", node, 3);
}

export async function engine({ runs, folder }: BenchOptions): Promise<void> {
  const { small, cfy, large } = await alternate(runs, {
    small: () => installEmbedded(folder, 1000),
    cfy: () => installWithCfy(folder, 1000),
    large: () => installEmbedded(folder, 10_000),
  });
  const memory = (samples: Sample[]): number[] => samples.map((sample) => sample.peakMegabytes);
  printTimes("Install 1,000 instances", small, "`cfy install`, 10 threads", cfy, 0.2);
  printLimit("Its peak memory", memory(small), " MB", 200, `\`cfy\`: ${Math.round(median(memory(cfy)))} MB`);
  printTimes("Install 10,000 instances", large, "our 1,000", small, 12);
  printLimit("Its peak memory", memory(large), " MB", 600);
}

async function installEmbedded(folder: string, count: number): Promise<Sample> {
  const directory = mkdtempSync(join(folder, "blueprint-"));
  writeFileSync(join(directory, "empty.js"), "export default async function () {}\n");
  const blueprint = writeBlueprint(directory, count, {
    implementation: "empty.js",
    executor: "central_deployment_agent",
  });
  const cli = new Cli(folder);
  const sample = await cli.run(["install", blueprint, "-d", "bench"]);
  assertStarted(await cli.run(["node-instances", "list", "--json"]), count);
  return sample;
}

/** Cloudify's cheapest operation is a Python function in its own process, so that is what it gets. */
async function installWithCfy(folder: string, count: number): Promise<Sample> {
  const directory = mkdtempSync(join(folder, "blueprint-"));
  writeFileSync(join(directory, "empty.py"), "def run(**_):\n    pass\n");
  const plugins = { own: { executor: "central_deployment_agent", install: false } };
  const blueprint = writeBlueprint(directory, count, { implementation: "own.empty.run" }, { plugins });
  const cfy = join(pythonTool("cfy"), "cfy");
  const env = { CFY_WORKDIR: mkdtempSync(join(folder, "cfy-")), PYTHONPATH: directory };
  const sample = await timed([cfy, "install", blueprint, "-b", "bench", "--task-thread-pool-size", "10"], env);
  assertStarted(await timed([cfy, "node-instances", "-b", "bench"], env), count);
  return sample;
}

function writeBlueprint(directory: string, count: number, operation: object, sections: object = {}): string {
  cpSync("cloudify", join(directory, "cloudify"), { recursive: true });
  const template = {
    type: "cloudify.nodes.Root",
    capabilities: { scalable: { properties: { default_instances: count } } },
    interfaces: { "cloudify.interfaces.lifecycle": { create: operation, configure: operation, start: operation } },
  };
  const blueprint = {
    tosca_definitions_version: "cloudify_dsl_1_5",
    imports: ["cloudify/types/types.yaml"],
    ...sections,
    node_templates: { empty: template },
  };
  writeFileSync(join(directory, "blueprint.yaml"), dump(blueprint, { noRefs: true }));
  return join(directory, "blueprint.yaml");
}

/** The listing comes from a new process, so it shows what was stored. */
function assertStarted({ stdout }: Sample, count: number): void {
  assert.equal(stdout.match(/"state": ?"started"/g)?.length, count, "Not every instance is stored as started.");
}
