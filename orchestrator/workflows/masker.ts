/** Addresses, ports and owners are kept as secrets for other deployments to read, and logs are useless without them. */
const PUBLIC_NAME = /_(ip|port|owner)$/;
const SHORTEST = 4;
/** The keys and certificates inside a longer secret, which may be printed on their own. */
const KEY_MATERIAL = /[\w+/=-]{32,}/g;

/** The password or token of a URL, which a program may quote in another spelling of it. */
const IN_URL =
  /(?<=:\/\/[^\s/@:]{0,256}:)[^\s/@]+(?=@)|(?<=[?&][\w.-]{0,64}(?:token|password|secret|signature|sig|key)=)[^\s&]+/gi;
/** Every message is searched for each part. */
const MOST_PARTS = 500;

/** Hides the secrets that an execution has touched in whatever it records. */
export class Masker {
  readonly #learnt = new Set<string>();
  #values: string[] = [];

  learn(name: string, value: string): void {
    if (PUBLIC_NAME.test(name) || this.#learnt.has(value)) return;
    this.#learnt.add(value);
    const parts = [KEY_MATERIAL, IN_URL].flatMap((pattern) => value.match(pattern)?.slice(0, MOST_PARTS) ?? []);
    const forms = [value, value.trim(), JSON.stringify(value).slice(1, -1), ...parts];
    const values = new Set([...this.#values, ...forms.filter((form) => form.length >= SHORTEST)]);
    this.#values = [...values].sort((a, b) => b.length - a.length);
  }

  text(text: string): string {
    return this.#values.reduce((masked, value) => masked.replaceAll(value, "[secret]"), text);
  }

  /** A JSON copy with every string masked. */
  json<T>(value: T): T {
    const text = JSON.stringify(value) as string | undefined;
    if (text === undefined) return value;
    return JSON.parse(text, (_key, item: unknown) => (typeof item === "string" ? this.text(item) : item)) as T;
  }
}
