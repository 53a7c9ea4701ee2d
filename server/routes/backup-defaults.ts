import { mkdirSync } from "node:fs";
import { join } from "node:path";
import type { Manager } from "../../orchestrator/manager/manager.js";
import type { Workflow } from "../../orchestrator/store/resources.js";
import type { Properties } from "../../plugin/context.js";
import { KubewrightError } from "../../plugin/errors.js";

export const BACKUP_PASSPHRASE = "backup_passphrase";

/** Only an admin may name a path or a secret, so the server chooses both for a backup that names neither. */
export function backupDefaults({ home }: Manager, workflow: Workflow | undefined): Properties {
  if (workflow?.parameters.operation?.default !== "kubeadm.backup") return {};
  return { file: join(home, "backups/"), passphrase_secret: BACKUP_PASSPHRASE };
}

export function withBackupDefaults(manager: Manager, workflow: Workflow | undefined, given: Properties): Properties {
  const { file, passphrase_secret } = backupDefaults(manager, workflow);
  if (typeof file !== "string" || given.file || given.operation_kwargs) return given;
  mkdirSync(file, { recursive: true, mode: 0o700 });
  if (given.passphrase_secret || given.passphrase_file) return { ...given, file };
  if (manager.secrets.has(BACKUP_PASSPHRASE)) return { ...given, file, passphrase_secret };
  throw new KubewrightError({
    code: "missing-secret",
    message: `A backup is encrypted with the secret ${BACKUP_PASSPHRASE}, which does not exist.`,
    advice: "An admin must create it. Keep a copy away from this server: no backup can be restored without it.",
  });
}
