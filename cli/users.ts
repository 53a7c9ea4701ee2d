import { readSecretFromInput } from "../plugin/secret-value.js";
import { AuditLog } from "../server/auth/audit.js";
import type { Role } from "../server/auth/roles.js";
import { describeUser, Users } from "../server/auth/users.js";
import { misuse, type Session } from "./session.js";
import { table } from "./text.js";

async function readPassword(): Promise<string> {
  if (process.stdin.isTTY) misuse("The password comes from standard input.", "Pipe it in, or redirect a file.");
  // Some editors begin a file with a byte order mark, which nobody could type at the sign-in.
  return (await readSecretFromInput()).replace(/^\uFEFF/, "");
}

async function audited<T>({ manager }: Session, action: string, change: (users: Users) => T | Promise<T>): Promise<T> {
  const log = new AuditLog(manager.home);
  log.checkWritable();
  const result = await change(new Users(manager.settings));
  log.recordCommand(`users ${action}`);
  return result;
}

export async function create(session: Session, name: string): Promise<void> {
  const { role } = session.flags as { role: Role };
  const password = await readPassword();
  const user = await audited(session, `create ${name} --role ${role}`, (users) => users.create(name, role, password));
  session.result(describeUser(user), () => `Created the ${role} ${name}.`);
}

export async function update(session: Session, name: string): Promise<void> {
  const { role, passwordStdin } = session.flags as { role?: Role; passwordStdin?: boolean };
  if (!role && !passwordStdin) misuse("There is nothing to change.", "Give --role or --password-stdin.");
  const password = passwordStdin ? await readPassword() : undefined;
  const action = ["update", name, role && `--role ${role}`, passwordStdin && "--password-stdin"]
    .filter(Boolean)
    .join(" ");
  const user = await audited(session, action, (users) => users.update(name, { role, password }));
  session.result(describeUser(user), () => `Changed the ${user.role} ${name}.`);
}

export function list(session: Session): void {
  const users = new Users(session.manager.settings).list().map(describeUser);
  session.result(users, () =>
    table(
      ["NAME", "ROLE", "SIGN-IN"],
      users.map(({ name, role, sign_in }) => [name, role, sign_in]),
    ),
  );
}

export async function remove(session: Session, name: string): Promise<void> {
  await audited(session, `delete ${name}`, (users) => users.delete(name));
  session.result({ name }, () => `Deleted the user ${name}.`);
}
