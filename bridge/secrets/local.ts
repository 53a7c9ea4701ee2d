import { randomBytes, randomUUID } from "node:crypto";
import { link, mkdir, readdir, readFile, rename, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { Secrets } from "../../plugin/context.js";
import { decrypt, encrypt, KEY_BYTES, NONCE_BYTES, TAG_BYTES } from "../../plugin/encryption.js";
import { isKubewrightError, KubewrightError, messageOf } from "../../plugin/errors.js";
import { stateHome } from "../../plugin/home.js";
import { checkSecretValue, secretFromEnvironment } from "../../plugin/secret-value.js";

const FORMAT = 1;
const SUFFIX = ".secret";

interface Sealed {
  version: number;
  iv: string;
  tag: string;
  data: string;
}

/**
 * The secrets of Cloudify's local mode, which has no store of its own. Each is a file that appears whole, by link or
 * rename, so processes need no lock and a crash leaves none behind.
 */
export class LocalSecrets implements Secrets {
  private readonly keyFile: string;

  constructor(private readonly folder = join(stateHome(), "cfy-secrets")) {
    this.keyFile = `${folder}.key`;
  }

  async get(key: string): Promise<string | undefined> {
    return secretFromEnvironment(key) ?? this.stored(key);
  }

  private async stored(key: string): Promise<string | undefined> {
    const text = await readFile(this.fileOf(key), "utf8").catch(ignore("ENOENT"));
    if (text === undefined) return undefined;
    try {
      const { version, iv, tag, data } = JSON.parse(text) as Sealed;
      if (version !== FORMAT) throw new Error(`it has format ${version}, and this kubewright reads format ${FORMAT}`);
      const sealed = Buffer.concat([iv, data, tag].map((part) => Buffer.from(part, "base64")));
      return decrypt(await readFile(this.keyFile), key, sealed).toString();
    } catch (error) {
      throw new KubewrightError({
        code: "local-secret-unreadable",
        message: `The secret ${key} in ${this.folder} cannot be read with the key ${this.keyFile}: ${messageOf(error)}.`,
        advice: `Restore it together with ${this.keyFile}, and use the kubewright that wrote it or a newer one.`,
      });
    }
  }

  async set(key: string, value: string): Promise<void> {
    await this.store(key, value, rename);
  }

  async create(key: string, value: string): Promise<boolean> {
    return this.store(key, value, link);
  }

  async delete(key: string): Promise<void> {
    await rm(this.fileOf(key), { force: true });
  }

  async keys(): Promise<string[]> {
    const names = (await readdir(this.folder).catch(ignore("ENOENT"))) ?? [];
    const secrets = names.filter((name) => name.endsWith(SUFFIX));
    return secrets.map((name) => decodeURIComponent(name.slice(0, -SUFFIX.length))).sort();
  }

  private fileOf(key: string): string {
    return join(this.folder, encodeURIComponent(key) + SUFFIX);
  }

  private async store(key: string, value: string, move: typeof link): Promise<boolean> {
    try {
      return await this.publish(this.fileOf(key), await this.seal(key, value), move);
    } catch (error) {
      if (isKubewrightError(error)) throw error;
      throw new KubewrightError({
        code: "local-secret-unwritable",
        message: `The secret ${key} cannot be stored in ${this.folder}: ${messageOf(error)}.`,
        advice: `Check that its disk has room, that you may write there, and that ${this.keyFile} is whole.`,
      });
    }
  }

  /** Writing under a missing or another key than that of the stored secrets would split the store. */
  private async checkKey(): Promise<void> {
    let failure: unknown;
    for (const name of await this.keys()) {
      try {
        if ((await this.stored(name)) !== undefined) return;
      } catch (error) {
        failure ??= error;
      }
    }
    if (isKubewrightError(failure)) throw failure;
  }

  private async seal(key: string, value: string): Promise<string> {
    checkSecretValue(key, value);
    await this.checkKey();
    await mkdir(this.folder, { recursive: true, mode: 0o700 });
    await this.publish(this.keyFile, randomBytes(KEY_BYTES), link);
    const sealed = encrypt(await readFile(this.keyFile), key, Buffer.from(value));
    const part = (start: number, end?: number): string => sealed.subarray(start, end).toString("base64");
    const parts = { iv: part(0, NONCE_BYTES), tag: part(-TAG_BYTES), data: part(NONCE_BYTES, -TAG_BYTES) };
    return JSON.stringify({ version: FORMAT, ...parts } satisfies Sealed);
  }

  /** `link` leaves an existing file alone, and then this returns false. `rename` replaces it. */
  private async publish(file: string, content: string | Buffer, move: typeof link): Promise<boolean> {
    const draft = join(this.folder, `${randomUUID()}.draft`);
    try {
      await writeFile(draft, content, { mode: 0o600, flush: true });
      return (await move(draft, file).then(() => true, ignore("EEXIST"))) ?? false;
    } finally {
      await rm(draft, { force: true });
    }
  }
}

function ignore(code: string): (error: NodeJS.ErrnoException) => undefined {
  return (error) => {
    if (error.code !== code) throw error;
    return undefined;
  };
}
