import { resolve } from "node:path";
import { KubewrightError, messageOf } from "../errors.js";
import { expandHome, writePrivately } from "../home.js";

/** Writes a file, which only its owner can read, on the machine that runs kubewright. Returns its full path. */
export function saveLocally(path: string, content: string | Uint8Array): string {
  const file = resolve(expandHome(path));
  try {
    writePrivately(file, content);
    return file;
  } catch (error) {
    throw new KubewrightError({
      code: "output-unwritable",
      message: `${file} cannot be written: ${messageOf(error)}`,
      advice: "Name a file in a folder that you may write to.",
    });
  }
}
