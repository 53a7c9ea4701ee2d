import type { Event, EventFilter, LogLevel } from "./resources.js";
import type { Database } from "./database.js";

/** How soon a subscriber hears of another process's events. */
const POLL_MS = 250;
const BATCH = 1000;

export type NewEvent = Pick<Event, "deployment_id" | "message"> &
  Partial<Omit<Event, "id" | "type" | "timestamp" | "reported_timestamp">>;

const BLANK = {
  event_type: null,
  level: null,
  execution_id: null,
  workflow_id: null,
  node_name: null,
  node_instance_id: null,
  operation: null,
  error_causes: null,
  machine: null,
  code: null,
  advice: null,
};

export class EventLog {
  readonly #subscriptions = new Set<() => void>();

  constructor(private readonly db: Database) {}

  append(event: NewEvent): void {
    const type = event.event_type ? "cloudify_event" : "cloudify_log";
    const doc = JSON.stringify({ ...event, timestamp: new Date().toISOString() });
    const insert = this.db.sql("INSERT INTO events VALUES (NULL, ?, ?, ?, ?)");
    const { deployment_id, execution_id = null } = event;
    this.db.later(() => insert.run(deployment_id, execution_id, type, doc));
  }

  /** Records something that happened outside any execution. */
  log(deploymentId: string, level: LogLevel, message: string): void {
    this.append({ deployment_id: deploymentId, level, message });
    this.db.now(() => undefined);
  }

  list(filter: EventFilter = {}, page: { offset?: number; size?: number; descending?: boolean } = {}): Event[] {
    const { clause, values } = where(filter);
    const sql = `SELECT id, type, doc FROM events ${clause} ORDER BY id ${page.descending ? "DESC" : ""} LIMIT ? OFFSET ?`;
    return this.db
      .sql<Pick<Event, "id" | "type"> & { doc: string }>(sql)
      .all(...values, page.size ?? -1, page.offset ?? 0)
      .map(({ id, type, doc }) => {
        const stored = JSON.parse(doc) as NewEvent & { timestamp: string };
        return { id, type, ...BLANK, ...stored, reported_timestamp: stored.timestamp };
      });
  }

  /** Changes fields of a deployment's stored events. */
  rewrite(deploymentId: string, change: (event: Event) => Partial<Event>): void {
    const update = this.db.sql("UPDATE events SET doc = json_patch(doc, ?) WHERE id = ?");
    this.db.now(() =>
      this.list({ deploymentId }).forEach((event) => update.run(JSON.stringify(change(event)), event.id)),
    );
  }

  count(filter: EventFilter = {}): number {
    const { clause, values } = where(filter);
    return this.db.sql<{ n: number }>(`SELECT count(*) AS n FROM events ${clause}`).get(...values)?.n ?? 0;
  }

  /** Delivers stored events in order, other processes' too, from `after` or else from now. Returns the way to stop. */
  subscribe(filter: EventFilter, listener: (event: Event) => void): () => void {
    let after = filter.after ?? this.list({}, { size: 1, descending: true })[0]?.id ?? 0;
    const deliver = (): void => {
      while (this.#subscriptions.has(stop)) {
        const events = this.list({ ...filter, after }, { size: BATCH });
        after = events.at(-1)?.id ?? after;
        events.forEach((event) => listener(event));
        if (events.length < BATCH) return;
      }
    };
    const timer = setInterval(deliver, POLL_MS);
    const ignoreCommits = this.db.onCommit(() => queueMicrotask(deliver));
    const stop = (): void => {
      this.#subscriptions.delete(stop);
      clearInterval(timer);
      ignoreCommits();
    };
    this.#subscriptions.add(stop);
    queueMicrotask(deliver);
    return stop;
  }

  close(): void {
    for (const stop of this.#subscriptions) stop();
  }
}

function where({ deploymentId, executionId, type, after = 0 }: EventFilter): { clause: string; values: unknown[] } {
  const tests = Object.entries({ deployment_id: deploymentId, execution_id: executionId, type });
  const given = tests.filter(([, value]) => value !== undefined);
  return {
    clause: ["WHERE id > ?", ...given.map(([column]) => `${column} IS ?`)].join(" AND "),
    values: [after, ...given.map(([, value]) => value)],
  };
}
