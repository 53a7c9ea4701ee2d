import type { FastifyInstance, FastifyRequest } from "fastify";
import { appendFileSync, createReadStream, statSync } from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import * as z from "zod";
import { KubewrightError, messageOf } from "../../plugin/errors.js";
import { clientOf } from "./authentication.js";

const READ_BYTES = 2 ** 21;
const LONGEST_TEXT = 500;
const STRANGERS_PER_MINUTE = 20;

const Entry = z.object({
  time: z.string(),
  /** Null when nobody was signed in. */
  user: z.string().nullable(),
  token: z.string().optional(),
  address: z.string(),
  action: z.string(),
  detail: z.string().optional(),
  outcome: z.enum(["done", "refused", "failed"]),
});
export type Entry = z.infer<typeof Entry>;

/** Who did what: one JSON object per line, in a file that can be rotated or shipped while the server runs. */
export class AuditLog {
  readonly file: string;

  constructor(home: string) {
    this.file = join(home, "audit.jsonl");
  }

  record({ action, detail, ...entry }: Omit<Entry, "time">): void {
    const texts = { action: action.slice(0, LONGEST_TEXT), detail: detail?.slice(0, LONGEST_TEXT) };
    this.#append(`${JSON.stringify({ time: new Date().toISOString(), ...entry, ...texts })}\n`);
  }

  /** For what is done with the CLI, by whoever can write to the state folder. */
  recordCommand(action: string): void {
    this.record({
      user: process.env.SUDO_USER ?? process.env.USER ?? null,
      address: "command line",
      action,
      outcome: "done",
    });
  }

  checkWritable(): void {
    this.#append("");
  }

  /** The end of the file, newest first. */
  async recent(): Promise<Entry[]> {
    const size = statSync(this.file, { throwIfNoEntry: false })?.size;
    if (!size) return [];
    const lines = (await text(createReadStream(this.file, { start: Math.max(0, size - READ_BYTES) }))).split("\n");
    return lines.reverse().flatMap((line) => {
      try {
        return Entry.parse(JSON.parse(line));
      } catch {
        // Reading may begin in the middle of a line.
        return [];
      }
    });
  }

  #append(line: string): void {
    try {
      appendFileSync(this.file, line, { mode: 0o600 });
    } catch (error) {
      const message = `The audit record cannot be written: ${messageOf(error)}`;
      throw new KubewrightError({ code: "state-unusable", message, advice: "Nothing can be changed until it can." });
    }
  }
}

/** Records changes, credentials that are handed out, failed sign-ins, and what a role was refused. */
export function auditRequests(app: FastifyInstance, log: AuditLog): void {
  const isAudited = ({ routeOptions, method }: FastifyRequest) =>
    routeOptions.config.audit ?? (method !== "GET" && method !== "HEAD");

  // Somebody who cannot sign in must not be able to fill the disk.
  let strangers = { minute: 0, counts: new Map<string, number>() };
  const isWithinLimit = (client: string) => {
    const minute = Math.floor(Date.now() / 60_000);
    if (strangers.minute !== minute) strangers = { minute, counts: new Map() };
    const count = (strangers.counts.get(client) ?? 0) + 1;
    strangers.counts.set(client, count);
    return count <= STRANGERS_PER_MINUTE;
  };

  app.addHook("preHandler", (request, _, done) => {
    if (isAudited(request)) log.checkWritable();
    done();
  });
  app.addHook("onSend", async (request, { statusCode }) => {
    const { caller, detail, ip: address, method, url } = request;
    if (detail === undefined && !(caller && (isAudited(request) || statusCode === 403))) return;
    if (!caller && !isWithinLimit(clientOf(address))) return;
    const isRefused = !caller || statusCode === 401 || statusCode === 403;
    const outcome = isRefused ? "refused" : statusCode < 400 ? "done" : "failed";
    const action = `${method} ${url.replace(/^\/api\/v3\.1|\?.*/g, "")}`;
    try {
      log.record({ user: caller?.name ?? null, token: caller?.token, address, action, detail, outcome });
    } catch (error) {
      // The action has been taken, so its answer must still go out.
      console.error(`${action} by ${caller?.name}: ${messageOf(error)}`);
    }
  });
}
