import { waitFor } from "../../../lab/system/programs.js";

/** Calls `check` until it neither throws nor returns false, and returns its result. The deadline is in seconds. */
export function eventually<T>(check: () => T | Promise<T>, deadlineSeconds = 300): Promise<T> {
  return waitFor("a condition", deadlineSeconds, async () => {
    const result = await check();
    if (result === false) throw new Error(`still false: ${check.toString()}`);
    return result;
  });
}
