import { asCall } from "./calls.js";
import { LIMITS } from "./limits.js";
import type { ScalableProperties } from "./plan.js";
import { show } from "./values.js";

type Counts = Partial<Record<keyof ScalableProperties, unknown>>;

/** Completes and checks instance counts. One that is still a function passes, until the plan is prepared. */
export function scalableProperties(
  counts: Counts,
  owner: string,
  complain: (fault: string) => void,
): ScalableProperties {
  const count = (key: keyof Counts, fallback: number): number => {
    const given = counts[key] ?? fallback;
    if (key === "max_instances" && (given === "UNBOUNDED" || given === -1)) return -1;
    const value = typeof given === "string" && /^\d+$/.test(given) ? Number(given) : given;
    if (asCall(value) || (Number.isInteger(value) && (value as number) >= 0)) return value as number;
    complain(`${key} of ${owner} must be a whole number from 0 up, not ${show(value)}.`);
    return fallback;
  };
  const [wanted, least, most] = [count("default_instances", 1), count("min_instances", 0), count("max_instances", -1)];
  // Each comparison with a function is false.
  if (wanted < least) complain(`${owner} needs at least ${least} instance${least === 1 ? "" : "s"}, not ${wanted}.`);
  const ceiling = most === -1 ? LIMITS.instances : most;
  if (wanted > ceiling) complain(`${owner} can have at most ${ceiling} instances, not ${wanted}.`);
  return {
    default_instances: wanted,
    current_instances: wanted,
    planned_instances: wanted,
    min_instances: least,
    max_instances: most,
  };
}
