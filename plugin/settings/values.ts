/** Shapes that several settings share, as people type them. */
import * as z from "zod";

export const scalar = z.union([z.string(), z.number(), z.boolean()]).transform(String);

/** YAML reads a name such as 2024 as a number. A value that this would alter, such as 010, reaches us as text. */
export const text = z.preprocess((value) => scalar.safeParse(value).data ?? value, z.string().trim());

export const matching = (pattern: RegExp, message: string): typeof text =>
  text.refine((given) => pattern.test(given), message);

const switchWord = z.stringbool();
export const flag = z.preprocess(
  (value) => switchWord.safeParse(value).data ?? value,
  z.boolean("must be true or false"),
);

const fromDigits = (value: unknown): unknown => (typeof value === "string" && value.trim() ? Number(value) : value);
export const atLeast = (least: number): z.ZodType<number> =>
  z.preprocess(fromDigits, z.int(`must be a whole number, ${least} or more`).min(least));

/** Metadata that tells the JSON Schema that a list or mapping may also be written as one string. */
export const OR_TEXT = { orText: true };

/** A list, or one string with commas or spaces between the items. */
export const words = z
  .preprocess(
    (value) =>
      scalar
        .safeParse(value)
        .data?.split(/[\s,]+/)
        .filter(Boolean) ??
      value ??
      [],
    z.array(text),
  )
  .meta(OR_TEXT);

/** A program's flags: a mapping, or the string "a=b c=d". Leading dashes are optional. */
export const flags = z
  .preprocess(
    (value) =>
      typeof value === "string" ? Object.fromEntries(value.split(/\s+/).filter(Boolean).map(splitFlag)) : value,
    z.record(
      z.string().regex(/^-{0,2}[a-z][\w.-]*$/i),
      scalar.refine((given) => !/[\r\n]/.test(given), "must be one line"),
      { error: ({ code }) => (code === "invalid_key" ? "is not the name of a flag" : undefined) },
    ),
  )
  .transform((given) =>
    Object.fromEntries(Object.entries(given).map(([name, value]) => [name.replace(/^-+/, ""), value])),
  )
  .meta(OR_TEXT);

function splitFlag(item: string): [string, string] {
  const at = item.indexOf("=");
  return at < 0 ? [item, "true"] : [item.slice(0, at), item.slice(at + 1)];
}

export const kubernetesVersion = z
  .string({ error: 'must be text in quotes, such as "1.34.3"' })
  .trim()
  .transform((given) => given.replace(/^v/i, ""))
  .refine((given) => /^1\.[1-9]\d{0,2}\.(0|[1-9]\d{0,2})$/.test(given), {
    error: 'must be a full version, such as "1.34.3"',
    abort: true,
  })
  .refine((given) => Number(given.split(".")[1]) >= 31, "must be 1.31.0 or later");
