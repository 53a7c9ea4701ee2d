import { createReadStream } from "node:fs";
import { isKubewrightError, messageOf } from "../plugin/errors.js";
import { expandHome } from "../plugin/home.js";
import { notText, readSecretFromInput, readSecretValue } from "../plugin/secret-value.js";
import { misuse, type Session } from "./session.js";
import { table } from "./text.js";

export async function create(session: Session, key: string): Promise<void> {
  const { updateIfExists, hiddenValue: hidden } = session.flags;
  const { value, ...info } = session.manager.secrets.create(key, await readValue(session), { updateIfExists, hidden });
  session.result(info, () => `Stored the secret ${key}.`);
}

export async function update(session: Session, key: string): Promise<void> {
  const { value, ...info } = session.manager.secrets.update(key, await readValue(session));
  session.result(info, () => `Stored the secret ${key}.`);
}

export function get(session: Session, key: string): void {
  const secret = session.manager.secrets.get(key);
  // A file or a pipe gets exactly the value, with no newline added.
  if (session.flags.json || process.stdout.isTTY) session.result(secret, () => secret.value);
  else process.stdout.write(secret.value);
}

export function list(session: Session): void {
  const secrets = session.manager.secrets.list();
  session.result(secrets, () =>
    table(
      ["KEY", "CREATED", "UPDATED"],
      secrets.map((each) => [each.key, each.created_at, each.updated_at]),
    ),
  );
}

export function remove(session: Session, key: string): void {
  session.manager.secrets.delete(key);
  session.result({ key }, () => `Deleted the secret ${key}.`);
}

async function readValue({ flags: { secretString, secretFile } }: Session): Promise<string> {
  const advice = "Give it with --secret-file, with --secret-string, or on standard input.";
  if (secretString !== undefined && secretFile !== undefined) misuse("The value is given twice.", advice);
  // Node.js puts this character in the place of an argument's bytes that are not UTF-8.
  if (secretString?.includes("\uFFFD")) throw notText("The value");
  let value = secretString;
  if (secretFile !== undefined && secretFile !== "-") {
    value = await readSecretValue(createReadStream(expandHome(secretFile)), secretFile).catch((error: unknown) => {
      if (isKubewrightError(error)) throw error;
      return misuse(`${secretFile} cannot be read: ${messageOf(error)}`, advice);
    });
  } else if (value === undefined && !process.stdin.isTTY) value = await readSecretFromInput();
  return value || misuse("The secret has no value.", advice);
}
