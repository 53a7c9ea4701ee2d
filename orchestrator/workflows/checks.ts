/** check_status and check_drift. Their results are kept in each instance's system properties, as Cloudify does. */
import type { Drift } from "../../plugin/context.js";
import type { Problem } from "../../plugin/errors.js";
import type { InstanceRecord } from "../store/records.js";
import { Failure } from "./failure.js";
import { lifecycle } from "./lifecycle.js";
import type { Run } from "./run.js";

export const CHECK_STATUS = "cloudify.interfaces.validation.check_status";
export const CHECK_DRIFT = lifecycle("check_drift");

type Check = keyof InstanceRecord["system_properties"];

export function recordCheck(run: Run, instance: InstanceRecord, check: Check, ok: boolean, result: unknown): void {
  const task = check === "status" ? CHECK_STATUS : CHECK_DRIFT;
  const entry = { ok, timestamp: new Date().toISOString(), task, result: run.state.masker.json(result ?? null) };
  run.state.edit(instance, { system_properties: { ...instance.system_properties, [check]: entry } });
}

/** Returns what is wrong; nothing for a healthy instance, or for one without a check. */
export async function checkStatus(run: Run, instance: InstanceRecord, halt: AbortSignal): Promise<Problem[]> {
  try {
    const result = await run.operation(instance, CHECK_STATUS, { halt, failFast: true, isCheck: true });
    recordCheck(run, instance, "status", true, result);
    return [];
  } catch (error) {
    if (!(error instanceof Failure)) throw error;
    recordCheck(run, instance, "status", false, error.message);
    return error.problems;
  }
}

export async function checkDrift(run: Run, instance: InstanceRecord, halt: AbortSignal): Promise<Drift[]> {
  try {
    const drift = asDrift(await run.operation(instance, CHECK_DRIFT, { halt, failFast: true }));
    recordCheck(run, instance, "configuration_drift", true, drift.length > 0 ? drift : null);
    return run.state.masker.json(drift);
  } catch (error) {
    if (error instanceof Failure) recordCheck(run, instance, "configuration_drift", false, error.message);
    throw error;
  }
}

/** Under Cloudify any result that Python finds true means drift, so a user's script may return other shapes. */
export function asDrift(result: unknown): Drift[] {
  if (Array.isArray(result)) return result.flatMap(asDrift);
  if (!result) return [];
  if (typeof result !== "object") return [{ changes: [typeof result === "string" ? result : "has drifted"] }];
  if ("changes" in result && Array.isArray(result.changes)) {
    const { changes, losses = [] } = result as Drift;
    return changes.length + losses.length > 0 ? [result as Drift] : [];
  }
  return Object.keys(result).length > 0 ? [{ changes: [JSON.stringify(result)] }] : [];
}
