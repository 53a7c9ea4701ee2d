/** A server over the engine's test deployment `d`, with a token for each role. */
import type { FastifyInstance } from "fastify";
import { after, before } from "mocha";
import { ROLES, type Role } from "../../server/auth/roles.js";
import { Tokens } from "../../server/auth/tokens.js";
import { Users } from "../../server/auth/users.js";
import { API, createServer } from "../../server/server.js";
import { blueprint, Fixture, operation } from "../engine/fixture.js";

export const PASSWORD = "a long password";

const INPUTS = {
  status: {},
  upgrade: { version: { default: "" }, plan: { default: false } },
  maintain: { command: { default: "" }, reboot: { default: false }, machines: { default: [] } },
  backup: { plan: { default: false }, file: { default: "" }, passphrase_secret: { default: "" } },
  issue_kubeconfig: {},
};

function withWorkflows(): object {
  const base = blueprint() as Record<string, object>;
  const operations = Object.entries(INPUTS).map(([name, inputs]) => [name, operation(name, {}, inputs)]);
  const workflows = Object.keys(INPUTS).map((name) => [
    name,
    {
      mapping: "default_workflows.cloudify.plugins.workflows.execute_operation",
      parameters: { operation: { default: `kubeadm.${name}` }, operation_kwargs: { default: {} } },
    },
  ]);
  const Hub = { derived_from: "Thing", interfaces: { kubeadm: Object.fromEntries(operations) } };
  return {
    ...base,
    node_types: { ...base.node_types, Hub },
    node_templates: { ...base.node_templates, hub: { type: "Hub" } },
    workflows: Object.fromEntries(workflows),
  };
}

export class Team {
  engine!: Fixture;
  app!: FastifyInstance;
  readonly tokens = {} as Record<Role, string>;

  constructor() {
    before(async () => {
      this.engine = new Fixture();
      await this.engine.install(undefined, withWorkflows());
      const { settings } = this.engine.manager;
      const users = new Users(settings);
      for (const role of ROLES) {
        const user = users.mirror(role, role, role)!;
        this.tokens[role] = new Tokens(settings, users).create(user, { name: role }).value;
      }
      this.app = await createServer(this.engine.manager);
    });
    after(async () => {
      await this.app.close();
      await this.engine.close();
    });
  }

  /** `who` is a role, a token, or `name:password`. */
  async call(who: string, line: string, payload?: object) {
    const [method, path] = line.split(" ") as ["GET", string];
    const authorization = who.includes(":") ? `Basic ${btoa(who)}` : `Bearer ${this.tokens[who as Role] ?? who}`;
    const { statusCode, body } = await this.app.inject({
      method,
      url: API + path,
      payload,
      headers: { authorization },
    });
    return { http: statusCode, ...(body ? JSON.parse(body) : {}) };
  }

  /** Starts a workflow on `d`, and waits for it if it was admitted. */
  async run(who: string, workflow_id: string, parameters: object = {}, more = {}) {
    const answer = await this.call(who, "POST /executions", { deployment_id: "d", workflow_id, parameters, ...more });
    return answer.http === 201 ? { ...answer, ...(await this.engine.manager.executions.wait(answer.id)) } : answer;
  }
}
