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

/** Like `Promise.all`, but a failure is thrown only once nothing runs any more. */
export async function allEnded(works: (Promise<unknown> | false)[]): Promise<void> {
  for (const result of await Promise.allSettled(works.filter((work) => work !== false)))
    if (result.status === "rejected") throw result.reason;
}
