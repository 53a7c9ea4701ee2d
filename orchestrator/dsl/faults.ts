import { KubewrightError } from "../../plugin/errors.js";

/** A problem with what was given for an input or parameter. */
export interface Fault {
  code: "unknown-input" | "missing-input" | "invalid-input" | "constraint-violated";
  message: string;
  input?: string | undefined;
  /** `file:line`. */
  location?: string | undefined;
}

/** Reports all faults in one error, which has the code of the first. */
export function throwFaults(faults: readonly Fault[]): void {
  const [first] = faults;
  if (!first) return;
  const lines = new Set(faults.map(({ location, message }) => (location ? `${location}: ${message}` : message)));
  throw new KubewrightError({
    code: first.code,
    message: [...lines].join("\n"),
    advice: `Correct ${lines.size === 1 ? "this" : `these ${lines.size} problems`} and try again. Nothing was changed.`,
    faults: faults.flatMap(({ input, message }) => (input ? { input, message } : [])),
    // With the input's name a caller would add the location, which must not appear twice or on the wrong line.
    ...(lines.size === 1 && !first.location && first.input ? { input: first.input } : {}),
  });
}
