import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { request, url } from "../../api/client.js";
import { useAction } from "../../api/use-action.js";
import { useList } from "../../api/use-resource.js";
import { Badge } from "../../components/badge.js";
import { DeleteButton, FormDialog } from "../../components/dialog.js";
import { TextField } from "../../components/field.js";
import { Icon } from "../../components/icon.js";
import { Empty, Heading } from "../../components/layout.js";
import { Failure } from "../../components/notice.js";
import { actionsColumn, ListCard, type Column } from "../../components/table.js";
import { Ago } from "../../components/time.js";

interface Webhook {
  name: string;
  host: string;
  events: string[];
  last_delivery?: { time: string; error: string | null };
}

const EVENTS: Record<string, string> = {
  "workflow-failed": "A workflow fails",
  "auto-heal": "Automatic heal acts",
  "quorum-lost": "etcd loses its quorum",
  "backup-overdue": "A backup is overdue",
  "certificates-expiring": "Certificates expire within 30 days",
};
const NONE =
  "A webhook tells your chat or pager when something is wrong. Prometheus can read /metrics with an API token.";

export function Webhooks(): VNode {
  const webhooks = useList<Webhook>("/webhooks");
  const [adding, setAdding] = useState(false);
  const test = useAction();
  const columns: Column<Webhook>[] = [
    { name: "Name", width: "22%", cell: ({ name }) => <strong>{name}</strong>, detail: ({ host }) => host },
    {
      name: "Events",
      cell: ({ events }) => (events.length === Object.keys(EVENTS).length ? "All" : events.join(", ")),
    },
    {
      name: "Last delivery",
      width: "34%",
      cell: ({ last_delivery: last }) =>
        last ? (
          <span>
            <Badge tone={last.error ? "bad" : "good"} label={last.error ? "Failed" : "Delivered"} />{" "}
            <Ago time={last.time} />
          </span>
        ) : (
          "None yet"
        ),
      detail: ({ last_delivery: last }) => last?.error,
    },
    actionsColumn("160px", ({ name }) => (
      <>
        <button
          class="button small"
          aria-label={`Test ${name}`}
          onClick={() => test.run(() => request("POST", url`/webhooks/${name}/test`))}
        >
          Test
        </button>
        <DeleteButton name={name} onDelete={() => request("DELETE", url`/webhooks/${name}`)}>
          <p>It gets no more alerts, and the secret that holds its URL is deleted.</p>
        </DeleteButton>
      </>
    )),
  ];
  return (
    <>
      <Heading title="Webhooks">
        <button class="button primary" onClick={() => setAdding(true)}>
          <Icon name="plus" /> New webhook
        </button>
      </Heading>
      <Failure error={test.error} />
      <ListCard
        label="Webhooks"
        list={webhooks}
        columns={columns}
        rowKey={({ name }) => name}
        empty={<Empty title="No webhooks yet" text={NONE} />}
      />
      {adding && <NewWebhook onClose={() => setAdding(false)} />}
    </>
  );
}

function NewWebhook({ onClose }: { onClose: () => void }): VNode {
  const [name, setName] = useState("");
  const [address, setAddress] = useState("");
  const [events, setEvents] = useState(Object.keys(EVENTS));
  const toggle = (event: string) =>
    setEvents(events.includes(event) ? events.filter((each) => each !== event) : [...events, event]);
  const save = () => request("PUT", url`/webhooks/${name.trim()}`, { url: address.trim(), events });
  return (
    <FormDialog title="New webhook" verb="Save" onSubmit={save} onClose={onClose}>
      <TextField label="Name" onText={setName} required />
      <TextField
        label="URL"
        hint="Alerts are posted to it as JSON. It is stored as a secret."
        onText={setAddress}
        required
      />
      {Object.entries(EVENTS).map(([event, label]) => (
        <label class="check" key={event}>
          <input type="checkbox" checked={events.includes(event)} onChange={() => toggle(event)} /> {label}
        </label>
      ))}
    </FormDialog>
  );
}
