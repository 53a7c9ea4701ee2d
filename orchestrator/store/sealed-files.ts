/**
 * The files that a blueprint's properties name may be keys or Secrets, so their copies are kept encrypted. Operations
 * need paths: a process that runs one decrypts the files into a private temporary folder, and removes that as it ends.
 */
import * as fs from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { writePrivately } from "../../plugin/home.js";
import type { SecretStore } from "./secrets.js";

/** Anything larger is a bundle of software, which every command would have to decrypt. */
const MOST_BYTES = 32 * 1024 * 1024;
const PREFIX = "kubewright-files-";

export class SealedFiles {
  /** The temporary folders, by the blueprint's folder in the store. */
  readonly #opened = new Map<string, string>();

  constructor(private readonly secrets: SecretStore) {}

  /** Returns false, and stores nothing, if the file is too large. */
  store(folder: string, path: string, source: string): boolean {
    if (fs.statSync(source).size > MOST_BYTES) return false;
    writePrivately(join(folder, "sealed", path), this.secrets.encrypt("file", fs.readFileSync(source)));
    return true;
  }

  /** A folder in which all of a blueprint's stored files can be read, by their relative paths. */
  open(folder: string): string {
    const [plain, sealed] = [join(folder, "files"), join(folder, "sealed")];
    if (!fs.existsSync(sealed)) return plain;
    const known = this.#opened.get(folder);
    if (known !== undefined && fs.existsSync(known)) return known;

    const contents = filesIn(sealed).map(
      (path) =>
        [path, this.secrets.decrypt("file", fs.readFileSync(join(sealed, path)), `The stored file ${path}`)] as const,
    );
    const opened = newPrivateFolder();
    this.#opened.set(folder, opened);
    for (const path of filesIn(plain).filter((each) => !fs.existsSync(join(sealed, each)))) {
      fs.mkdirSync(dirname(join(opened, path)), { recursive: true });
      fs.symlinkSync(join(plain, path), join(opened, path));
    }
    for (const [path, content] of contents) writePrivately(join(opened, path), content);
    return opened;
  }

  /** Removes the decrypted files of one blueprint, or of all. */
  close(only?: string): void {
    for (const [folder, opened] of this.#opened) {
      if (only !== undefined && folder !== only) continue;
      fs.rmSync(opened, { recursive: true, force: true });
      this.#opened.delete(folder);
    }
  }
}

function filesIn(folder: string): string[] {
  const paths = fs.existsSync(folder) ? fs.readdirSync(folder, { recursive: true, encoding: "utf8" }) : [];
  return paths.filter((path) => fs.statSync(join(folder, path)).isFile());
}

/** It also removes what this user's killed processes have left. */
function newPrivateFolder(): string {
  const base = tmpdir();
  for (const name of fs.readdirSync(base).filter((each) => each.startsWith(PREFIX))) {
    const isMine = fs.lstatSync(join(base, name), { throwIfNoEntry: false })?.uid === process.getuid?.();
    if (isMine && hasEnded(parseInt(name.slice(PREFIX.length)))) {
      fs.rmSync(join(base, name), { recursive: true, force: true });
    }
  }
  return fs.mkdtempSync(join(base, `${PREFIX}${process.pid}-`));
}

function hasEnded(pid: number): boolean {
  try {
    process.kill(pid, 0);
    return false;
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === "ESRCH";
  }
}
