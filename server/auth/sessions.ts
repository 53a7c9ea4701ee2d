import type { FastifyRequest } from "fastify";
import { createHash, createHmac, randomBytes, timingSafeEqual } from "node:crypto";
import * as z from "zod";
import type { Settings } from "../../orchestrator/store/store.js";
import { KubewrightError } from "../../plugin/errors.js";
import { BUILT_IN, type User, type Users } from "./users.js";

export const SESSION_SECONDS = 12 * 3600;
const PREFIX = "serve/session/";
const Stored = z.object({
  version: z.literal(1),
  expires: z.number(),
  password: z.string(),
  user: z.string().default(BUILT_IN),
});

/** Sessions outlive a restart. Only a hash of each token is stored, so a copy of the state cannot sign in. */
export class Sessions {
  constructor(
    private readonly settings: Settings,
    private readonly users: Users,
    private readonly now = Date.now,
  ) {}

  open(user: User): string {
    for (const key of this.settings.keys(PREFIX)) if (!this.#userAt(key)) this.settings.delete(key);
    const token = randomBytes(32).toString("base64url");
    const expires = this.now() + SESSION_SECONDS * 1000;
    this.settings.set(keyOf(token), { version: 1, expires, password: generationOf(user), user: user.name });
    return token;
  }

  /** The request's session, if that is open. */
  of(request: FastifyRequest): { token: string; user: User } | undefined {
    const token = request.server.parseCookie(request.headers.cookie ?? "")[cookieName(request)] ?? "";
    const user = this.userOf(token);
    return user && { token, user };
  }

  userOf(token: string): User | undefined {
    return this.#userAt(keyOf(token));
  }

  close(token: string): void {
    this.settings.delete(keyOf(token));
  }

  #userAt(key: string): User | undefined {
    const session = Stored.safeParse(this.settings.get(key)).data;
    const user = session && session.expires > this.now() ? this.users.find(session.user) : undefined;
    return user && session?.password === generationOf(user) ? user : undefined;
  }
}

/** It changes with the password, which ends every session that the old one opened. */
function generationOf({ id, password }: User): string {
  return password?.salt ?? id;
}

function keyOf(token: string): string {
  return PREFIX + createHash("sha256").update(token).digest("hex");
}

/** Given to the page, which cannot read the cookie. It does not reveal the session's token. */
export function csrfTokenOf(token: string): string {
  return createHmac("sha256", token).update("csrf").digest("base64url");
}

/** Browsers share cookies between the ports of a host, and two servers behind `ssh -L` are both on localhost. */
export function cookieName(request: FastifyRequest): string {
  return `kubewright_session_${request.port || "default"}`;
}

/** Refuses a request that another site made the browser send. A change within a session needs its CSRF token too. */
export function checkOrigin({ headers, method }: FastifyRequest, session?: string): void {
  // SameSite cookies are also sent for pages on other ports and sibling domains.
  const isForeign = headers["sec-fetch-site"] === "cross-site" || headers["sec-fetch-site"] === "same-site";
  const needsToken = session !== undefined && method !== "GET" && method !== "HEAD";
  const given = Buffer.from(String(headers["x-csrf-token"]));
  const expected = Buffer.from(csrfTokenOf(session ?? ""));
  if (!isForeign && (!needsToken || (given.length === expected.length && timingSafeEqual(given, expected)))) return;
  const message = "The request did not come from the dashboard's current session.";
  throw new KubewrightError({ code: "forbidden", message, advice: "Reload the page." });
}
