import { createHash, randomBytes } from "node:crypto";
import * as z from "zod";
import type { Settings } from "../../orchestrator/store/store.js";
import { KubewrightError } from "../../plugin/errors.js";
import { covers, requireRole, ROLES, type Caller } from "./roles.js";
import type { User, Users } from "./users.js";

const PREFIX = "serve/token/";
/** The provider is asked about a user only at sign-in, so such a user's token must not last long. */
const LONGEST_OIDC_DAYS = 7;

export const TokenRequest = z.object({
  name: z.string().regex(/^[\w.@ -]{1,64}$/, "must be up to 64 letters, digits, spaces and the characters . _ @ -"),
  role: z.enum(ROLES).optional(),
  days: z.number().int().min(1).max(365).optional(),
});

const Token = z.object({
  id: z.string(),
  name: z.string(),
  user: z.string(),
  role: z.enum(ROLES),
  created_at: z.string(),
  expires_at: z.string(),
});
export type Token = z.infer<typeof Token>;
const Stored = z.object({ version: z.literal(1), userId: z.string(), token: Token });

/** API tokens. Only a hash of each is stored. */
export class Tokens {
  constructor(
    private readonly settings: Settings,
    private readonly users: Users,
    private readonly now = Date.now,
  ) {}

  create(user: User, request: z.infer<typeof TokenRequest>): Token & { value: string } {
    const { name, role = user.role, days = user.identity ? LONGEST_OIDC_DAYS : 30 } = request;
    requireRole(user, role, "Such a token");
    if (user.identity && days > LONGEST_OIDC_DAYS) {
      const message = `The token of a user who signs in by OIDC lasts at most ${LONGEST_OIDC_DAYS} days.`;
      throw new KubewrightError({ code: "bad-request", message, advice: "For a program, ask for a user of its own." });
    }
    for (const key of this.settings.keys(PREFIX)) if (!this.#live(key)) this.settings.delete(key);
    const value = `kwt_${randomBytes(32).toString("base64url")}`;
    const inDays = (count: number) => new Date(this.now() + count * 86_400_000).toISOString();
    const id = randomBytes(6).toString("hex");
    const token = { id, name, user: user.name, role, created_at: inDays(0), expires_at: inDays(days) };
    this.settings.set(keyOf(value), { version: 1, userId: user.id, token });
    return { ...token, value };
  }

  /** An admin sees everybody's. A token sees none with a higher role than its own. */
  list(caller: Caller): Token[] {
    return [...this.#visibleTo(caller).values()];
  }

  revoke(caller: Caller, id: string): void {
    const [key] = [...this.#visibleTo(caller)].find(([, token]) => token.id === id) ?? [];
    if (key === undefined) throw new KubewrightError({ code: "not-found", message: `There is no token ${id}.` });
    this.settings.delete(key);
  }

  callerOf(value: string): Caller | undefined {
    const token = this.#live(keyOf(value));
    return token && { name: token.user, role: token.role, token: token.name };
  }

  #visibleTo({ name, role }: Caller): Map<string, Token> {
    const tokens = new Map<string, Token>();
    for (const key of this.settings.keys(PREFIX)) {
      const token = this.#live(key);
      if (token && (role === "admin" || (token.user === name && covers(role, token.role)))) tokens.set(key, token);
    }
    return tokens;
  }

  /** A token never has a higher role than its user has now. */
  #live(key: string): Token | undefined {
    const stored = Stored.safeParse(this.settings.get(key)).data;
    if (!stored || Date.parse(stored.token.expires_at) <= this.now()) return undefined;
    const { token, userId } = stored;
    const user = this.users.find(token.user);
    if (user?.id !== userId) return undefined;
    return covers(user.role, token.role) ? token : { ...token, role: user.role };
  }
}

function keyOf(value: string): string {
  return PREFIX + createHash("sha256").update(value).digest("hex");
}
