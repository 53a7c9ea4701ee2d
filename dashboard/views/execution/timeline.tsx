import type { VNode } from "preact";
import type { Execution } from "../../api/resources.js";
import { Legend, type Condition } from "../../components/badge.js";
import { Card, Empty } from "../../components/layout.js";
import { Table, type Column } from "../../components/table.js";
import { duration, useNow } from "../../components/time.js";
import { useQuery } from "../../components/use-query.js";
import { slowest, type Lane, type Step } from "./steps.js";

const CONDITIONS: Record<Step["outcome"], Condition> = {
  done: { tone: "good", label: "Done" },
  running: { tone: "busy", label: "Running" },
  waiting: { tone: "idle", label: "Waiting" },
  failed: { tone: "bad", label: "Failed" },
  interrupted: { tone: "warn", label: "Interrupted" },
};

export function Timeline({ execution, lanes }: { execution: Execution; lanes: Lane[] }): VNode {
  const [, setLane] = useQuery("machine");
  const now = useNow(execution.ended_at ? undefined : 1000);
  // A resumed execution has steps from before its latest start.
  const start = Math.min(Date.parse(execution.started_at), lanes[0]?.steps[0]?.start ?? Infinity);
  const end = execution.ended_at ? Date.parse(execution.ended_at) : now;
  const span = Math.max(end - start, 1);
  const share = (time: number) => Math.min(Math.max(time / span, 0), 1) * 100;

  const bar = (step: Step, index: number) => {
    const length = (step.end ?? end) - step.start;
    const { tone, label } = CONDITIONS[step.outcome === "running" && execution.ended_at ? "interrupted" : step.outcome];
    const text = `${step.name}: ${label.toLowerCase()}, ${duration(length)}`;
    const left = share(step.start - start);
    return (
      <span
        key={index}
        class="bar"
        role="img"
        data-tone={tone}
        aria-label={text}
        title={text}
        style={{ left: `${left}%`, width: `${Math.min(share(length), 100 - left)}%` }}
      >
        {step.outcome !== "waiting" && share(length) > 7 && step.name}
      </span>
    );
  };
  const columns: Column<Lane>[] = [
    {
      name: "Machine",
      width: "170px",
      cell: ({ name }) => (
        <button class="plain" title={`Show the log of ${name}`} onClick={() => setLane(name)}>
          {name}
        </button>
      ),
    },
    {
      name: "Steps",
      header: (
        <div class="axis" aria-hidden="true">
          {[0, 0.25, 0.5, 0.75, 1].map((part) => (
            <span key={part}>{part === 0 ? "0" : duration(span * part)}</span>
          ))}
        </div>
      ),
      cell: ({ steps }) => <div class="track">{steps.map(bar)}</div>,
    },
  ];

  return (
    <Card title="Timeline" tools={<Legend entries={Object.values(CONDITIONS)} />}>
      {lanes.length === 0 ? (
        <Empty text={execution.ended_at ? "No operation ran." : "No operation has started yet."} />
      ) : (
        <>
          <Table
            label="Timeline"
            columns={columns}
            rows={lanes}
            rowKey={({ name }) => name}
            rowHeight={34}
            windowAbove={15}
          />
          <p class="slowest">
            <span class="muted">Slowest steps</span>
            {slowest(lanes, end).map(([name, time]) => (
              <span key={name}>
                {name} <strong>{duration(time)}</strong>
              </span>
            ))}
          </p>
        </>
      )}
    </Card>
  );
}
