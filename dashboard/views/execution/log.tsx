import type { VNode } from "preact";
import { useMemo, useState } from "preact/hooks";
import type { LogEvent } from "../../api/resources.js";
import type { Tone } from "../../components/badge.js";
import { Dialog } from "../../components/dialog.js";
import { Search } from "../../components/field.js";
import { Card, Empty } from "../../components/layout.js";
import { Table, type Column } from "../../components/table.js";
import { useQuery } from "../../components/use-query.js";
import { stepName } from "./steps.js";

const SEVERITY = { debug: 0, info: 1, warning: 2, error: 3 };
const TONES: (Tone | undefined)[] = [undefined, undefined, "warn", "bad"];
const CLOCK = new Intl.DateTimeFormat(undefined, { timeStyle: "medium", hourCycle: "h23" });

function severityOf({ level, event_type }: LogEvent): number {
  if (level) return SEVERITY[level];
  return event_type?.endsWith("_failed") ? SEVERITY.error : SEVERITY.info;
}

interface LogProps {
  events: LogEvent[];
  lanes: string[];
  laneOf: (event: LogEvent) => string;
}

export function Log({ events, lanes, laneOf }: LogProps): VNode {
  const [search, setSearch] = useQuery("search");
  const [level, setLevel] = useQuery("level");
  const [lane, setLane] = useQuery("machine");
  const [opened, setOpened] = useState<LogEvent>();
  const rows = useMemo(() => {
    const least = SEVERITY[level as keyof typeof SEVERITY] ?? SEVERITY.info;
    const words = search.toLowerCase();
    const matches = (event: LogEvent) =>
      `${laneOf(event)} ${stepName(event)} ${event.message}`.toLowerCase().includes(words);
    return events.filter(
      (event) => severityOf(event) >= least && (!lane || laneOf(event) === lane) && (!words || matches(event)),
    );
  }, [events, search, level, lane]);

  const columns: Column<LogEvent>[] = [
    { name: "Time", width: "88px", cell: ({ timestamp }) => CLOCK.format(Date.parse(timestamp)) },
    { name: "Machine", width: "136px", cell: laneOf },
    { name: "Step", width: "18%", cell: stepName },
    {
      name: "Message",
      cell: (event) => (
        <button class="plain" data-tone={TONES[severityOf(event)]} onClick={() => setOpened(event)}>
          {event.message.slice(0, 300).trim() || "(empty)"}
        </button>
      ),
    },
  ];
  const tools = (
    <div class="row log-filters">
      <span class="muted" role="status" aria-live="off">
        {rows.length.toLocaleString("en")} of {events.length.toLocaleString("en")}
      </span>
      <Search label="Search the log" value={search} onText={setSearch} />
      <select aria-label="Machine" value={lane} onInput={(event) => setLane(event.currentTarget.value)}>
        <option value="">All machines</option>
        {lanes.map((name) => (
          <option key={name}>{name}</option>
        ))}
      </select>
      <select aria-label="Level" value={level} onInput={(event) => setLevel(event.currentTarget.value)}>
        <option value="debug">Everything</option>
        <option value="">Info and above</option>
        <option value="warning">Warnings and errors</option>
        <option value="error">Errors</option>
      </select>
    </div>
  );
  return (
    <Card title="Log" tools={tools}>
      {rows.length > 0 ? (
        <div class="log">
          <Table
            label="Log"
            columns={columns}
            rows={rows}
            rowKey={({ id }) => id}
            rowHeight={24}
            windowAbove={0}
            tail
          />
        </div>
      ) : (
        <Empty text="No line matches." />
      )}
      {opened && (
        <Dialog
          title={[laneOf(opened), stepName(opened)].filter(Boolean).join(": ") || "Workflow"}
          onClose={() => setOpened(undefined)}
        >
          <pre class="block">{opened.message}</pre>
          <span class="muted">{new Date(opened.timestamp).toLocaleString()}</span>
        </Dialog>
      )}
    </Card>
  );
}
