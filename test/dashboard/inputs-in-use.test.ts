import assert from "node:assert/strict";
import { describe, it } from "mocha";
import type { Deployment, Status } from "../../dashboard/api/resources.js";
import type { Schema } from "../../dashboard/forms/schema.js";
import { inputsInUse } from "../../dashboard/views/deployment/inputs-in-use.js";
import { SHIPPED } from "../../plugin/blueprint/layout.js";
import { inputsSchema } from "../../plugin/blueprint/schema.js";

describe("the Inputs tab", () => {
  it("shows the counts and the dns_domain that the cluster uses, and not those that were asked for", () => {
    const group = (current_instances: number) => ({ properties: { current_instances } });
    const deployment = {
      was_installed: true,
      inputs: { worker_count: 2, dns_domain: "asked.example", worker_pools: { db: { hosts: ["a", "b"], count: 1 } } },
      scaling_groups: { workers: group(3), db: group(2) },
    } as unknown as Deployment;
    const status = { report: { settingsInUse: { dns_domain: "cluster.local" } } } as unknown as Status;
    const { schema, current, preset } = inputsInUse(
      deployment,
      status,
      inputsSchema(SHIPPED["cluster.yaml"]) as Schema,
    );
    assert.deepEqual(
      { ...current, ...preset },
      { worker_count: 3, dns_domain: "cluster.local", worker_pools: { db: { hosts: ["a", "b"], count: 2 } } },
    );
    assert.deepEqual(
      [schema.properties?.worker_count?.readOnly, schema.properties?.dns_domain?.readOnly],
      [true, true],
    );
  });
});
