/** Operations of one process that ask the same at the same moment share one request. Nothing depends on it. */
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
