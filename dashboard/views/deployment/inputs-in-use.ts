/** Stored inputs are what was asked for. A scale changes no count in them, and some cannot change after the install. */
import type { Deployment, Status, Values } from "../../api/resources.js";
import { isMapping, type Schema } from "../../forms/schema.js";
import { isSame } from "../../forms/values.js";

const FIXED = "It is fixed once the cluster is installed.";
const SCALED = "How many machines the pool has now. Scale changes that.";

export function inputsInUse(
  deployment: Deployment,
  status: Status | undefined,
  schema: Schema,
): { schema: Schema; current: Values; preset: Values } {
  const properties = { ...schema.properties };
  const stored = Object.entries(deployment.inputs).filter(([name, value]) => !isSame(value, properties[name]?.default));
  const current = Object.fromEntries(structuredClone(stored));
  if (!deployment.was_installed) return { schema, current, preset: {} };

  for (const [name, property] of Object.entries(properties)) {
    if (property["x-frozen"])
      properties[name] = { ...property, readOnly: true, description: `${property.description} ${FIXED}` };
  }
  for (const [pool, group] of Object.entries(deployment.scaling_groups)) {
    const count = group.properties.current_instances;
    const name = `${pool.replace(/s$/, "")}_count`;
    const entry = isMapping(current.worker_pools) && current.worker_pools[pool];
    if (isMapping(entry)) entry.count = count;
    else if (name in properties) {
      current[name] = count;
      properties[name] = { ...properties[name], readOnly: true, description: SCALED };
    }
  }
  // As a preset, the next update stores these, which ends the warning that they differ.
  return { schema: { ...schema, properties }, current, preset: status?.report?.settingsInUse ?? {} };
}
