/** Reads what a setting only names: a local file or a secret. */
import { createReadStream } from "node:fs";
import { buffer } from "node:stream/consumers";
import { legacyHookDecode } from "@exodus/bytes/encoding-lite.js";
import type { Context } from "../context.js";
import { KubewrightError, messageOf } from "../errors.js";
import { expandHome } from "../home.js";

export const MiB = 1024 * 1024;

export interface Source {
  file?: string;
  secret?: string;
}

type Reader = Pick<Context, "secrets">;

async function readSecret(ctx: Reader, input: string, secret: string): Promise<Buffer> {
  const value = await ctx.secrets.get(secret);
  if (value !== undefined) return Buffer.from(value);
  throw new KubewrightError({
    code: "source-missing",
    message: `${input}: there is no secret "${secret}".`,
    advice: `Create it: kubewright secrets create ${secret}`,
    input,
  });
}

/** Stops one byte past the limit, since a device such as /dev/zero has no size and no end. */
async function readFileUpTo(input: string, file: string, limit: number): Promise<Buffer> {
  try {
    return await buffer(createReadStream(expandHome(file), { end: limit }));
  } catch (error) {
    throw new KubewrightError({
      code: "source-missing",
      message: `${input}: cannot read "${file}": ${messageOf(error)}`,
      advice: "Name a file that the machine which runs kubewright can read.",
      input,
    });
  }
}

export function checkSize(input: string, what: string, bytes: number, limit: number): void {
  if (bytes <= limit) return;
  throw new KubewrightError({
    code: "source-too-large",
    message: `${input}: ${what} is larger than the limit of ${limit / MiB} MiB.`,
    advice: "Check that it is the right one. No machine was changed.",
    input,
  });
}

/** `limit` is in bytes. */
export async function readBytes(
  ctx: Reader,
  input: string,
  { file = "", secret }: Source,
  limit = MiB,
): Promise<Buffer> {
  const bytes = await (secret ? readSecret(ctx, input, secret) : readFileUpTo(input, file, limit));
  checkSize(input, secret ? `the secret "${secret}"` : file, bytes.length, limit);
  return bytes;
}

export async function readSource(ctx: Reader, input: string, source: Source, limit = MiB): Promise<string> {
  return (await readBytes(ctx, input, source, limit)).toString();
}

/** For a document that a person has saved: UTF-8, or what its byte order mark names. */
export async function readText(ctx: Reader, input: string, source: Source): Promise<string> {
  return legacyHookDecode(await readBytes(ctx, input, source), "utf-8");
}
