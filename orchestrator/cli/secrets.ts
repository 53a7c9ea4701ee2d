import { readFileSync } from "node:fs";
import { text } from "node:stream/consumers";
import { messageOf } from "../../plugin/errors.js";
import { expandHome } from "../../plugin/home.js";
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
  session.result(secret, () => secret.value);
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
  let value = secretString;
  try {
    if (secretFile !== undefined && secretFile !== "-") value = readFileSync(expandHome(secretFile), "utf8");
  } catch (error) {
    misuse(`${secretFile} cannot be read: ${messageOf(error)}`, advice);
  }
  // `echo` ends a value of one line with a newline that is no part of it.
  if (value === undefined && !process.stdin.isTTY)
    value = (await text(process.stdin)).replace(/^([^\r\n]*)\r?\n$/, "$1");
  return value || misuse("The secret has no value.", advice);
}
