/** Which workflows an operator may run, and with what. Whatever is not listed here needs an admin. */
import { isDeepStrictEqual } from "node:util";
import { isMapping, own } from "../../orchestrator/dsl/values.js";
import type { Workflow } from "../../orchestrator/store/resources.js";
import type { Properties } from "../../plugin/context.js";
import { requireRole, type Caller } from "./roles.js";

/** These change inputs, run any operation, read a file on the server, issue a credential or decide whom to trust. */
const ADMIN_WORKFLOWS = ["update", "execute_operation", "restore", "issue_kubeconfig", "trust", "adopt"];

/** An import written `name--path` puts `name--` before its workflows. */
const NAMESPACE = /^.*--/;

const SELECTION = ["type_names", "node_ids", "node_instance_ids"];
const DRAIN = ["force", "drain_timeout"];

/** None of these names a path, a secret, a script or a command. Any other workflow runs with its defaults only. */
const OPERATOR_PARAMETERS: Record<string, string[]> = {
  install: SELECTION,
  uninstall: [...SELECTION, ...DRAIN, "ignore_failure"],
  start: SELECTION,
  stop: SELECTION,
  restart: SELECTION,
  check_status: SELECTION,
  check_drift: SELECTION,
  heal: [...DRAIN, "node_instance_id", "allow_reinstall", "check_status"],
  scale: [
    ...DRAIN,
    "scalable_entity_name",
    "delta",
    "count",
    "include_instances",
    "exclude_instances",
    "ignore_failure",
    "rollback_if_failed",
  ],
  upgrade: [...DRAIN, "plan", "version", "stop_after"],
  maintain: [...DRAIN, "plan", "reboot", "machines"],
  backup: ["plan"],
  renew_certificates: ["plan"],
  rotate_encryption_key: ["plan"],
  verify: ["machines"],
  reclaim: ["machines"],
};

/** Undefined if an operator may not run the workflow at all. */
export function operatorParameters(workflow: string): string[] | undefined {
  const name = workflow.replace(NAMESPACE, "");
  return ADMIN_WORKFLOWS.includes(name) ? undefined : (own(OPERATOR_PARAMETERS, name) ?? []);
}

export function isOperatorParameter(name: string): boolean {
  return Object.values(OPERATOR_PARAMETERS).some((names) => names.includes(name));
}

/** The engine reads text in brackets or braces as YAML, and a mapping may be a function such as get_secret. */
function isPlain(value: unknown): boolean {
  if (Array.isArray(value)) return value.every(isPlain);
  return typeof value === "string" ? /^[\w.:,+% -]*$/.test(value) : !isMapping(value);
}

export function checkMayRun(caller: Caller, workflow: string, parameters: Properties): void {
  const allowed = operatorParameters(workflow);
  requireRole(caller, allowed ? "operator" : "admin", `The workflow ${workflow}`);
  for (const [name, value] of Object.entries(parameters)) {
    if (!allowed?.includes(name)) requireRole(caller, "admin", `The parameter ${name} of ${workflow}`);
    if (!isPlain(value)) requireRole(caller, "admin", `Anything but names and numbers in ${name}`);
  }
}

/** Works out from an execution's stored parameters which of them were given, and not filled in. */
export function givenParameters(stored: Properties, workflow: Workflow | undefined, filledIn: Properties): Properties {
  const { operation_kwargs: kwargs, allow_kwargs_override: _override, ...rest } = stored;
  const declared = { ...workflow?.parameters, ...workflow?.operation_inputs };
  const isDefault = (name: string, value: unknown) =>
    [own(declared, name)?.default, own(filledIn, name)].some((each) => isDeepStrictEqual(value, each));
  const entries = [...Object.entries(rest), ...Object.entries(kwargs ?? {})];
  return Object.fromEntries(entries.filter(([name, value]) => !isDefault(name, value)));
}
