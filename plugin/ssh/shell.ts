/** Builds shell scripts. All quoting is done here. */

/** Makes `text` one word for a POSIX shell, whatever it holds. */
export function quote(text: string): string {
  if (text.includes("\0")) throw new TypeError("A shell word cannot hold a NUL character.");
  // Always quoted: a bare word could be a keyword or an assignment.
  return `'${text.replaceAll("'", "'\\''")}'`;
}

/** Text that is safe to run. Make one with `sh`, `lines` or `raw`. */
export class Script {
  // The private field keeps any other object with a `text` from passing as a Script.
  readonly #text: string;

  constructor(text: string) {
    this.#text = text;
  }

  get text(): string {
    return this.#text;
  }
}

type Value = string | number | Script | undefined | false;

function render(value: Value | readonly Value[]): string {
  if (value === undefined || value === false) return "";
  if (value instanceof Script) return value.text;
  if (typeof value !== "object") return quote(String(value));
  return value.map(render).filter(Boolean).join(" ");
}

/**
 * Strings and numbers are quoted, an array becomes several words, a Script is inserted as it is, and undefined and
 * false insert nothing. Backslashes reach the shell as typed, except that `\${` stands for the shell's own `${`.
 * Interpolate outside the shell's quotes and here-documents: a value brings its own quotes.
 */
export function sh(template: TemplateStringsArray, ...values: (Value | readonly Value[])[]): Script {
  return new Script(template.raw.map((text, i) => text.replaceAll("\\${", "${") + render(values[i])).join(""));
}

export function lines(parts: readonly (Script | false | undefined)[]): Script {
  return new Script(parts.flatMap((part) => (part ? [part.text] : [])).join("\n"));
}

/** Runs the parts side by side, each in a subshell, and waits for all. It fails if any of them does. */
export function together(parts: readonly (Script | false | undefined)[]): Script {
  const jobs = parts.map((part) => part && lines([sh`(`, part, sh`) & jobs="$jobs $!"`]));
  return sh`(
jobs= failure=0
${lines(jobs)}
for job in $jobs; do wait "$job" || failure=$?; done
exit "$failure"
)`;
}

/** For constant text only. */
export function raw(text: string): Script {
  return new Script(text);
}
