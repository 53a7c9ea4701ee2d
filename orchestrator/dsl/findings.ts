import { KubewrightError } from "../../plugin/errors.js";
import { locate } from "./yaml.js";

/** A loaded collection and one of its keys. The line is worked out only when something is wrong. */
export type At = readonly [collection: unknown, key?: string | number];

const MOST = 50;

/** Collects what is wrong with a blueprint, so that one run reports all of it. */
export class Findings {
  readonly warnings = new Set<string>();
  private readonly errors = new Set<string>();

  constructor(private readonly file: string) {}

  error(at: At, message: string): void {
    this.errors.add(`${this.place(at)}: ${message}`);
    if (this.errors.size >= MOST) this.stopOnErrors();
  }

  warn(at: At, message: string): void {
    if (this.warnings.size < MOST) this.warnings.add(`${this.place(at)}: ${message}`);
  }

  place([collection, key]: At): string {
    return locate(collection, key) ?? this.file;
  }

  stopOnErrors(): void {
    const { size } = this.errors;
    if (size === 0) return;
    const problems = size === 1 ? "this problem" : `these ${size} problems`;
    throw new KubewrightError({
      code: "invalid-blueprint",
      message: [...this.errors].join("\n"),
      advice: `Correct ${problems} in the blueprint.${size >= MOST ? " There may be more." : ""}`,
    });
  }
}
