/**
 * Operations that wait for the same thing, which only one of them can get at a time. Only the first in a queue is
 * tried again, so the attempts do not grow as the square of those that wait.
 */
export class Queues {
  #tickets = 0;
  readonly #ticketOf = new WeakMap<object, number>();
  /** Those behind the first, by the queue's name. A queue that has no first is absent. */
  readonly #behind = new Map<string, { ticket: number; admit: () => void }[]>();

  /** Runs `wait` once the waiter is first, and tells it whether others were before. One that returns keeps its place. */
  async asFirst<T>(name: string, waiter: object, wait: (wasBehind: boolean) => Promise<T>): Promise<T> {
    const ticket = this.#ticketOf.get(waiter) ?? this.#tickets++;
    this.#ticketOf.set(waiter, ticket);
    const behind = this.#behind.get(name);
    if (behind) {
      const place = behind.findLastIndex((other) => other.ticket < ticket) + 1;
      await new Promise<void>((admit) => behind.splice(place, 0, { ticket, admit }));
    } else this.#behind.set(name, []);
    try {
      return await wait(behind !== undefined);
    } finally {
      const next = this.#behind.get(name)?.shift();
      if (next) next.admit();
      else this.#behind.delete(name);
    }
  }
}
