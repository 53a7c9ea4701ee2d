import { useEffect, useState } from "preact/hooks";
import { asApiError, get, type Page } from "./client.js";
import { follow } from "./live.js";
import type { LogEvent } from "./resources.js";
import type { Resource } from "./use-resource.js";

const FIELDS = "id,event_type,level,message,timestamp,node_instance_id,node_name,operation,machine";
const PAGE_SIZE = 10_000;

/** The events that a query selects, as they arrive. Events are only ever appended, so each is read once. */
export function useEvents(query: string): Resource<LogEvent[]> {
  const [state, setState] = useState<Resource<LogEvent[]> & { query?: string }>({});
  useEffect(() => {
    let events: LogEvent[] | undefined;
    return follow(async (stopped) => {
      try {
        for (;;) {
          const known = events ?? [];
          const page = await get<Page<LogEvent>>(
            `/events?${query}&_include=${FIELDS}&_offset=${known.length}&_size=${PAGE_SIZE}`,
          );
          if (stopped() || (events && page.items.length === 0)) return;
          events = known.concat(page.items);
          setState({ query, data: events });
          if (events.length >= page.metadata.pagination.total) return;
        }
      } catch (error) {
        if (!events && !stopped()) setState({ query, error: asApiError(error) });
      }
    });
  }, [query]);
  return state.query === query ? state : {};
}
