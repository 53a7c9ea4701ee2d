/** What an archive holds beside the snapshot. */
import * as z from "zod";
import { type ClusterRecord, recordIn } from "../cluster/record.js";
import { damaged } from "./encryption.js";
import { parseJson } from "../json.js";

const schema = z.object({
  /** By the master's clock, in seconds. */
  takenAt: z.number(),
  deployment: z.string(),
  snapshot: z.object({ bytes: z.number(), sha256: z.string() }),
  /** In base64, by absolute path. */
  files: z.record(z.string().startsWith("/"), z.base64()),
  record: z.looseObject({ format: z.number(), id: z.string().min(1), version: z.string() }),
});

export type Manifest = Omit<z.infer<typeof schema>, "record"> & { record: ClusterRecord };

export function parseManifest(file: string, text: string): Manifest {
  const manifest = schema.safeParse(parseJson(text)).data;
  if (!manifest) throw damaged(file, "its manifest is malformed");
  return { ...manifest, record: recordIn(manifest) };
}

/** A copy of the record without locks, turns and other state of running workflows. */
export function withoutExecutionState(record: ClusterRecord): ClusterRecord {
  const lasting = { ...structuredClone(record), turns: {}, lock: { revisions: [] } };
  for (const key of ["refusal", "upgrading", "tokenChecked", "restore"] as const) delete lasting[key];
  return lasting;
}

/** A form of the time that sorts, for an archive's name and a restore's id. */
export const compactTime = (time: Date): string => time.toISOString().replace(/[-:]|\.\d+/g, "");
