/** Finds the keys and passwords to log in with, and the order to offer them in. */
import { createHash, createPrivateKey } from "node:crypto";
import { existsSync } from "node:fs";
import { readFile } from "node:fs/promises";
import ssh2, { type AnyAuthMethod, type BaseAgent, type ParsedKey } from "ssh2";
import type { Secrets } from "../context.js";
import { KubewrightError, messageOf } from "../errors.js";
import { expandHome } from "../home.js";
import type { SshSettings } from "./machine.js";
import { describeRoute, type Route } from "./route.js";

export interface Offer {
  /** For the message when all are refused. */
  label: string;
  method: AnyAuthMethod;
}

type Kind = "key" | "passphrase" | "password" | "sudo_password";

const DEFAULT_KEYS = ["~/.ssh/id_ed25519", "~/.ssh/id_ecdsa", "~/.ssh/id_rsa"];

/** Reads `KIND_secret` or `KIND_file`. */
export async function readCredential(kind: Kind, ssh: SshSettings, secrets: Secrets): Promise<string | undefined> {
  const secret = ssh[`${kind}_secret`];
  const file = ssh[`${kind}_file`];
  let value: string | undefined;
  if (secret !== undefined) {
    value = await secrets.get(secret);
    // The name is not shown: it may be the password itself, put there by mistake.
    if (value === undefined) {
      throw new KubewrightError({
        code: "ssh-credential-missing",
        message: `The secret that ${kind}_secret names does not exist.`,
        advice: "Store it with: kubewright secrets create NAME",
      });
    }
  } else if (file !== undefined) {
    value = await readFile(expandHome(file), "utf8").catch((cause: unknown) => {
      throw new KubewrightError({
        code: "ssh-credential-missing",
        message: `${kind}_file cannot be read: ${messageOf(cause)}.`,
        advice: "Give the path of a file on the machine that runs kubewright.",
      });
    });
  }
  return value?.replace(/^\uFEFF|\r?\n$/g, "");
}

/** Decrypting a key is slow on purpose and blocks the process, so it is done once for all machines. */
const parsedKeys = new Map<string, ParsedKey | Error>();

function parseKey(written: string, passphrase?: string): ParsedKey | Error {
  const id = createHash("sha256").update(`${written}\0${passphrase}`).digest("hex");
  if (!parsedKeys.has(id)) {
    const text = written.trim().replaceAll("\r\n", "\n");
    const key = ssh2.utils.parseKey(fromPkcs8(text, passphrase) ?? text, passphrase);
    parsedKeys.set(id, key instanceof Error && text.includes("ENCRYPTED") ? new Error("needs its passphrase") : key);
  }
  return parsedKeys.get(id)!;
}

/** Some clouds hand out PKCS #8 keys, which OpenSSH reads and ssh2 does not. */
function fromPkcs8(text: string, passphrase?: string): string | undefined {
  if (!/^-----BEGIN (ENCRYPTED )?PRIVATE KEY/.test(text)) return undefined;
  try {
    const key = createPrivateKey({ key: text, passphrase: passphrase ?? "" });
    return key.export({ type: key.asymmetricKeyType === "ec" ? "sec1" : "pkcs1", format: "pem" }).toString();
  } catch {
    return undefined;
  }
}

async function keyIn(file: string, passphrase?: string): Promise<ParsedKey | undefined> {
  const key = parseKey(await readFile(file, "utf8").catch(() => ""), passphrase);
  return key instanceof Error ? undefined : key;
}

