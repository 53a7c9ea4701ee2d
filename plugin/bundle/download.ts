/** Fetches over HTTP, with checksums, and with another try after a failure that may pass. */
import { rm } from "node:fs/promises";
import type { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import axios from "axios";
import { isKubewrightError, KubewrightError, messageOf } from "../errors.js";
import { redact } from "../ssh/redact.js";
import { store, type Stored } from "./archive.js";

export interface Reply {
  status: number;
  header(name: string): string | undefined;
  body: AsyncIterable<Buffer>;
}

export interface Transfer {
  signal: AbortSignal;
  progress(received: number, total: number | undefined): void;
}

type Headers = Record<string, string>;

const TRIES = 3;
const STALL_MS = 60_000;

export async function* unlessStalled(body: Readable): AsyncGenerator<Buffer> {
  const stall = setTimeout(() => body.destroy(new Error(`no data for ${STALL_MS / 1000} s`)), STALL_MS);
  try {
    for await (const chunk of body as AsyncIterable<Buffer>) {
      stall.refresh();
      yield chunk;
    }
  } finally {
    clearTimeout(stall);
  }
}

/** Calls `use` with any reply that another try would not change. */
export async function request<T>(
  url: string,
  headers: Headers,
  signal: AbortSignal,
  use: (reply: Reply) => Promise<T>,
): Promise<T> {
  for (let attempt = 1; ; attempt++) {
    try {
      const response = await axios.get<Readable>(url, {
        headers: { "Accept-Encoding": "identity", ...headers },
        responseType: "stream",
        decompress: false,
        timeout: STALL_MS,
        validateStatus: null,
        signal,
      });
      const { status, data } = response;
      try {
        data.on("error", () => undefined);
        if (status >= 500 || status === 429) throw new Error(`HTTP ${status}`);
        return await use({
          status,
          header: (name) => response.headers[name] as string | undefined,
          body: unlessStalled(data),
        });
      } finally {
        data.destroy();
      }
    } catch (error) {
      signal.throwIfAborted();
      if (isKubewrightError(error) || (error as NodeJS.ErrnoException).code === "ENOSPC") throw error;
      if (attempt === TRIES) throw downloadFailed(url, messageOf(error));
      await sleep(250 * attempt ** 2, undefined, { signal });
    }
  }
}

export function downloadFailed(url: string, why: string): KubewrightError {
  return new KubewrightError({
    code: "bundle-download-failed",
    message: `${redact(url)} cannot be fetched: ${why}.`,
    advice: "Check the network and HTTPS_PROXY, or use --mirror and --registry-mirror.",
  });
}

export function expectFound(url: string, { status }: Reply): void {
  if (status === 200) return;
  if (status !== 404) throw downloadFailed(url, `HTTP ${status}`);
  throw new KubewrightError({
    code: "bundle-source-missing",
    message: `${redact(url)} does not exist.`,
    advice: "Check the versions, the architecture and the names of images.",
  });
}

export function fetchText(url: string, signal: AbortSignal, headers: Headers = {}): Promise<string> {
  return request(url, headers, signal, async (reply) => {
    expectFound(url, reply);
    return (await buffer(reply.body)).toString();
  });
}

export function wrongChecksum(url: string, found: string, expected: string): KubewrightError {
  return new KubewrightError({
    code: "bundle-checksum-mismatch",
    message: `${redact(url)} has the SHA-256 ${found}, and its publisher gives ${expected}.`,
    advice: "Try again. If it happens again, do not trust the mirror or proxy in between.",
  });
}

export async function saveVerified(
  url: string,
  reply: Reply,
  { file, sha256 }: Omit<Stored, "size">,
  transfer: Transfer,
): Promise<Stored> {
  expectFound(url, reply);
  const total = Number(reply.header("content-length")) || undefined;
  async function* reported(): AsyncGenerator<Buffer> {
    let received = 0;
    for await (const chunk of reply.body) {
      transfer.progress((received += chunk.length), total);
      yield chunk;
    }
  }
  const stored = await store(file, reported(), transfer.signal);
  if (stored.sha256 === sha256) return stored;
  await rm(file);
  throw wrongChecksum(url, stored.sha256, sha256);
}
