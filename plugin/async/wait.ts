import { setTimeout as sleep } from "node:timers/promises";

/** Asks until `look` gives a value or the time is up. The pause starts short and grows to two seconds. */
export async function pollFor<T>(
  signal: AbortSignal,
  seconds: number,
  look: () => Promise<T | undefined | false>,
): Promise<T | undefined> {
  const deadline = Date.now() + seconds * 1000;
  for (let pause = 200; ; pause = Math.min(pause * 1.3, 2000)) {
    const found = await look();
    if (found !== undefined && found !== false) return found;
    if (Date.now() >= deadline) return undefined;
    await sleep(pause, undefined, { signal });
  }
}

/** Like Promise.all, but reports a failure only when nothing is still at work, so that cleaning up is safe. */
export async function allFinished<T>(work: Promise<T>[]): Promise<T[]> {
  await Promise.allSettled(work);
  return Promise.all(work);
}
