/** The file that describes a running lab: its signing key and the versions that it serves. */
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { KubewrightError } from "../plugin/errors.js";
import type { Components } from "./content/debian.js";
import { replaceFile } from "./system/files.js";
import { STATE } from "./system/layout.js";
import { networkExists } from "./system/network.js";

const FILE = join(STATE, "lab.json");

export interface LabRecord {
  format: 1;
  keyFingerprint: string;
  kubernetesVersions: string[];
  components: Components;
}

/** Returns undefined if the lab is down. A restart of the machine takes the network away and leaves the file. */
export function readRecord(): LabRecord | undefined {
  if (!existsSync(FILE) || !networkExists()) return undefined;
  const record = JSON.parse(readFileSync(FILE, "utf8")) as LabRecord;
  if (record.format === 1) return record;
  throw new KubewrightError({
    code: "lab-other-version",
    message: "Another version of kubewright made this lab.",
    advice: "Run `kubewright lab down`, then `kubewright lab up`.",
  });
}

export function requireLab(): LabRecord {
  const record = readRecord();
  if (record) return record;
  throw new KubewrightError({ code: "lab-down", message: "The lab is not up.", advice: "Run `kubewright lab up`." });
}

export function writeRecord(record: LabRecord): Promise<void> {
  return replaceFile(FILE, JSON.stringify(record, null, 2));
}
