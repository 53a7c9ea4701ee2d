/** Takes secrets out of what goes into a support archive: by their shape, by their name and by their value. */
import { readFile } from "node:fs/promises";
import type { Secrets } from "../context.js";
import { expandHome } from "../home.js";
import { redact } from "../ssh/redact.js";

const HIDDEN = "[redacted]";
const NAME = String.raw`(?:password|passwd|passphrase|secret|token|(?:api|access)[-_]?key)`;
/** A flag, a variable or a field whose name ends in one of these words. In a log, its quotes may be escaped. */
const ASSIGNED = new RegExp(
  String.raw`(${NAME}(?:\\?["'])?(?:=|:[ \t]*| = ))(?:\\"[^\n]*?\\"|"(?:[^"\\\n]|\\.)*"|'[^'\n]*'|[^\s"',]+)`,
  "gi",
);
/** An entry of a container's `env` or of kubeadm's `extraArgs`. */
const LISTED = new RegExp(String.raw`(name: \S*${NAME}["']?\n\s*value: ).*`, "gi");

export function scrubber(values: string[]): (text: string) => string {
  // A log may show one line of a longer secret, or the secret as a URL, JSON or a Secret holds it.
  const forms = values
    .map((value) => value.trim())
    .filter(Boolean)
    .flatMap((value) => [
      value,
      encodeURIComponent(value),
      JSON.stringify(value).slice(1, -1),
      Buffer.from(value).toString("base64"),
      ...value.split(/\s*\n\s*/).filter((line) => line.length >= 32 && !line.startsWith("-----")),
    ]);
  const longestFirst = [...new Set(forms)].sort((a, b) => b.length - a.length);
  return (text) =>
    redact(longestFirst.reduce((rest, form) => rest.replaceAll(form, HIDDEN), text))
      .replace(LISTED, `$1${HIDDEN}`)
      .replace(ASSIGNED, `$1${HIDDEN}`);
}

/** The values of all secrets and password files that these settings name, at any depth. */
export async function secretsNamedIn(settings: unknown, secrets: Pick<Secrets, "get">): Promise<string[]> {
  const [names, files] = [new Set<string>(), new Set<string>()];
  JSON.stringify(settings, (key, value: unknown) => {
    if (typeof value !== "string" || !value) return value;
    if (/(^|_)secret$/.test(key)) names.add(value);
    if (/(password|passphrase|join_command)_file$/.test(key)) files.add(value);
    return value;
  });
  const values = await Promise.all([
    ...[...names].map((name) => secrets.get(name)),
    ...[...files].map((file) => readFile(expandHome(file), "utf8").catch(() => undefined)),
  ]);
  return values.filter((value) => value !== undefined);
}
