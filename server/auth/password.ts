import { createHmac, randomBytes, scrypt, timingSafeEqual } from "node:crypto";
import * as z from "zod";
import type { Settings } from "../../orchestrator/store/store.js";

const SETTING = "serve/password";
const Stored = z.object({ version: z.literal(1), salt: z.base64(), hash: z.base64() });
/** The scrypt parameters of format 1: three passes over 32 MiB. */
const COST = { N: 2 ** 15, r: 8, p: 3, maxmem: 2 ** 26 };

function derive(password: string, salt: Buffer): Promise<Buffer> {
  return new Promise((resolve, reject) =>
    scrypt(password, salt, 32, COST, (error, hash) => (error ? reject(error) : resolve(hash))),
  );
}

/** The password of the one user, `admin`. Only its hash is stored. */
export class AdminPassword {
  readonly #key = randomBytes(32);
  /** `cfy` sends the password every second. Remembering a digest of it avoids running scrypt each time. */
  #accepted: Buffer | undefined;

  constructor(private readonly settings: Settings) {}

  get exists(): boolean {
    return this.settings.get(SETTING) !== undefined;
  }

  /** Differs each time a password is set. */
  get generation(): string {
    return Stored.parse(this.settings.get(SETTING)).salt;
  }

  async set(password: string): Promise<void> {
    const salt = randomBytes(16);
    const hash = await derive(password, salt);
    this.settings.set(SETTING, { version: 1, salt: salt.toString("base64"), hash: hash.toString("base64") });
  }

  async generate(): Promise<string> {
    // Hexadecimal, so that it never begins with a dash on a command line.
    const password = randomBytes(16).toString("hex");
    await this.set(password);
    return password;
  }

  async matches(password: string): Promise<boolean> {
    if (!this.exists) return false;
    const { salt, hash } = Stored.parse(this.settings.get(SETTING));
    const digest = createHmac("sha256", this.#key).update(hash).update(password).digest();
    if (this.#accepted && timingSafeEqual(this.#accepted, digest)) return true;
    if (!timingSafeEqual(await derive(password, Buffer.from(salt, "base64")), Buffer.from(hash, "base64")))
      return false;
    this.#accepted = digest;
    return true;
  }
}
