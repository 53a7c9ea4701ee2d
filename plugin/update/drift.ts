import type { Drift } from "../context.js";

/** Both engines take any result of `check_drift` for drift, so without changes there must be none. */
export function driftOf(changes: string[], machine?: string): Drift | undefined {
  return changes.length > 0 ? { ...(machine ? { machine } : {}), changes } : undefined;
}
