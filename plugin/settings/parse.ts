import type { z } from "zod";
import { KubewrightError } from "../errors.js";

/** `key:` with nothing after it is null, of which zod would say "expected string, received null". */
export const explainEmpty: z.core.$ZodErrorMap = ({ input }) =>
  input === null ? "is empty: give it a value, or remove it" : undefined;

/** Validates properties or operation inputs, and reports every fault at once. */
export function parseSettings<T>(schema: z.ZodType<T>, value: unknown, inputOf = (key: string): string => key): T {
  const result = schema.safeParse(value, { error: explainEmpty });
  if (result.success) return result.data;
  const faults = result.error.issues.map(({ path: [key = "", ...rest], message }) => ({
    input: [inputOf(String(key)), ...rest.map(String)].join("."),
    message,
  }));
  throw new KubewrightError({
    code: "bad-setting",
    message: faults.map(({ input, message }) => `${input}: ${message}`).join("\n"),
    advice: "Correct the inputs and run the command again.",
    input: inputOf(String(result.error.issues[0]?.path[0] ?? "")),
    faults,
  });
}
