import { mkdirSync } from "node:fs";
import { join } from "node:path";
import type { Manager } from "../../orchestrator/manager/manager.js";
import type { Workflow } from "../../orchestrator/store/resources.js";
import type { Properties } from "../../plugin/context.js";
import { KubewrightError } from "../../plugin/errors.js";

export const BACKUP_PASSPHRASE = "backup_passphrase";

/** Only an admin may name a path or a secret, so the server chooses whichever a backup leaves out. */
export function backupDefaults({ home }: Manager, workflow: Workflow | undefined): Properties {
  if (workflow?.parameters.operation?.default !== "kubeadm.backup") return {};
  return { file: join(home, "backups/"), passphrase_secret: BACKUP_PASSPHRASE };
}

export function withBackupDefaults(manager: Manager, workflow: Workflow | undefined, given: Properties): Properties {
  const { file: folder, passphrase_secret } = backupDefaults(manager, workflow);
  if (typeof folder !== "string" || given.operation_kwargs) return given;
  if (!given.file) mkdirSync(folder, { recursive: true, mode: 0o700 });
  const file = given.file || folder;
  if (given.passphrase_secret || given.passphrase_file) return { ...given, file };
  if (manager.secrets.has(BACKUP_PASSPHRASE)) return { ...given, file, passphrase_secret };
  throw new KubewrightError({
    code: "missing-secret",
    message: `A backup is encrypted with the secret ${BACKUP_PASSPHRASE}, which does not exist.`,
    advice: "An admin must create it. Keep a copy away from this server: no backup can be restored without it.",
  });
}
