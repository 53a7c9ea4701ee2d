import { createHmac, randomBytes, randomUUID } from "node:crypto";
import * as z from "zod";
import type { Settings } from "../../orchestrator/store/store.js";
import { KubewrightError } from "../../plugin/errors.js";
import { hashPassword, isPassword, PasswordHash } from "./password.js";
import { ROLES, type Role } from "./roles.js";

export const BUILT_IN = "admin";
const BUILT_IN_PASSWORD = "serve/password";
const PREFIX = "serve/user/";
const SHORTEST_PASSWORD = 12;

const Stored = z.object({
  version: z.literal(1),
  /** Tokens and sessions name this, so that a later user of the same name inherits none. */
  id: z.string(),
  name: z.string(),
  role: z.enum(ROLES),
  password: PasswordHash.optional(),
  /** The issuer and subject of a user who signs in by OIDC. */
  identity: z.string().optional(),
});
export type User = z.infer<typeof Stored>;

/** The users of `serve`. `admin` always exists, with that role, so that nobody can be locked out. */
export class Users {
  readonly #key = randomBytes(32);
  /** `cfy` sends the password every second. Remembering a digest of it avoids running scrypt each time. */
  readonly #accepted = new Map<string, string>();

  constructor(private readonly settings: Settings) {}

  find(name: string): User | undefined {
    if (name !== BUILT_IN) return Stored.optional().parse(this.settings.get(PREFIX + name));
    const password = PasswordHash.optional().parse(this.settings.get(BUILT_IN_PASSWORD));
    return { version: 1, id: BUILT_IN, name, role: "admin", password };
  }

  get(name: string): User {
    const user = this.find(name);
    if (user) return user;
    throw new KubewrightError({ code: "not-found", message: `There is no user ${name}.` });
  }

  list(): User[] {
    const names = this.settings.keys(PREFIX).map((key) => key.slice(PREFIX.length));
    return [BUILT_IN, ...names.sort()].flatMap((name) => this.find(name) ?? []);
  }

  async create(name: string, role: Role, password: string): Promise<User> {
    if (!/^[A-Za-z0-9][\w.@-]{0,63}$/.test(name)) {
      const advice = "Use up to 64 letters, digits and the characters . _ @ -, and start with a letter or digit.";
      throw new KubewrightError({ code: "bad-id", message: `"${name}" cannot name a user.`, advice });
    }
    const hash = await hashPassword(checked(password));
    if (this.find(name)) {
      const advice = "Choose another name.";
      throw new KubewrightError({ code: "already-exists", message: `The user ${name} exists already.`, advice });
    }
    return this.#put({ version: 1, id: randomUUID(), name, role, password: hash });
  }

  async update(name: string, change: { role?: Role; password?: string }): Promise<User> {
    const password = change.password === undefined ? undefined : await hashPassword(checked(change.password));
    const user = this.get(name);
    const role = change.role ?? user.role;
    if (user.identity) refuse(`The role and password of ${name} are set at the identity provider.`);
    if (name === BUILT_IN && role !== "admin") refuse(`${BUILT_IN} always has the role admin.`);
    return this.#put({ ...user, role, password: password ?? user.password });
  }

  /** It may have any length, since installations from before there were other users depend on theirs. */
  async setBuiltInPassword(password: string): Promise<void> {
    this.#put({ ...this.get(BUILT_IN), password: await hashPassword(password) });
  }

  delete(name: string): void {
    if (this.get(name).name === BUILT_IN) refuse(`${BUILT_IN} cannot be deleted.`);
    this.settings.delete(PREFIX + name);
  }

  /** The user, if the password is theirs. */
  async verify(name: string, password: string): Promise<User | undefined> {
    const user = this.find(name);
    const digest = createHmac("sha256", this.#key).update(`${user?.password?.hash}:${password}`).digest("hex");
    if (this.#accepted.get(name) !== digest && !(await isPassword(password, user?.password))) return undefined;
    this.#accepted.set(name, digest);
    return user;
  }

  /**
   * Records what the identity provider says of a user. With no role, the user is removed, and so loses all tokens.
   * People can often choose their own name at the provider, so only `identity` says who they are.
   */
  mirror(identity: string, wantedName: string, role: Role | undefined): User | undefined {
    const known = this.list().find((user) => user.identity === identity);
    if (!role) return void (known && this.delete(known.name));
    if (known) return this.#put({ ...known, role });
    // The name of a user with a password has no colon.
    const stem = `oidc:${wantedName.replace(/[^\p{L}\p{N}.@_+-]/gu, "_").slice(0, 64)}`;
    let name = stem;
    for (let number = 2; this.find(name); number++) name = `${stem}-${number}`;
    return this.#put({ version: 1, id: randomUUID(), name, role, identity });
  }

  #put(user: User): User {
    if (user.name === BUILT_IN) this.settings.set(BUILT_IN_PASSWORD, user.password);
    else this.settings.set(PREFIX + user.name, user);
    return user;
  }
}

/** A user as the API and the CLI show one. */
export function describeUser({ name, role, identity }: User): { name: string; role: Role; sign_in: string } {
  return { name, role, sign_in: identity ? "oidc" : "password" };
}

function checked(password: string): string {
  if (password.length >= SHORTEST_PASSWORD && !/[\r\n]/.test(password)) return password;
  const message = `A password is one line of at least ${SHORTEST_PASSWORD} characters.`;
  throw new KubewrightError({ code: "bad-request", message });
}

function refuse(message: string): never {
  throw new KubewrightError({ code: "illegal-action", message });
}
