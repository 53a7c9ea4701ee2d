/** Says in the user's terms why the state folder could not be read or written. */
import { KubewrightError, messageOf } from "../../plugin/errors.js";

export function damaged(file: string, cause: string): KubewrightError {
  return new KubewrightError({
    code: "state-damaged",
    message: `${file} is damaged: ${cause}.`,
    advice:
      "Restore the state folder from a backup. Or move that file away, with any -wal and -shm files beside it, and " +
      "rebuild each deployment with `kubewright adopt`. Running clusters are not affected.",
  });
}

/** Runs work on a file of the state folder. */
export function explainingFaults<T>(file: string, work: () => T): T {
  try {
    return work();
  } catch (error) {
    throw explainFault(file, error);
  }
}

export function explainFault(file: string, error: unknown): unknown {
  const code = String((error as { code?: unknown } | null)?.code);
  if (/^SQLITE_(?:CORRUPT|NOTADB)/.test(code)) return damaged(file, messageOf(error));
  // With no room for its shared memory or its log, SQLite reports an I/O error.
  if (/^(?:ENOSPC|EDQUOT|EFBIG|SQLITE_FULL|SQLITE_IOERR_(?:SHMSIZE|WRITE))$/.test(code)) {
    const message = `${file} cannot be written: its disk is full, or failing (${messageOf(error)}).`;
    const advice = "Free some space there, and run the command again. What was stored before is intact.";
    return new KubewrightError({ code: "state-disk-full", message, advice }, { cause: error });
  }
  if (/^(?:EACCES|EPERM|EROFS|ENOTDIR|EISDIR|EEXIST|EIO|SQLITE_(?:CANTOPEN|READONLY|IOERR|PERM).*)$/.test(code)) {
    const message = `${file} cannot be used: ${messageOf(error)}.`;
    const advice = "Check that the state folder is yours and can be written, or name another in KUBEWRIGHT_HOME.";
    return new KubewrightError({ code: "state-unusable", message, advice }, { cause: error });
  }
  return error;
}
