import { mkdir, open } from "node:fs/promises";
import { join } from "node:path";
import { RUNTIME } from "./layout.js";
import { run } from "./programs.js";

/** Runs `work` under a lock across processes. The lock belongs to our open file, so it ends with this process. */
export async function withLock<T>(name: string, work: () => Promise<T>, folder = RUNTIME): Promise<T> {
  await mkdir(folder, { recursive: true, mode: 0o700 });
  const file = await open(join(folder, `${name}.lock`), "w");
  try {
    await run(["flock", "3"], { descriptors: [file.fd] });
    return await work();
  } finally {
    await file.close();
  }
}
