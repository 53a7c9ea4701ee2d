import type { Drift } from "../context.js";

/** Something that an update would do. The same steps give the plan and the run. */
export interface Step {
  changes: string[];
  /** Those of its effects that cannot be undone. */
  losses?: string[];
  apply: () => Promise<unknown>;
}

export function stepIf(changes: string[], apply: Step["apply"]): Step[] {
  return changes.length > 0 ? [{ changes, apply }] : [];
}

export const changesOf = (steps: Step[]): string[] => steps.flatMap((step) => step.changes);

export async function applySteps(steps: Step[]): Promise<void> {
  for (const step of steps) await step.apply();
}

/** Both engines take any result of `check_drift` for drift, so without changes there must be none. */
export function driftOf(changes: string[], machine?: string): Drift | undefined {
  return changes.length > 0 ? { ...(machine ? { machine } : {}), changes } : undefined;
}

/** The drift of steps that may destroy something. */
export function driftWithLosses(parts: Pick<Step, "changes" | "losses">[]): Drift | undefined {
  const drift = driftOf(parts.flatMap(({ changes }) => changes));
  const losses = parts.flatMap((part) => part.losses ?? []);
  return drift && losses.length > 0 ? { ...drift, losses } : drift;
}
