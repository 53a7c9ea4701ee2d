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
