import type { VNode } from "preact";
import { useMemo } from "preact/hooks";
import { hasRole, request, url } from "../../api/client.js";
import type { Execution, LogEvent } from "../../api/resources.js";
import { useAction } from "../../api/use-action.js";
import { useEvents } from "../../api/use-events.js";
import { useResource } from "../../api/use-resource.js";
import { inPageTerms } from "../../api/wording.js";
import { Badge } from "../../components/badge.js";
import { useConfirmedAction } from "../../components/confirm.js";
import { Facts, Heading, HOME } from "../../components/layout.js";
import { Explanation, Failure, Notice, Pending, Warnings } from "../../components/notice.js";
import { Ago, duration, useNow } from "../../components/time.js";
import { EXECUTION, executionTitle, isRunning, warningsOf } from "../conditions.js";
import { Log } from "./log.js";
import { laneNamer, lanesOf } from "./steps.js";
import { Timeline } from "./timeline.js";

const PROBLEMS_SHOWN = 3;

export function ExecutionPage({ id }: { id: string }): VNode {
  const resource = useResource<Execution>(url`/executions/${id}`);
  const events = useEvents(url`execution_id=${id}`);
  const action = useAction();
  const execution = resource.data;
  const resuming = useConfirmedAction(execution?.deployment_id ?? "", `Resume ${execution?.workflow_id}`);
  if (!execution) return <Pending on={[resource]} title="Execution" />;
  const { deployment_id: deployment, status } = execution;
  // An update learns its losses as it runs, and fails with them if nobody has agreed.
  const losses = execution.problems.flatMap((problem) => problem.losses ?? []);
  const resume = () =>
    resuming.run((confirm) => request("POST", url`/executions/${id}`, { action: "resume", confirm }), losses);
  const button = (name: string, label: string, style: string) =>
    hasRole("operator") && (
      <button
        key={name}
        class={`button ${style}`}
        disabled={action.busy}
        onClick={() => action.run(() => request("POST", url`/executions/${id}`, { action: name }))}
      >
        {label}
      </button>
    );
  return (
    <div class="stack" key={id}>
      <Heading
        title={executionTitle(execution)}
        trail={[HOME, { href: url`/deployments/${deployment}`, label: deployment }]}
        badge={
          <span role="status">
            <Badge {...EXECUTION[status]} />
          </span>
        }
      >
        {status === "started" && button("cancel", "Cancel", "caution")}
        {status === "cancelling" && button("force-cancel", "Cancel without waiting", "caution")}
        {(status === "failed" || status === "cancelled") && hasRole("operator") && (
          <button class="button primary" disabled={resuming.busy} onClick={resume}>
            Resume
          </button>
        )}
        {status === "terminated" && (
          <a class="button" href={url`/deployments/${deployment}`}>
            Open the deployment
          </a>
        )}
      </Heading>
      <Failure error={action.error ?? resuming.error} />
      {resuming.question}
      {status === "failed" && <Problems execution={execution} />}
      <Warnings warnings={warningsOf(events.data)} />
      <Summary execution={execution} />
      {events.data ? <Activity execution={execution} events={events.data} /> : <Pending on={[events]} />}
    </div>
  );
}

function Problems({ execution: { problems, error } }: { execution: Execution }): VNode {
  const notices = problems.map(({ host, step, message, advice, code }, index) => (
    <Notice key={index} tone="bad">
      <Explanation text={[host, step, message].filter(Boolean).join(": ")} />
      {advice && <p class="prose">{inPageTerms(advice)}</p>}
      <code class="muted">{code}</code>
    </Notice>
  ));
  if (notices.length === 0) {
    return (
      <Notice tone="bad">
        <Explanation text={error} />
      </Notice>
    );
  }
  return (
    <>
      {notices.slice(0, PROBLEMS_SHOWN)}
      {notices.length > PROBLEMS_SHOWN && (
        <details>
          <summary>More failures ({notices.length - PROBLEMS_SHOWN})</summary>
          <div class="stack">{notices.slice(PROBLEMS_SHOWN)}</div>
        </details>
      )}
    </>
  );
}

function Summary({ execution }: { execution: Execution }): VNode {
  const { started_at, ended_at, finished_operations, total_operations, status } = execution;
  const now = useNow(isRunning(status) ? 1000 : undefined);
  return (
    <Facts
      facts={[
        { name: "Started", value: <Ago time={started_at} /> },
        {
          name: ended_at ? "Took" : "Running for",
          value: duration((ended_at ? Date.parse(ended_at) : now) - Date.parse(started_at)),
        },
        {
          name: "Operations",
          value: status === "terminated" ? finished_operations : `${finished_operations} of ${total_operations}`,
        },
        { name: "By", value: execution.started_by ?? undefined },
        { name: "Id", value: <code>{execution.id}</code> },
      ]}
    />
  );
}

function Activity({ execution, events }: { execution: Execution; events: LogEvent[] }): VNode {
  const laneOf = useMemo(() => laneNamer(events), [events]);
  const lanes = useMemo(() => lanesOf(events, laneOf), [events]);
  return (
    <>
      <Timeline execution={execution} lanes={lanes} />
      <Log events={events} lanes={lanes.map(({ name }) => name)} laneOf={laneOf} />
    </>
  );
}
