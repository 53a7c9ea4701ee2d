interface Write {
  tick: number;
  by: object;
}

/** Tells operations that wait to retry when another operation has changed an instance that they read. */
export class Wakeups {
  #tick = 0;
  /** The last write to each instance, and the last before it by someone else. */
  readonly #writes = new Map<string, Write[]>();
  readonly #waiting = new Set<{ ids: ReadonlySet<string>; wake: () => void }>();

  get now(): number {
    return this.#tick;
  }

  changed(instanceId: string, by: object): void {
    const other = this.#writes.get(instanceId)?.find((write) => write.by !== by);
    this.#writes.set(instanceId, [{ tick: ++this.#tick, by }, ...(other ? [other] : [])]);
    for (const { ids, wake } of this.#waiting) if (ids.has(instanceId)) wake();
  }

  /** Waits `atMostMs`, but only `atLeastMs` if one of `ids` has changed since the tick `since`. An abort ends it. */
  wait(options: {
    ids: ReadonlySet<string>;
    waiter: object;
    since: number;
    atLeastMs: number;
    atMostMs: number;
    signal: AbortSignal;
  }): Promise<"due" | "early"> {
    const { ids, waiter, since, atLeastMs, atMostMs, signal } = options;
    if (signal.aborted) return Promise.resolve("early");
    return new Promise((resolve) => {
      const earliest = performance.now() + atLeastMs;
      let early: NodeJS.Timeout | undefined;
      const end = (how: "due" | "early"): void => {
        clearTimeout(due);
        clearTimeout(early);
        this.#waiting.delete(entry);
        signal.removeEventListener("abort", endEarly);
        resolve(how);
      };
      const endEarly = (): void => end("early");
      const due = setTimeout(end, atMostMs, "due");
      const wake = (): void => void (early ??= setTimeout(endEarly, Math.max(0, earliest - performance.now())));
      const entry = { ids, wake };
      this.#waiting.add(entry);
      signal.addEventListener("abort", endEarly);
      const missed = (id: string): boolean =>
        this.#writes.get(id)?.some(({ tick, by }) => tick > since && by !== waiter) ?? false;
      if ([...ids].some(missed)) wake();
    });
  }
}
