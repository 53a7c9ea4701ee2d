/** What the record says of encryption and the CIS settings. It learns that from the masters and from backups. */
import type { ClusterRecord } from "../cluster/record.js";
import type { Answers } from "../host/system/answers.js";
import { lines, type Script, sh } from "../ssh/shell.js";
import { CIS_FLAGS } from "./cis.js";
import { CONFIG_FLAG } from "./encryption.js";
import { type Flag, ownFlags, printFlag, type Program, type View } from "./flags.js";
import { KEY_FILE } from "./keyring.js";

type Hardening = Pick<ClusterRecord, "encrypted" | "cis">;

const CIS = (Object.entries(CIS_FLAGS) as [Program, Flag[]][]).flatMap(([program, flags]) =>
  flags.map((flag) => ({ program, ...flag })),
);

/** Prints the flags of this master that `hardeningFound` reads. */
export const printHardening: Script = lines(
  [{ program: "apiServer" as const, name: CONFIG_FLAG }, ...CIS].map(
    ({ program, name }) => sh`printf '%s %s\n' ${`${program}.${name}`} "$(${printFlag(program, name)})"`,
  ),
);

/** The settings are kubewright's if the master has all those that the user's own flags do not override. */
function hasCis({ settings, record }: View, answers: Answers): boolean {
  if (settings.cis_defaults !== "auto") return settings.cis_defaults;
  const telling = CIS.filter(({ program, name }) => !(name in ownFlags(settings, program)));
  if (telling.length === 0) return !record.initialised;
  return !record.inherited && telling.every(({ program, name, value }) => answers.text(`${program}.${name}`) === value);
}

/** So a state that was rebuilt from the machines cannot take an encrypted cluster for a plain one. */
export function hardeningFound(cluster: View, answers: Answers): Hardening {
  const { encrypted, cis } = cluster.record;
  return {
    encrypted: encrypted === true || answers.text(`apiServer.${CONFIG_FLAG}`) === KEY_FILE,
    cis: cis ?? hasCis(cluster, answers),
  };
}

/** A backup's record may be older than its data, so its files tell whether that is encrypted. */
export function hardeningOfBackup(saved: ClusterRecord, files: Record<string, string>): Hardening {
  return { encrypted: KEY_FILE in files, cis: saved.cis ?? false };
}
