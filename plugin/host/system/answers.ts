/** What a script reported as lines of `KEY VALUE`. A key may repeat. */
export class Answers {
  private readonly values = new Map<string, string[]>();

  constructor(stdout: string) {
    for (const line of stdout.split(/\r?\n/)) {
      const [, key, value] = /^(\S+) +(.*\S)/.exec(line) ?? [];
      if (!key || !value) continue;
      if (this.has(key)) this.all(key).push(value);
      else this.values.set(key, [value]);
    }
  }

  all(key: string): string[] {
    return this.values.get(key) ?? [];
  }

  text(key: string): string {
    return this.all(key)[0] ?? "";
  }

  number(key: string): number {
    return Number(this.text(key)) || 0;
  }

  /** The lines `KEY NAME VALUE`, by name. */
  pairs(key: string): Record<string, string> {
    return Object.fromEntries(this.all(key).map((line) => [line.split(" ")[0] ?? "", line.split(" ")[1] ?? ""]));
  }

  has(key: string): boolean {
    return this.values.has(key);
  }
}
