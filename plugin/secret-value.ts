/** A secret is text, as in Cloudify. Bytes that would come back altered are refused. */
import { isUtf8 } from "node:buffer";
import type { Readable } from "node:stream";
import { KubewrightError } from "./errors.js";

/** docs/state.md states this number. */
const MOST_BYTES = 2 * 1024 * 1024;
const VARIABLE = "KUBEWRIGHT_SECRET_";

export function notText(what: string): KubewrightError {
  const advice = "Store it in base64. To put binary data on machines, name its file in the inputs instead.";
  return new KubewrightError({ code: "secret-not-text", message: `${what} is not text in UTF-8.`, advice });
}

function tooLarge(what: string): KubewrightError {
  const advice = "Keep large content in a file, and name that file in the inputs.";
  return new KubewrightError({ code: "limit-exceeded", message: `${what} is larger than 2 MiB.`, advice });
}

export function checkSecretValue(key: string, value: string): void {
  if (Buffer.byteLength(value) > MOST_BYTES) throw tooLarge(`The value of the secret ${key}`);
  if (/\p{Surrogate}/u.test(value)) throw notText(`The value of the secret ${key}`);
}

/** Stops at the limit, because a pipe or a device may never end. */
export async function readSecretValue(stream: Readable, name: string): Promise<string> {
  const chunks: Buffer[] = [];
  let length = 0;
  for await (const chunk of stream as AsyncIterable<Buffer>) {
    if ((length += chunk.length) > MOST_BYTES) throw tooLarge(name);
    chunks.push(chunk);
  }
  const bytes = Buffer.concat(chunks);
  if (!isUtf8(bytes)) throw notText(name);
  return bytes.toString();
}

/** `echo` ends a value of one line with a newline that is no part of it. */
export async function readSecretFromInput(): Promise<string> {
  return (await readSecretValue(process.stdin, "Standard input")).replace(/^([^\r\n]*)\r?\n$/, "$1");
}

/** The variable KUBEWRIGHT_SECRET_name. A shell allows no dot or dash in a variable's name, so `_` stands for those too. */
export function secretFromEnvironment(name: string): string | undefined {
  // A pipeline turns a secret that it does not have into an empty variable.
  return process.env[VARIABLE + name] || process.env[VARIABLE + name.replace(/[.-]/g, "_")] || undefined;
}

export function secretsInEnvironment(): [name: string, value: string][] {
  return Object.entries(process.env).flatMap(([variable, value]): [string, string][] =>
    variable.startsWith(VARIABLE) && value ? [[variable.slice(VARIABLE.length), value]] : [],
  );
}
