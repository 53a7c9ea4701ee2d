import { createCipheriv, createDecipheriv, randomBytes } from "node:crypto";
import { existsSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { KubewrightError } from "../../plugin/errors.js";
import type { Secret, SecretInfo } from "../manager/resources.js";
import type { Secrets } from "../manager/surface.js";
import type { Database } from "./database.js";
import { Table } from "./table.js";

const CIPHER = "aes-256-gcm";
const NONCE_BYTES = 12;
const TAG_BYTES = 16;

interface SecretRecord extends SecretInfo {
  /** Nonce, ciphertext and tag, in base64. The secret's name is authenticated with them. */
  sealed: string;
}

export class SecretStore implements Secrets {
  readonly #table: Table<SecretRecord>;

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
    return this.#table.find(key) !== undefined;
  }

  value(key: string): string | undefined {
    const record = this.#table.find(key);
    return record && this.#open(key, record.sealed);
  }

  get(key: string): Secret {
    const { sealed, ...info } = this.#table.get(key);
    return { ...info, value: this.#open(key, sealed) };
  }

  list(): SecretInfo[] {
    return this.#table.all().map(({ sealed, ...info }) => info);
  }

  delete(key: string): void {
    this.#table.get(key);
    this.#table.delete(key);
  }

  /** Runs inside a write transaction, so only one process makes the key. */
  #seal(name: string, value: string): string {
    if (!existsSync(this.keyFile)) {
      if (this.#table.ids().length > 0) throw this.#unreadable("The stored secrets");
      writeFileSync(`${this.keyFile}.new`, randomBytes(32), { mode: 0o600, flush: true });
      renameSync(`${this.keyFile}.new`, this.keyFile);
    }
    const nonce = randomBytes(NONCE_BYTES);
    const cipher = createCipheriv(CIPHER, readFileSync(this.keyFile), nonce).setAAD(Buffer.from(name));
    return Buffer.concat([nonce, cipher.update(value, "utf8"), cipher.final(), cipher.getAuthTag()]).toString("base64");
  }

  #open(name: string, sealed: string): string {
    try {
      const bytes = Buffer.from(sealed, "base64");
      const decipher = createDecipheriv(CIPHER, readFileSync(this.keyFile), bytes.subarray(0, NONCE_BYTES));
      decipher.setAAD(Buffer.from(name)).setAuthTag(bytes.subarray(-TAG_BYTES));
      return Buffer.concat([decipher.update(bytes.subarray(NONCE_BYTES, -TAG_BYTES)), decipher.final()]).toString();
    } catch (cause) {
      throw this.#unreadable(`Secret "${name}"`, cause);
    }
  }

  #unreadable(what: string, cause?: unknown): KubewrightError {
    const message = `${what} cannot be decrypted: ${this.keyFile} is missing or is another key.`;
    const advice = "Restore the key file from a backup, or delete the secrets and create them again.";
    return new KubewrightError({ code: "secret-unreadable", message, advice }, { cause });
  }
}
