import { setImmediate, setTimeout as sleep } from "node:timers/promises";

/** Lets operations of one process share a request that is under way. It only saves load: each works without it. */
export class Sharing<T> {
  readonly #running = new Map<string, Promise<T>>();

  /** Joins the request that is under way with this key, or starts one. */
  ask(key: string, request: () => Promise<T>): Promise<T> {
    const running = this.#running.get(key) ?? request().finally(() => this.#running.delete(key));
    this.#running.set(key, running);
    return running;
  }

  underWay(key: string): Promise<T> | undefined {
    return this.#running.get(key);
  }
}

interface Batch<Item, T> {
  items: Item[];
  result: Promise<T>;
}

/** Callers that arrive during a request share the next one, so many cost little and none gets an old answer. */
export class Batching<Item, T> {
  /** By key: the last request, and its batch for as long as that takes more items. */
  readonly #last = new Map<string, { ended: Promise<unknown>; open?: Batch<Item, T> }>();

  /** While there are several callers, requests begin at least `intervalMs` apart. A lone caller never waits. */
  constructor(private readonly intervalMs = 0) {}

  ask(key: string, item: Item, request: (items: Item[]) => Promise<T>): Promise<T> {
    const { items, result } = this.#last.get(key)?.open ?? this.#open(key, request);
    items.push(item);
    return result;
  }

  #open(key: string, request: (items: Item[]) => Promise<T>): Batch<Item, T> {
    const items: Item[] = [];
    let began = 0;
    // The first request waits for the callers of the same moment.
    const result = (this.#last.get(key)?.ended ?? setImmediate()).then(() => {
      entry.open = undefined;
      began = performance.now();
      return request(items);
    });
    const isLast = (): boolean => this.#last.get(key) === entry;
    const end = async (): Promise<void> => {
      const left = began + this.intervalMs - performance.now();
      if (left > 0 && (items.length > 1 || !isLast())) await sleep(left);
      if (isLast()) this.#last.delete(key);
    };
    const entry: { ended: Promise<unknown>; open?: Batch<Item, T> } = {
      ended: result.then(end, end),
      open: { items, result },
    };
    this.#last.set(key, entry);
    return { items, result };
  }
}
