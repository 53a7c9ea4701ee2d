/** Cloudify gives a workflow's parameters to the workflow alone. This passes them on to the operation. */
import { isDeepStrictEqual } from "node:util";
import type { Properties } from "../plugin/context.js";
import { KubewrightError } from "../plugin/errors.js";
import type { Start } from "./protocol.js";

const STOCK = "cloudify.plugins.workflows.";
/** A manager's own scale and uninstall do not declare these. Operations read them from `ctx.parameters`. */
const DRAIN_OPTIONS = ["force", "drain_timeout"];
const DRAINING = ["scale_entity", "uninstall", "stop", "restart", "auto_heal_reinstall_node_subgraph"];

/** The facts of the Context, with each parameter that names an input of the operation moved into the inputs. */
export function withParameters(start: Start): Start["context"] {
  const { context, operation, workflow, ownScript } = start;
  if (!workflow.operation?.startsWith(STOCK)) return context;
  const runsOneOperation = workflow.operation === `${STOCK}execute_operation`;
  const inputNames = runsOneOperation ? operation.inputs.filter((name) => name !== "script") : [];
  if (ownScript === null) refuseUnknown(start, inputNames);

  const kwargs = (context.parameters.operation_kwargs ?? {}) as Properties;
  const [parameters, inputs] = [{ ...context.parameters }, { ...context.inputs }];
  for (const name of inputNames.filter((name) => name in parameters)) {
    const value = likeDefault(parameters[name], inputs[name]);
    delete parameters[name];
    // Cloudify fills in the defaults, which must not replace what operation_kwargs or the blueprint says.
    if (isDeepStrictEqual(value, workflow.parameters?.[name]?.default)) continue;
    if (name in kwargs && !isDeepStrictEqual(kwargs[name], value))
      refuse(`The parameter ${name} and operation_kwargs.${name} differ.`, "Give only one of them.");
    inputs[name] = value;
  }
  return { ...context, parameters, inputs };
}

/** A mistyped `plan` must not start the real thing. */
function refuseUnknown({ context, operation, workflow }: Start, inputNames: string[]): void {
  const { confirm, ...given } = context.parameters;
  // `kubewright serve` wants this one, and a script may be written for both.
  if (confirm !== undefined && confirm !== context.deploymentId)
    refuse(`The parameter confirm does not name this deployment, ${context.deploymentId}.`, "Check the deployment.");
  const drains = DRAINING.some((name) => workflow.operation === STOCK + name);
  const known = new Set([...Object.keys(workflow.parameters ?? {}), ...inputNames, ...(drains ? DRAIN_OPTIONS : [])]);
  const unknown = [
    ...Object.keys(given).filter((name) => !known.has(name)),
    // The start and stop of some types have inputs that those of others lack.
    ...Object.keys(given.operation_kwargs ?? {}).filter(
      (name) => operation.name.startsWith("kubeadm.") && !operation.inputs.includes(name),
    ),
  ];
  if (unknown.length === 0) return;
  refuse(
    `The workflow ${context.workflow} has no parameter ${unknown.join(", ")}.`,
    `\`cfy workflows get ${context.workflow} -d ${context.deploymentId}\` describes its parameters.`,
  );
}

/** Cloudify leaves an undeclared parameter as the text that was typed. */
function likeDefault(value: unknown, input: unknown): unknown {
  if (typeof value !== "string") return value;
  if (typeof input === "boolean" && /^(true|false)$/i.test(value)) return value.toLowerCase() === "true";
  return typeof input === "number" && /^\d+$/.test(value) ? Number(value) : value;
}

function refuse(message: string, advice: string): never {
  throw new KubewrightError({ code: "bad-parameters", message, advice: `${advice} No machine was changed.` });
}
