import type { FastifyRequest } from "fastify";
import ipaddr from "ipaddr.js";
import pLimit from "p-limit";
import { KubewrightError } from "../../plugin/errors.js";
import type { AdminPassword } from "./password.js";
import { checkOrigin, type Sessions } from "./sessions.js";

declare module "fastify" {
  interface FastifyContextConfig {
    /** The route is served without a password. */
    public?: boolean;
  }
}

const USER = "admin";
const TENANT = "default_tenant";
const MAX_FAILURES = 10;
const WINDOW_MS = 60_000;

export class Authentication {
  /** Passwords are checked one at a time. Otherwise guesses sent together would all get past the limit. */
  readonly #inTurn = pLimit(1);
  #failures: { client: string; at: number }[] = [];

  constructor(
    private readonly password: AdminPassword,
    readonly sessions: Sessions,
    private readonly now = Date.now,
  ) {}

  /** Throws unless the route is public or the request is the admin's. */
  async admit(request: FastifyRequest): Promise<void> {
    if (request.routeOptions.config.public) return;
    const session = this.sessions.of(request);
    if (session !== undefined) return checkOrigin(request, session);

    const basic = /^Basic (\S+)$/i.exec(request.headers.authorization ?? "")?.[1];
    if (!basic) throw unauthorized("The request has no user name and password.");
    const [user = "", ...password] = Buffer.from(basic, "base64").toString().split(":");
    await this.login(request.ip, user, password.join(":"));

    const { tenant = TENANT } = request.headers;
    if (tenant === TENANT) return;
    throw new KubewrightError({
      code: "forbidden",
      message: `There is no tenant ${String(tenant)}.`,
      advice: `Use ${TENANT}, the only one.`,
    });
  }

  /** Checks a password, within the limit on failed attempts from one address. */
  login(address: string, user: string, password: string): Promise<void> {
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
      if ((await this.password.matches(password)) && user === USER) return;
      this.#failures.push({ client, at: this.now() });
      throw unauthorized("The user name or the password is wrong.");
    });
  }
}

/** An IPv6 machine can send from any address of its /64, so they count as one client. */
function clientOf(address: string): string {
  if (!ipaddr.isValid(address)) return address;
  return ipaddr.process(address).toByteArray().slice(0, 8).join(".");
}

function unauthorized(message: string): KubewrightError {
  return new KubewrightError({
    code: "unauthorized",
    message,
    advice: `The user is ${USER}. On the server, \`kubewright serve --new-password\` makes a new password.`,
  });
}
