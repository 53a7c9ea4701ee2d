const HIDDEN = "[redacted]";

const RULES: [RegExp, string][] = [
  [/-----BEGIN [A-Z0-9 ]*PRIVATE KEY-----[\s\S]*?(?:-----END [A-Z0-9 ]*PRIVATE KEY-----|$)/g, HIDDEN],
  // Output that was cut may hold only the end of a key.
  [/^(?:[A-Za-z0-9+/=]+\r?\n)+-----END [A-Z0-9 ]*PRIVATE KEY-----/g, HIDDEN],
  // A PEM block in base64, as kubeconfigs and Secrets hold it.
  [/LS0tLS1CRUdJTi[A-Za-z0-9+/=]+/g, HIDDEN],
  [/(key-data["']?\s*[:=]\s*["']?)[A-Za-z0-9+/=]+/gi, `$1${HIDDEN}`],
  [/(?<![a-z0-9])[a-z0-9]{6}\.[a-z0-9]{16}(?![a-z0-9])/g, HIDDEN],
  [/(token-secret["']?\s*[:=]\s*["']?)[A-Za-z0-9+/=]+/g, `$1${HIDDEN}`],
  [/(certificate[-_ ]?key["']?[\s:=\\]+["']?)[0-9a-f]{64}/gi, `$1${HIDDEN}`],
  [/\beyJ[\w-]+\.[\w-]+\.[\w-]+/g, HIDDEN],
  [/(authorization["']?\s*[:=]\s*["']?(?:basic|bearer) )[^\s"']+/gi, `$1${HIDDEN}`],
  [/(:\/\/[^\s:/@]*:)[^\s/]+@/g, `$1${HIDDEN}@`],
];

/** Removes tokens, private keys, certificate keys and the passwords of URLs. */
export function redact(text: string): string {
  return RULES.reduce((result, [pattern, replacement]) => result.replace(pattern, replacement), text);
}

/** The last `count` lines that are not blank. Redact first: a secret may span lines. */
export function lastLines(text: string, count: number): string {
  const filled = text.split(/\r?\n/).filter((line) => line.trim() !== "");
  return filled.slice(Math.max(0, filled.length - count)).join("\n");
}

/** The end of a command's output, redacted, for an error message. */
export function tailOf({ stdout, stderr }: { stdout: string; stderr: string }): string {
  const tail = [lastLines(redact(stdout), stderr.trim() ? 5 : 15), lastLines(redact(stderr), 15)];
  return tail.filter(Boolean).join("\n").slice(-4000);
}
