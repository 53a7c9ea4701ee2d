import assert from "node:assert/strict";
import { describe, it } from "mocha";
import type { Workflow } from "../../dashboard/api/resources.js";
import type { DeploymentView } from "../../dashboard/views/deployment/view.js";
import { workflowForm } from "../../dashboard/views/deployment/workflow-form.js";

describe("the form of a workflow", () => {
  it("takes the chosen machine from a link, and no command or folded field", () => {
    const view = { deployment: { scaling_groups: {}, workflows: [] }, instances: [] } as unknown as DeploymentView;
    const workflow = { name: "heal", parameters: {}, operation_inputs: {} } as unknown as Workflow;
    const query = { node_instance_id: "host_1", force: "true", command: "id" };
    assert.deepEqual(workflowForm(view, workflow, query).preset, { node_instance_id: "host_1" });
  });
});
