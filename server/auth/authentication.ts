import type { FastifyRequest } from "fastify";
import ipaddr from "ipaddr.js";
import pLimit from "p-limit";
import { KubewrightError } from "../../plugin/errors.js";
import { callerOf, requireRole, type Caller } from "./roles.js";
import { checkOrigin, type Sessions } from "./sessions.js";
import type { Tokens } from "./tokens.js";
import type { User, Users } from "./users.js";

const TENANT = "default_tenant";
const MAX_FAILURES = 10;
const WINDOW_MS = 60_000;

export class Authentication {
  /** Passwords are checked one at a time. Otherwise guesses sent together would all get past the limit. */
  readonly #inTurn = pLimit(1);
  #failures: { client: string; at: number }[] = [];

  constructor(
    private readonly accounts: { users: Users; sessions: Sessions; tokens: Tokens },
    private readonly now = Date.now,
  ) {}

  /** Throws unless the caller has the route's role. Any user may learn that an address has no route. */
  async admit(request: FastifyRequest): Promise<void> {
    const { role = request.is404 ? "viewer" : "admin" } = request.routeOptions.config;
    if (role === "anyone") return;
    request.caller = await this.#identify(request);
    requireRole(request.caller, role);

    const { tenant = TENANT } = request.headers;
    if (tenant === TENANT) return;
    throw new KubewrightError({
      code: "forbidden",
      message: `There is no tenant ${String(tenant)}.`,
      advice: `Use ${TENANT}, the only one.`,
    });
  }

  /** For a request that stays open: returns a test of whether its token, session or password is still good. */
  watch(request: FastifyRequest): () => boolean {
    const { tokens, sessions, users } = this.accounts;
    const token = tokenOf(request);
    if (token !== undefined) return () => tokens.callerOf(token) !== undefined;
    if (sessions.of(request)) return () => sessions.of(request) !== undefined;
    const salt = () => users.find(callerOf(request).name)?.password?.salt;
    const admitted = salt();
    return () => admitted !== undefined && salt() === admitted;
  }

  async #identify(request: FastifyRequest): Promise<Caller> {
    const token = tokenOf(request);
    if (token !== undefined) {
      const caller = this.accounts.tokens.callerOf(token);
      if (caller) return caller;
      request.detail = "unknown, expired or revoked token";
      throw unauthorized("The token is unknown, has expired or was revoked.", "Make a new one.");
    }
    const session = this.accounts.sessions.of(request);
    if (session) {
      checkOrigin(request, session.token);
      return session.user;
    }
    const basic = /^Basic (\S+)$/i.exec(request.headers.authorization ?? "")?.[1];
    if (!basic) throw unauthorized("Nobody is signed in.", "Give a user name and password, or an API token.");
    const [name = "", ...password] = Buffer.from(basic, "base64").toString().split(":");
    return this.login(request, name, password.join(":"));
  }

  /** Checks a password, within the limit on failed attempts from one address. */
  login(request: Pick<FastifyRequest, "ip" | "detail">, name: string, password: string): Promise<User> {
    const { users } = this.accounts;
    const address = request.ip;
    const client = clientOf(address);
    return this.#inTurn(async () => {
      this.#failures = this.#failures.filter(({ at }) => at > this.now() - WINDOW_MS);
      if (this.#failures.filter((failure) => failure.client === client).length >= MAX_FAILURES) {
        throw new KubewrightError({
          code: "too-many-attempts",
          message: `Too many wrong passwords came from ${address}.`,
          advice: "Try again in a minute.",
        });
      }
      const user = await users.verify(name, password);
      if (user) return user;
      this.#failures.push({ client, at: this.now() });
      // What is not a user's name may be a password that was typed into the wrong field.
      request.detail = users.find(name) ? `wrong password for ${name}` : "unknown user";
      throw unauthorized("The user name or the password is wrong.", "An admin can set a new password.");
    });
  }
}

function tokenOf({ headers }: FastifyRequest): string | undefined {
  return /^Bearer (\S+)$/i.exec(headers.authorization ?? "")?.[1] ?? headers["authentication-token"]?.toString();
}

/** An IPv6 machine can send from any address of its /64, so they count as one client. */
export function clientOf(address: string): string {
  if (!ipaddr.isValid(address)) return address;
  return ipaddr.process(address).toByteArray().slice(0, 8).join(".");
}

function unauthorized(message: string, advice: string): KubewrightError {
  return new KubewrightError({ code: "unauthorized", message, advice });
}
