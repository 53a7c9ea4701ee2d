import { messageOf } from "../../plugin/errors.js";
import { readPolicy } from "./policy.js";
import { Watch, type Engine } from "./watch.js";

const TICK_MS = 2000;

/** Checks three times within the grace time, so that the end of a short outage is noticed. */
function pauseMs(graceSeconds: number): number {
  return Math.min(Math.max(graceSeconds / 3, 5), 30) * 1000;
}

/** Watches the deployments that have automatic heal on, each at its own pace, until the signal aborts. */
export function watchDeployments(engine: Engine, signal: AbortSignal): void {
  const watches = new Map<string, { watch: Watch; dueAt: number }>();
  const complain = (error: unknown) => console.error(`Automatic heal: ${messageOf(error)}`);

  function tick(): void {
    const watched = engine.deployments
      .list()
      .map((deployment) => ({ id: deployment.id, ...readPolicy(engine, deployment) }))
      .filter(({ enabled }) => enabled);
    for (const id of watches.keys()) if (!watched.some((deployment) => deployment.id === id)) watches.delete(id);

    for (const { id, grace_seconds } of watched) {
      const entry = watches.get(id) ?? { watch: new Watch(engine, id), dueAt: 0 };
      watches.set(id, entry);
      if (performance.now() < entry.dueAt) continue;
      entry.dueAt = Infinity;
      void entry.watch
        .check(signal)
        .catch(complain)
        .then(() => (entry.dueAt = performance.now() + pauseMs(grace_seconds)));
    }
  }

  const timer = setInterval(() => void Promise.resolve().then(tick).catch(complain), TICK_MS);
  signal.addEventListener("abort", () => clearInterval(timer));
}
