import { type ErrorCode, KubewrightError } from "../errors.js";
import { parseEndpoint } from "../settings/ranges.js";

export interface JoinCommand {
  /** Without brackets. */
  host: string;
  port: number;
  token: string;
  /** Each with its `sha256:`. */
  caCertHashes: string[];
  certificateKey?: string;
}

const COMMAND = /^\s*(?:[$#>]\s+)?(?:sudo\s+)?(?:\S*\/)?kubeadm\s+join\s+(.*)$/;
const TOKEN = /^[a-z0-9]{6}\.[a-z0-9]{16}$/;
const HASH = /^sha256:[0-9a-f]{64}$/;
const KEY = /^[0-9a-f]{64}$/i;
const SWITCH = /^--(?:control-plane|discovery-token-unsafe-skip-ca-verification|dry-run)$/;

/** The text is never quoted in an error: it holds a token. */
function refuse(why: string, code: ErrorCode = "bad-join-command"): KubewrightError {
  return new KubewrightError({
    code,
    message: why,
    advice: "Use the whole output of `kubeadm token create --print-join-command`.",
  });
}

function parseArguments(text: string): JoinCommand {
  const words = text.split(/\s+/).filter(Boolean);
  const flags = new Map<string, string[]>();
  const positional: string[] = [];
  for (let word = words.shift(); word !== undefined; word = words.shift()) {
    const [, name, attached] = /^(--?[a-z][a-z-]*)(?:=(.*))?$/.exec(word) ?? [];
    if (!name) positional.push(word);
    else if (!SWITCH.test(name)) {
      const value = (attached ?? words.shift() ?? "").replace(/^(["'])(.*)\1$/, "$2");
      flags.set(name, [...(flags.get(name) ?? []), ...value.split(",")]);
    }
  }
  const [token = ""] = flags.get("--token") ?? flags.get("--discovery-token") ?? [];
  const caCertHashes = (flags.get("--discovery-token-ca-cert-hash") ?? []).map((hash) => hash.toLowerCase());
  const [certificateKey] = flags.get("--certificate-key") ?? [];
  const endpoint = /:\d+$/.test(positional[0] ?? "") ? parseEndpoint(positional[0] ?? "") : undefined;
  if (!TOKEN.test(token)) throw refuse("The join command has no valid --token.");
  if (!endpoint) throw refuse("The join command has no valid host:port.");
  if (!caCertHashes.every((hash) => HASH.test(hash))) throw refuse("The join command has a malformed CA hash.");
  if (certificateKey !== undefined && !KEY.test(certificateKey)) throw refuse("The certificate key is malformed.");
  if (caCertHashes.length === 0)
    throw refuse("The join command lacks the CA's hash, which every join verifies.", "cannot-join");
  return { ...endpoint, token, caCertHashes, ...(certificateKey ? { certificateKey } : {}) };
}

/**
 * Finds the `kubeadm join` command in a text, such as the output of `kubeadm init`. Of several, the one with a
 * certificate key wins, else the last. Throws if there is none, or it is incomplete.
 */
export function parseJoinCommand(text: string): JoinCommand {
  const lines = text
    .trimEnd()
    .replace(/\\[ \t]*\r?\n/g, " ")
    .split(/\r?\n|\r/);
  const found = lines.flatMap((line) => COMMAND.exec(line)?.[1] ?? []).filter((rest) => /(^|\s)--/.test(rest));
  const chosen = found.findLast((rest) => rest.includes("--certificate-key")) ?? found.at(-1);
  if (chosen === undefined) throw refuse("The text holds no `kubeadm join` command.");
  if (chosen.endsWith("\\")) throw refuse("The join command is cut off: its last line ends with a backslash.");
  return parseArguments(chosen);
}