/** Servers allow about six tries, so the agent's keys that match `files` go first. */
async function agentOffers(route: Route, files: string[]): Promise<Offer[]> {
  if (!route.agentSocket || route.login.agent === false) return [];
  const agent = ssh2.createAgent(route.agentSocket) as BaseAgent<ParsedKey>;
  const held = await new Promise<ParsedKey[]>((resolve) => {
    agent.getIdentities((_error, keys) => resolve((keys ?? []) as ParsedKey[]));
  });
  const named = await Promise.all(files.flatMap((file) => [keyIn(`${file}.pub`), keyIn(file)]));
  const wanted = held.filter((key) => named.some((other) => other?.getPublicSSH().equals(key.getPublicSSH())));
  const keys = route.identitiesOnly && wanted.length > 0 ? wanted : [...new Set([...wanted, ...held])];
  if (keys.length === 0) return [];
  agent.getIdentities = (done) => done(undefined, keys);
  return [{ label: "the agent's keys", method: { type: "agent", username: route.user, agent } }];
}

function unusableKey(label: string, key: ParsedKey | Error, passphrase?: string): KubewrightError {
  if (key instanceof Error && /passphrase/i.test(key.message)) {
    return new KubewrightError({
      code: "ssh-key-encrypted",
      message: passphrase === undefined ? `${label} is encrypted.` : `The passphrase does not open ${label}.`,
      advice: "Load the key with ssh-add, or set ssh.passphrase_secret or ssh.passphrase_file.",
    });
  }
  return new KubewrightError({
    code: "ssh-key-invalid",
    message: `${label} is not a private key that can be read.`,
    advice: "Name the private key, not the .pub file. Use a hardware key through the agent.",
  });
}

export async function offersFor(route: Route, secrets: Secrets): Promise<Offer[]> {
  const { login, user: username } = route;
  const passphrase = await readCredential("passphrase", login, secrets);
  const password = await readCredential("password", login, secrets);
  const keyText = await readCredential("key", login, secrets);
  const keyOffer = (label: string, key: ParsedKey): Offer => ({ label, method: { type: "publickey", username, key } });
  const fileOffers = async (files: string[]): Promise<Offer[]> => {
    const keys = await Promise.all(files.map((file) => keyIn(file, passphrase)));
    return keys.flatMap((key, i) => (key?.isPrivateKey() ? [keyOffer(files[i]!, key)] : []));
  };

  const offers: Offer[] = [];
  if (keyText !== undefined) {
    const label = login.key_secret ? `the secret ${login.key_secret}` : login.key_file!;
    const key = parseKey(keyText, passphrase);
    const usable = !(key instanceof Error) && key.isPrivateKey();
    if (usable) offers.push(keyOffer(label, key));
    if (usable ? login.agent : passphrase === undefined) {
      offers.push(...(await agentOffers(route, login.key_file ? [expandHome(login.key_file)] : [])));
    }
    if (offers.length === 0) throw unusableKey(label, key, passphrase);
    offers.push(...(await fileOffers(route.identityFiles)));
  } else if (password === undefined || login.agent) {
    const files = route.identityFiles.length > 0 ? route.identityFiles : DEFAULT_KEYS.map(expandHome);
    offers.push(...(await fileOffers(files)), ...(await agentOffers(route, files)));
    const skipped = files.find((file) => existsSync(file));
    if (offers.length === 0 && password === undefined && skipped) {
      throw unusableKey(skipped, parseKey(await readFile(skipped, "utf8").catch(() => ""), passphrase), passphrase);
    }
  }
  if (password !== undefined) {
    offers.push(
      { label: "the password", method: { type: "password", username, password } },
      {
        label: "the password",
        method: {
          type: "keyboard-interactive",
          username,
          prompt: (_name, _instructions, _language, prompts, answer) =>
            answer(prompts.map(({ prompt }) => (/\bnew\b/i.test(prompt) ? "" : password))),
        },
      },
    );
  }
  return offers;
}

export function loginRefused(route: Route, tried: string[]): KubewrightError {
  const what = tried.length > 0 ? `refused ${tried.join(", ")}` : "wants a key or password that was not given";
  return new KubewrightError({
    code: "ssh-auth-failed",
    message: `The login as ${describeRoute(route)} failed: the server ${what}.`,
    advice: `Check user, and key_file or password_secret, under ${route.isBastion ? "ssh.bastion" : "ssh"}.`,
  });
}
