/** Says in the user's terms why the state folder could not be read or written. */
import { KubewrightError, messageOf } from "../../plugin/errors.js";

export function damaged(file: string, cause: string): KubewrightError {
  return new KubewrightError({
    code: "state-damaged",
    message: `${file} is damaged: ${cause}.`,
    advice:
      "Restore the state folder from a backup. Or move that file away, with any -wal and -shm files beside it, and " +
      "rebuild each deployment with `kubewright adopt`. No machine is affected.",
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

/** The result codes of https://sqlite.org/rescode.html. An extended code holds its primary one in its low byte. */
const SQLITE_CODES: Record<number, string> = {
  3: "SQLITE_PERM",
  5: "SQLITE_BUSY",
  8: "SQLITE_READONLY",
  10: "SQLITE_IOERR",
  11: "SQLITE_CORRUPT",
  13: "SQLITE_FULL",
  14: "SQLITE_CANTOPEN",
  26: "SQLITE_NOTADB",
  // With no room for its log or its shared memory, SQLite reports one of these I/O errors.
  778: "SQLITE_FULL",
  4874: "SQLITE_FULL",
};

export function faultCode(error: unknown): string {
  const { code, errcode = 0 } = (error ?? {}) as { code?: string; errcode?: number };
  return SQLITE_CODES[errcode] ?? SQLITE_CODES[errcode & 0xff] ?? String(code);
}

export function explainFault(file: string, error: unknown): unknown {
  const code = faultCode(error);
  if (/^SQLITE_(?:CORRUPT|NOTADB)/.test(code)) return damaged(file, messageOf(error));
  if (/^(?:ENOSPC|EDQUOT|EFBIG|SQLITE_FULL)$/.test(code)) {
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
