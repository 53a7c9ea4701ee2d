import { setTimeout as sleep } from "node:timers/promises";
import { KubewrightError, messageOf } from "../../plugin/errors.js";

/** Tries `probe` until it stops throwing. */
export async function waitFor<T>(what: string, seconds: number, probe: () => Promise<T>): Promise<T> {
  const deadline = Date.now() + seconds * 1000;
  for (let pause = 100; ; pause = Math.min(pause * 1.5, 1000)) {
    try {
      return await probe();
    } catch (error) {
      if (Date.now() > deadline) {
        const message = `Waited ${seconds} s for ${what}. The last attempt: ${messageOf(error)}`;
        throw new KubewrightError({ code: "lab-timeout", message }, { cause: error });
      }
    }
    await sleep(pause);
  }
}
