/** Finds the keys and passwords to log in with, and the order to offer them in. */
import { readFile } from "node:fs/promises";
import type { AnyAuthMethod, ParsedKey } from "ssh2";
import type { Secrets } from "../context.js";
import { KubewrightError, messageOf } from "../errors.js";
import { expandHome } from "../home.js";
import { agentKeys } from "./agent.js";
import { type Certificate, certificateFault, parseCertificate } from "./certificate.js";
import { privateKeyIn, publicKeyIn, unusableKey } from "./keys.js";
import type { SshSettings } from "../settings/machine.js";
import { describeRoute, type Route } from "./route.js";
import { asKey, type Signer, signerOf } from "./signer.js";

export interface Offer {
  /** Names the offer in the error when the server refuses all of them. */
  label: string;
  method: AnyAuthMethod;
}

type Kind = "key" | "certificate" | "passphrase" | "password" | "sudo_password";

/** A key that the settings or the configuration name, or one in a usual place. */
interface NamedKey {
  label: string;
  path?: string;
  text: string;
  privateKey?: ParsedKey;
  publicKey?: Buffer;
}

interface NamedCertificate extends Certificate {
  label: string;
}

const DEFAULT_KEYS = ["ed25519", "ecdsa", "rsa", "ed25519_sk", "ecdsa_sk"].map((type) => `~/.ssh/id_${type}`);

/** Reads `KIND_secret` or `KIND_file`. */
export async function readCredential(kind: Kind, ssh: SshSettings, secrets: Secrets): Promise<string | undefined> {
  const secret = ssh[`${kind}_secret`];
  const file = ssh[`${kind}_file`];
  const setting = `${kind}_${secret === undefined ? "file" : "secret"}`;
  const missing = (message: string, advice: string): never => {
    throw new KubewrightError({ code: "ssh-credential-missing", input: `ssh.${setting}`, message, advice });
  };
  let value: string | undefined;
  if (secret !== undefined) {
    // The name is not shown: it may be the password itself, put there by mistake.
    value =
      (await secrets.get(secret)) ??
      missing(`The secret that ${setting} names does not exist.`, "Store it with: kubewright secrets create NAME");
  } else if (file !== undefined) {
    const advice = "Give the path of a file on the machine that runs kubewright.";
    value = await readFile(expandHome(file), "utf8").catch((cause: NodeJS.ErrnoException) =>
      missing(
        `${setting} cannot be read: ${cause.code === "ENOENT" ? `there is no file ${file}` : cause.message}.`,
        advice,
      ),
    );
  }
  if (value?.includes("\0")) missing(`What ${setting} names is in UTF-16, or is not text.`, "Save it as UTF-8.");
  // A password or passphrase is the first line. Its spaces count.
  return kind === "key" || kind === "certificate" ? value : value?.replace(/^\uFEFF|[\r\n].*/gs, "");
}

function textIn(path: string): Promise<string> {
  return readFile(path, "utf8").catch(() => "");
}

async function namedKey(label: string, path: string | undefined, text: string, passphrase?: string): Promise<NamedKey> {
  const privateKey = privateKeyIn(text, passphrase);
  const beside = path && (await textIn(`${path}.pub`));
  return {
    label,
    path,
    text,
    privateKey,
    publicKey: privateKey?.getPublicSSH() ?? publicKeyIn(text) ?? publicKeyIn(beside ?? ""),
  };
}

/** The key in the settings comes first. As in OpenSSH, the default files are tried only if no key is named. */
async function keysFor({ login, identityFiles }: Route, secrets: Secrets, passphrase?: string): Promise<NamedKey[]> {
  const text = await readCredential("key", login, secrets);
  const paths = text === undefined && identityFiles.length === 0 ? DEFAULT_KEYS.map(expandHome) : identityFiles;
  const inFiles = paths
    .filter((path) => path !== "none")
    .map(async (path) => namedKey(path, path, await textIn(path), passphrase));
  if (text === undefined) return Promise.all(inFiles);
  const given = login.key_secret
    ? namedKey(`the secret ${login.key_secret}`, undefined, text, passphrase)
    : namedKey(login.key_file!, expandHome(login.key_file!), text, passphrase);
  return Promise.all([given, ...inFiles]);
}

function certificateIn(label: string, text: string): NamedCertificate[] {
  const blob = publicKeyIn(text);
  const certificate = blob && parseCertificate(blob);
  return certificate ? [{ ...certificate, label }] : [];
}

/** Certificates are read again for each connection, since some are renewed every few minutes. */
async function certificatesFor(route: Route, keys: NamedKey[], secrets: Secrets): Promise<NamedCertificate[]> {
  const { login, certificateFiles } = route;
  const text = await readCredential("certificate", login, secrets);
  const label = login.certificate_file ?? `the secret ${login.certificate_secret}`;
  const given = certificateIn(label, text ?? "");
  if (text !== undefined && given.length === 0) {
    throw new KubewrightError({
      code: "ssh-key-invalid",
      message: `${label} is not an SSH certificate.`,
      advice: "Name the file that your certificate authority issued. It usually ends in -cert.pub.",
    });
  }
  const paths = new Set([...certificateFiles, ...keys.flatMap(({ path }) => (path ? [`${path}-cert.pub`] : []))]);
  const found = await Promise.all([...paths].map(async (path) => certificateIn(path, await textIn(path))));
  return [...given, ...found.flat()];
}

