/** A small deployment in a temporary home. Its one script calls back into the test. */
import { dump } from "js-yaml";
import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { Manager } from "../../orchestrator/manager/manager.js";
import type { Execution } from "../../orchestrator/store/resources.js";
import type { User } from "../../orchestrator/workflows/consent.js";
import type { Context, Properties } from "../../plugin/context.js";

type Behaviour = (ctx: Context) => unknown;

export const AGREES: User = { confirm: async () => "d", advice: "" };

const LIFECYCLE = ["create", "configure", "start", "stop", "delete", "heal", "check_drift", "update"];

export function operation(name: string, fields: Properties = {}, inputs: Properties = {}): Properties {
  const declared = { name: { default: name }, ...inputs };
  return {
    implementation: "step.ts",
    executor: "central_deployment_agent",
    max_retries: 0,
    inputs: declared,
    ...fields,
  };
}

/** A hub, and a group of hosts that each hold an app which depends on the hub. */
export function blueprint(fields: Properties = {}): Record<string, Properties | string | string[]> {
  const interfaces = {
    "cloudify.interfaces.lifecycle": Object.fromEntries(LIFECYCLE.map((name) => [name, operation(name, fields)])),
    "cloudify.interfaces.validation": { check_status: operation("check_status"), delete: operation("guard") },
  };
  const properties = { setting: { default: "" } };
  const own = {
    ...interfaces,
    test: { patch: operation("patch", {}, { level: { type: "integer", description: "How far.", default: 1 } }) },
  };
  const onHub = { type: "cloudify.relationships.depends_on", target: "hub" };
  return {
    tosca_definitions_version: "cloudify_dsl_1_5",
    imports: ["cloudify/types/types.yaml"],
    inputs: { count: { type: "integer", default: 1 }, setting: { type: "string", default: "a" } },
    node_types: {
      Thing: { derived_from: "cloudify.nodes.Root", properties, interfaces: own },
      Host: {
        derived_from: "cloudify.nodes.Compute",
        properties: { agent_config: { default: { install_method: "none" } } },
        interfaces,
      },
    },
    node_templates: {
      hub: { type: "Thing" },
      host: { type: "Host", relationships: [onHub] },
      app: {
        type: "Thing",
        properties: { setting: { get_input: "setting" } },
        relationships: [{ type: "cloudify.relationships.contained_in", target: "host" }, onHub],
      },
    },
    groups: { pool: { members: ["host", "app"] } },
    policies: {
      pool: {
        type: "cloudify.policies.scaling",
        properties: { default_instances: { get_input: "count" }, min_instances: 1, max_instances: 5 },
        targets: ["pool"],
      },
    },
    outputs: { address: { value: { get_attribute: ["hub", "address"] } } },
  };
}

export async function until(condition: () => unknown): Promise<void> {
  const deadline = Date.now() + 50_000;
  while (!condition()) {
    if (Date.now() > deadline) throw new Error(`Still false: ${condition.toString()}`);
    await sleep(10);
  }
}

export function untilAborted({ signal }: Context): Promise<never> {
  return new Promise((_resolve, reject) => {
    signal.throwIfAborted();
    signal.addEventListener("abort", () => reject(signal.reason));
  });
}

export class Fixture {
  readonly folder = mkdtempSync(join(tmpdir(), "kubewright-engine-"));
  readonly manager = new Manager(join(this.folder, "home"));
  /** `node.operation` of every attempt. */
  trace: string[] = [];
  /** By `node.operation`. */
  on: Record<string, Behaviour> = {};

  constructor() {
    writeFileSync(join(this.folder, "step.ts"), "export default (ctx: unknown) => globalThis.kubewrightStep(ctx);");
    const kubewrightStep = (ctx: Context): unknown => {
      const step = `${ctx.node.id}.${String(ctx.inputs.name)}`;
      this.trace.push(step);
      return this.on[step]?.(ctx);
    };
    Object.assign(globalThis, { kubewrightStep });
  }

  async upload(document: object, id = "b"): Promise<void> {
    writeFileSync(join(this.folder, "blueprint.yaml"), dump(document));
    await this.manager.blueprints.upload(id, join(this.folder, "blueprint.yaml"));
  }

  async deploy(inputs: Properties = {}, document: object = blueprint()): Promise<void> {
    await this.upload(document);
    this.manager.deployments.create("d", { blueprintId: "b", inputs });
  }

  async install(inputs?: Properties, document?: object): Promise<void> {
    await this.deploy(inputs, document);
    const { error } = await this.run("install");
    if (error) throw new Error(error);
  }

  async start(workflow: string, parameters: Properties = {}): Promise<string> {
    this.trace = [];
    return (await this.manager.executions.start("d", workflow, { parameters, user: AGREES })).id;
  }

  async run(workflow: string, parameters?: Properties): Promise<Execution> {
    return this.manager.executions.wait(await this.start(workflow, parameters));
  }

  /** Waits for the end of an execution that is being started. */
  async ended(starting: Promise<Execution>): Promise<Execution> {
    return this.manager.executions.wait((await starting).id);
  }

  states(node: string): string[] {
    return this.instances(node).map(({ state }) => state);
  }

  ids(node: string): string[] {
    return this.instances(node).map(({ id }) => id);
  }

  instances(node: string) {
    return this.manager.deployments.instances("d").filter(({ node_id }) => node_id === node);
  }

  /** The trace without checks. */
  get changes(): string[] {
    return this.trace.filter((step) => !step.includes(".check_"));
  }

  async close(): Promise<void> {
    await this.manager.close();
    rmSync(this.folder, { recursive: true, force: true });
  }
}

export function failWith(error: Error): () => never {
  return () => {
    throw error;
  };
}

/** The bytes of all files of a folder. Another process reads them: closing a file would drop SQLite's locks on it. */
export function everythingIn(folder: string): string {
  const words = [folder, "-type", "f", "-exec", "cat", "{}", "+"];
  return execFileSync("find", words, { encoding: "latin1", maxBuffer: Infinity });
}
