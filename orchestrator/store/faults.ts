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

/** SQLITE_IOERR_WRITE and SQLITE_IOERR_SHMSIZE: SQLite has no room for its log, or for its shared memory. */
const NO_ROOM = [778, 4874];

/** The binding leaves SQLite's result code out of some errors, so these are told apart by SQLite's fixed messages. */
export function explainFault(file: string, error: unknown): unknown {
  const { code = "", errcode = 0 } = (error ?? {}) as { code?: string; errcode?: number };
  const cause = code === "ERR_SQLITE_ERROR" ? messageOf(error) : code;
  if (/malformed|not a database/.test(cause)) return damaged(file, cause);
  if (/^(?:ENOSPC|EDQUOT|EFBIG)$|disk is full/.test(cause) || NO_ROOM.includes(errcode)) {
    const message = `${file} cannot be written: its disk is full, or failing (${messageOf(error)}).`;
    const advice = "Free some space there, and run the command again. What was stored before is intact.";
    return new KubewrightError({ code: "state-disk-full", message, advice }, { cause: error });
  }
  if (/^E(?:ACCES|PERM|ROFS|NOTDIR|ISDIR|EXIST|IO)$|unable to open|readonly|disk I\/O|permission denied/.test(cause)) {
    const message = `${file} cannot be used: ${messageOf(error)}.`;
    const advice = "Check that the state folder is yours and can be written, or name another in KUBEWRIGHT_HOME.";
    return new KubewrightError({ code: "state-unusable", message, advice }, { cause: error });
  }
  return error;
}
