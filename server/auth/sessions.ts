import { createHash, createHmac, randomBytes } from "node:crypto";
import * as z from "zod";
import type { Settings } from "../../orchestrator/manager/surface.js";
import type { AdminPassword } from "./password.js";

export const SESSION_SECONDS = 12 * 3600;
const PREFIX = "serve/session/";
const Stored = z.object({ version: z.literal(1), expires: z.number(), password: z.string() });

/** Sessions are stored, so they outlive the process; only a hash of each token is, so the store cannot sign in. */
export class Sessions {
  constructor(
    private readonly settings: Settings,
    private readonly password: Pick<AdminPassword, "generation">,
    private readonly now = Date.now,
  ) {}

  open(): string {
    for (const key of this.settings.keys(PREFIX)) if (!this.#isLive(key)) this.settings.delete(key);
    const token = randomBytes(32).toString("base64url");
    const expires = this.now() + SESSION_SECONDS * 1000;
    this.settings.set(keyOf(token), { version: 1, expires, password: this.password.generation });
    return token;
  }

  isOpen(token: string): boolean {
    return this.#isLive(keyOf(token));
  }

  close(token: string): void {
    this.settings.delete(keyOf(token));
  }

  /** A new password ends every session that the old one opened. */
  #isLive(key: string): boolean {
    const session = Stored.safeParse(this.settings.get(key)).data;
    return session !== undefined && session.expires > this.now() && session.password === this.password.generation;
  }
}

function keyOf(token: string): string {
  return PREFIX + createHash("sha256").update(token).digest("hex");
}

/** Given to the page, which cannot read the cookie. It does not reveal the session's token. */
export function csrfTokenOf(token: string): string {
  return createHmac("sha256", token).update("csrf").digest("base64url");
}