/** Servers allow about six tries, so the agent's keys that match a named one go first. */
async function agentSigners(route: Route, keys: NamedKey[], hints: string[]): Promise<Signer[]> {
  const { agentSocket, identitiesOnly, login } = route;
  if (!agentSocket || login.agent === false) return [];
  const inAgent = await agentKeys(agentSocket).catch((cause: unknown) => {
    hints.push(`The agent at ${agentSocket} did not list its keys (${messageOf(cause)}).`);
    return [];
  });
  const wanted = inAgent.filter(({ blob }) =>
    keys.some(({ publicKey }) => publicKey?.equals(blob) || publicKey?.equals(parseCertificate(blob)?.key ?? blob)),
  );
  // An encrypted key in an old format hides its public half, so any key of the agent may be the one that is meant.
  const hidden = keys.some(({ text, publicKey }) => text.includes("ENCRYPTED") && !publicKey);
  const chosen =
    identitiesOnly && (wanted.length > 0 || !(login.agent || hidden)) ? wanted : [...new Set([...wanted, ...inAgent])];
  return chosen.map(({ blob, sign }) => ({
    blob,
    sign: (data) =>
      sign(data).catch((cause: unknown) => {
        hints.push(`The agent did not sign with a key that the server accepts (${messageOf(cause)}).`);
        throw cause;
      }),
  }));
}

/** Certificates go before plain keys, and a key that is both in a file and in the agent is offered once. */
function keyOffers(
  user: string,
  keys: NamedKey[],
  inAgent: Signer[],
  certificates: NamedCertificate[],
  hints: string[],
): Offer[] {
  const offers = new Map<string, Offer>();
  const offer = (label: string, key: ParsedKey): void => {
    const blob = key.getPublicSSH();
    if (offers.has(blob.toString("base64"))) return;
    offers.set(blob.toString("base64"), { label, method: { type: "publickey", username: user, key } });
    const certificate = parseCertificate(blob);
    const fault = certificate && certificateFault(certificate, user);
    if (fault) hints.push(`The certificate in ${label} ${fault}.`);
  };
  const signers = [...keys.flatMap(({ privateKey }) => (privateKey ? [signerOf(privateKey)] : [])), ...inAgent];
  for (const { label, blob, key } of certificates) {
    const signer =
      signers.find((signer) => signer.blob.equals(key)) ?? inAgent.find((signer) => signer.blob.equals(blob));
    if (signer) offer(label, asKey({ blob, sign: signer.sign }));
    else hints.push(`The certificate in ${label} belongs to none of the keys.`);
  }
  for (const { label, privateKey } of keys) if (privateKey) offer(label, privateKey);
  for (const signer of inAgent) offer("the agent's keys", asKey(signer));
  return [...offers.values()];
}

function passwordOffers(username: string, password: string): Offer[] {
  return [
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
  ];
}

export interface Credentials {
  offers: Offer[];
  /** For the error if the login is refused. A failure of the agent during the login is added to them. */
  hints: string[];
  usesAgent?: boolean;
}

export async function offersFor(route: Route, secrets: Secrets): Promise<Credentials> {
  const { login, user } = route;
  const passphrase = await readCredential("passphrase", login, secrets);
  const password = await readCredential("password", login, secrets);
  const byPassword = password === undefined ? [] : passwordOffers(user, password);
  const hasKey = (login.key_file ?? login.key_secret) !== undefined;
  const hints = password?.endsWith(" ") ? ["The password ends with a space, which counts as part of it."] : [];
  if (!hasKey && password !== undefined && !login.agent) return { offers: byPassword, hints };

  const keys = await keysFor(route, secrets, passphrase);
  const given = hasKey ? keys[0] : undefined;
  const asksAgent = !given || (given.privateKey ? login.agent : passphrase === undefined);
  const inAgent = asksAgent ? await agentSigners(route, keys, hints) : [];
  const unusable = keys
    .filter((key) => !key.privateKey && (key.text !== "" || key === given))
    .filter(({ publicKey }) => !inAgent.some(({ blob }) => publicKey?.equals(blob)))
    .map(({ label, text }) => unusableKey(label, text, passphrase));
  const offers = [...keyOffers(user, keys, inAgent, await certificatesFor(route, keys, secrets), hints), ...byPassword];
  const hasNoUsableKey = offers.length === 0 || (given && !given.privateKey && inAgent.length === 0);
  if (hasNoUsableKey && unusable[0]) throw unusable[0];
  hints.push(...unusable.map(({ problem }) => `${problem.message} ${problem.advice}`));
  return { offers, hints, usesAgent: inAgent.length > 0 };
}

export function loginRefused(route: Route, tried: string[], hints: string[] = []): KubewrightError {
  const what = tried.length > 0 ? `refused ${tried.join(", ")}` : "wants a key or password that was not given";
  return new KubewrightError({
    code: "ssh-auth-failed",
    message: [`The login as ${describeRoute(route)} failed: the server ${what}.`, ...new Set(hints)].join("\n"),
    advice: `Check user, and key_file or password_secret, under ${route.isBastion ? "ssh.bastion" : "ssh"}.`,
  });
}
