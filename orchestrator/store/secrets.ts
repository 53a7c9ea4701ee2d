import { createHmac, randomBytes } from "node:crypto";
import { existsSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { decrypt, encrypt, KEY_BYTES } from "../../plugin/encryption.js";
import { isKubewrightError, KubewrightError } from "../../plugin/errors.js";
import { checkSecretValue, secretFromEnvironment, secretsInEnvironment } from "../../plugin/secret-value.js";
import type { Secret, SecretInfo } from "./resources.js";
import type { Database } from "./database.js";
import { explainingFaults } from "./faults.js";
import { Table } from "./table.js";

/** The names of the secrets that stand for credentials in inputs. */
const INLINE = /\binline-[\da-f]{24}\b/g;

interface SecretRecord extends SecretInfo {
  /** Nonce, ciphertext and tag, in base64. The secret's name is authenticated with them. */
  sealed: string;
}

export class SecretStore {
  readonly #table: Table<SecretRecord>;
  /** Inline values that this process has named. Each is stored together with the first document that names it. */
  readonly #inline = new Map<string, string>();

  constructor(
    private readonly db: Database,
    private readonly keyFile: string,
  ) {
    this.#table = new Table(db, "secrets", { noun: "Secret", listedBy: "secrets list" });
  }

  create(key: string, value: string, options: { updateIfExists?: boolean; hidden?: boolean } = {}): Secret {
    if (!/^[\w.-]{1,255}$/.test(key)) {
      const advice = "Use letters, digits, dots, dashes and underscores.";
      throw new KubewrightError({ code: "bad-id", message: `"${key}" cannot name a secret.`, advice });
    }
    checkSecretValue(key, value);
    return this.#put(key, value, options);
  }

  #put(key: string, value: string, options: { updateIfExists?: boolean; hidden?: boolean }): Secret {
    return this.db.now(() => {
      const old = this.#table.find(key);
      if (old && !options.updateIfExists) {
        const advice = "Pass --update-if-exists to replace it.";
        throw new KubewrightError({ code: "already-exists", message: `Secret "${key}" already exists.`, advice });
      }
      const now = new Date().toISOString();
      const is_hidden_value = options.hidden ?? old?.is_hidden_value ?? false;
      const info = { key, is_hidden_value, created_at: old?.created_at ?? now, updated_at: now };
      this.#table.put(key, { ...info, sealed: this.#seal(key, value) });
      return { ...info, value };
    });
  }

  update(key: string, value: string): Secret {
    this.#table.get(key);
    return this.create(key, value, { updateIfExists: true });
  }

  has(key: string): boolean {
    return secretFromEnvironment(key) !== undefined || this.#inline.has(key) || this.#table.find(key) !== undefined;
  }

  /** What operations read. The environment's value wins over the stored one, and is never stored. */
  value(key: string): string | undefined {
    return secretFromEnvironment(key) ?? this.#stored(key);
  }

  #stored(key: string): string | undefined {
    const record = this.#table.find(key);
    return record ? this.#open(key, record.sealed) : this.#inline.get(key);
  }

  get(key: string): Secret {
    const { sealed, ...info } = this.#table.get(key);
    return { ...info, value: this.#open(key, sealed) };
  }

  /** The names and values of all that can be decrypted. */
  readable(): [name: string, value: string][] {
    const stored = this.#table.ids().filter((name) => this.#opens(name));
    return [...stored.map((name): [string, string] => [name, this.#stored(name) ?? ""]), ...secretsInEnvironment()];
  }

  list(): SecretInfo[] {
    return this.#table.all().map(({ sealed, ...info }) => info);
  }

  delete(key: string): void {
    this.#table.get(key);
    this.#table.delete(key);
  }

  /** A secret that is not stored is no error. */
  discard(key: string): void {
    this.#table.delete(key);
  }

  /** The name follows from the value and the key, so that the same inputs compare as the same. */
  sealInline(value: string): string {
    const digest = createHmac("sha256", this.#keyForWriting()).update(value).digest("hex");
    const name = `inline-${digest.slice(0, 24)}`;
    this.#inline.set(name, value);
    return name;
  }

  keepInline(json: string): void {
    if (this.#inline.size === 0) return;
    for (const name of new Set(json.match(INLINE))) {
      const value = this.#inline.get(name);
      if (value !== undefined && !this.#table.find(name)) this.#put(name, value, { hidden: true });
    }
  }

  dropInlineUnlessIn(json: string): void {
    const used = new Set(json.match(INLINE));
    const unused = this.#table.ids().filter((name) => name.match(INLINE)?.[0] === name && !used.has(name));
    for (const name of unused) this.#table.delete(name);
  }

  /** Another key than that of the stored secrets would split the store. In a transaction, only one process makes it. */
  #keyForWriting(): Buffer {
    return this.db.now(() => {
      const names = this.#table.ids();
      if (names.length > 0 && !names.some((name) => this.#opens(name))) throw this.#unreadable("The stored secrets");
      return explainingFaults(this.keyFile, () => {
        if (!existsSync(this.keyFile)) {
          writeFileSync(`${this.keyFile}.new`, randomBytes(KEY_BYTES), { mode: 0o600, flush: true });
          renameSync(`${this.keyFile}.new`, this.keyFile);
        }
        const key = readFileSync(this.keyFile);
        if (key.length === KEY_BYTES) return key;
        const message = `${this.keyFile} is not a key: it has ${key.length} bytes, and a key has ${KEY_BYTES}.`;
        throw new KubewrightError({
          code: "secret-unreadable",
          message,
          advice: "Remove it. No secret depends on it.",
        });
      });
    });
  }

  #opens(name: string): boolean {
    try {
      return this.#stored(name) !== undefined;
    } catch (error) {
      if (isKubewrightError(error, "secret-unreadable")) return false;
      throw error;
    }
  }

  encrypt(name: string, plain: Buffer): Buffer {
    return encrypt(this.#keyForWriting(), name, plain);
  }

  decrypt(name: string, bytes: Buffer, what: string): Buffer {
    try {
      return decrypt(readFileSync(this.keyFile), name, bytes);
    } catch (cause) {
      throw this.#unreadable(what, cause);
    }
  }

  #seal(name: string, value: string): string {
    return this.encrypt(name, Buffer.from(value)).toString("base64");
  }

  #open(name: string, sealed: string): string {
    return this.decrypt(name, Buffer.from(sealed, "base64"), `Secret "${name}"`).toString();
  }

  #unreadable(what: string, cause?: unknown): KubewrightError {
    const message = `${what} cannot be decrypted: ${this.keyFile} is missing or is another key.`;
    const advice =
      "Restore the key file from a backup, or delete the secrets, create them again, and update with -b BLUEPRINT.";
    return new KubewrightError({ code: "secret-unreadable", message, advice }, { cause });
  }
}
