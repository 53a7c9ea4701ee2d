import { getBOMEncoding } from "@exodus/bytes/encoding-lite.js";
import { closeSync, openSync, readSync } from "node:fs";
import { KubewrightError, messageOf } from "../../plugin/errors.js";
import { LIMITS } from "./limits.js";

export function readText(path: string, name: string): string {
  return decode(readBounded(path, name), name);
}

export async function readStreamText(stream: AsyncIterable<Buffer>, name: string): Promise<string> {
  const chunks: Buffer[] = [];
  let length = 0;
  for await (const chunk of stream) {
    if ((length += chunk.length) > LIMITS.fileBytes) throw tooLarge(name);
    chunks.push(chunk);
  }
  return decode(Buffer.concat(chunks), name);
}

/** Takes UTF-8, or what a byte order mark names, and gives text with plain line ends. */
function decode(bytes: Buffer, name: string): string {
  try {
    return new TextDecoder(getBOMEncoding(bytes) ?? "utf-8", { fatal: true }).decode(bytes).replace(/\r\n?/g, "\n");
  } catch {
    throw new KubewrightError({
      code: "unreadable-file",
      message: `${name} is not text in UTF-8, or in UTF-16 with a byte order mark.`,
      advice: "Save it as UTF-8.",
    });
  }
}

/** Counts what it reads, because a pipe has no size to ask for. */
function readBounded(path: string, name: string): Buffer {
  const buffer = Buffer.allocUnsafe(LIMITS.fileBytes + 1);
  let length = 0;
  let file: number | undefined;
  try {
    file = openSync(path, "r");
    let read;
    do length += read = readSync(file, buffer, length, buffer.length - length, null);
    while (read > 0 && length < buffer.length);
  } catch (error) {
    throw new KubewrightError({
      code: "unreadable-file",
      message: `${name} cannot be read: ${messageOf(error)}.`,
      advice: "Check that it is a file and that you may read it.",
    });
  } finally {
    if (file !== undefined) closeSync(file);
  }
  if (length > LIMITS.fileBytes) throw tooLarge(name);
  return buffer.subarray(0, length);
}

function tooLarge(name: string): KubewrightError {
  const advice = "Keep large content in files of its own, and name those files.";
  return new KubewrightError({ code: "limit-exceeded", message: `${name} is larger than 2 MiB.`, advice });
}
