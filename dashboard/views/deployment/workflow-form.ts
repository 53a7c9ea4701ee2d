/** What the form of a workflow asks for. */
import { hasRole } from "../../api/client.js";
import type { Values, Workflow } from "../../api/resources.js";
import { schemaOf, type Schema } from "../../forms/schema.js";
import { readText } from "../../forms/values.js";
import { addressOf, isCluster, type DeploymentView } from "./view.js";

/** These run only after their plan has been shown. */
const PLANNED = ["upgrade", "backup", "verify", "maintain"];
const REINSTALL = ["allow_reinstall", "force_reinstall", "ignore_failure", "diagnose_value"];
const WRAPPER = ["operation", "operation_kwargs", "allow_kwargs_override"];
/** Anybody can send a link, so it must not fill in a command, or a field that is folded away. */
const LINKED = ["scalable_entity_name", "delta", "include_instances", "node_instance_id"];
const BACKUP_HINTS: Record<string, string> = {
  file: "The archive, or a folder for it, on the server. The default is the folder backups in the server's state.",
  passphrase_secret: "The secret that holds the archive's passphrase. The default is backup_passphrase.",
};

export interface WorkflowForm {
  schema: Schema;
  preset: Values;
  /** Parameters that are sent, and not shown. */
  fixed: Values;
  upFront: string[];
  isPlanned: boolean;
}

function choice(labels: [value: string, label: string][]): Schema {
  return { type: "string", enum: labels.map(([value]) => value), "x-labels": Object.fromEntries(labels) };
}

/** Fields that are picked from what the deployment has. */
function choicesOf({ deployment, instances, status }: DeploymentView, workflow: string): Record<string, Schema> {
  const pools = Object.entries(deployment.scaling_groups).map(([name, { properties }]): [string, string] => [
    name,
    `${name} (now ${properties.current_instances})`,
  ]);
  const hosts = instances
    .filter(({ id, host_id }) => id === host_id)
    .map((host): [string, string] => [host.id, `${addressOf(host) ?? host.id} (${host.node_id})`]);
  if (workflow === "heal")
    return {
      node_instance_id: { ...choice([["", "Every unhealthy machine"], ...hosts]), description: "The machine to heal." },
    };
  if (workflow === "upgrade") {
    return {
      version: {
        description: `The release to upgrade to. The cluster runs ${status?.report?.version ?? "an unknown one"}.`,
      },
      stop_after: choice([
        ["", "Every node"],
        ["masters", "The masters"],
        ["canary", "The masters and one worker"],
      ]),
    };
  }
  if (workflow !== "scale" || pools.length === 0) return { machines: { type: "array", items: { type: "string" } } };
  return {
    scalable_entity_name: { ...choice(pools), description: "The pool to scale." },
    include_instances: {
      ...choice([["", "The newest"], ...hosts]),
      description: "The machine to remove first, when scaling in.",
    },
  };
}

export function workflowForm(view: DeploymentView, workflow: Workflow, query: Record<string, string>): WorkflowForm {
  const { name, parameters, operation_inputs, operator_parameters = [] } = workflow;
  const wrapsOperation = parameters.operation?.default !== undefined;
  const isPlanned = PLANNED.includes(name) && (name === "verify" || "plan" in operation_inputs);
  const neverReinstalls = name === "heal" && isCluster(view.deployment);
  const hidden = [
    ...(wrapsOperation ? WRAPPER : []),
    ...(neverReinstalls ? REINSTALL : []),
    ...(isPlanned ? ["plan"] : []),
  ];
  const definitions = Object.entries({ ...operation_inputs, ...parameters }).filter(
    ([key]) => !hidden.includes(key) && (hasRole("admin") || operator_parameters.includes(key)),
  );
  const { properties = {}, required } = schemaOf(Object.fromEntries(definitions));
  const hints = Object.entries(name === "backup" ? BACKUP_HINTS : {}).map(
    ([key, description]) => [key, { description }] as const,
  );
  for (const [key, closer] of [...Object.entries(choicesOf(view, name)), ...hints]) {
    if (key in properties) properties[key] = { ...properties[key], ...closer };
  }
  const linked = Object.entries(query)
    .filter(([key]) => LINKED.includes(key))
    .map(([key, text]) => [key, readText(text, properties[key]?.type === "integer")] as const);
  return {
    schema: { properties, required },
    preset: {
      ...("workers" in view.deployment.scaling_groups && { scalable_entity_name: "workers" }),
      ...Object.fromEntries(linked),
    },
    fixed: neverReinstalls ? { allow_reinstall: false } : {},
    upFront: [...LINKED, ...Object.keys(operation_inputs)],
    isPlanned,
  };
}
