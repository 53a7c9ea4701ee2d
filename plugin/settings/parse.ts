import { closest, distance } from "fastest-levenshtein";
import * as z from "zod";
import { KubewrightError } from "../errors.js";

/** `key:` with nothing after it is null, of which zod would say "expected string, received null". */
export const explainEmpty: z.core.$ZodErrorMap = ({ input }) =>
  input === null ? "is empty: give it a value, or remove it" : undefined;

const INLINE: Record<string, string> = {
  key: "key",
  private_key: "key",
  passphrase: "passphrase",
  password: "password",
  sudo_password: "sudo_password",
};

/** A mapping that refuses a key that it does not know, and says what to write instead. */
export function strictMapping<Shape extends z.ZodRawShape>(shape: Shape): z.ZodObject<Shape, z.core.$strict> {
  const known = Object.keys(shape);
  const explain = (key: string): string => {
    const kind = INLINE[key];
    if (kind) {
      return `${key} cannot be given inline, since inputs are stored and shown: use ${kind}_file, or name a secret in ${kind}_secret`;
    }
    const guess = closest(key, known);
    return `${key} is not a setting (${distance(key, guess) <= 3 ? `did you mean ${guess}?` : `known: ${known.join(", ")}`})`;
  };
  return z.strictObject(shape, {
    error: (issue) => (issue.code === "unrecognized_keys" ? issue.keys.map(explain).join("; ") : undefined),
  });
}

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
