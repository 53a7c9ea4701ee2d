import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { get, request, url } from "../api/client.js";
import type { Secret } from "../api/resources.js";
import { useAction } from "../api/use-action.js";
import { useList, useResource } from "../api/use-resource.js";
import { DeleteButton, Dialog } from "../components/dialog.js";
import { Icon } from "../components/icon.js";
import { Empty, Heading } from "../components/layout.js";
import { Failure, Pending, Warnings } from "../components/notice.js";
import { actionsColumn, ListCard, type Column } from "../components/table.js";
import { Ago } from "../components/time.js";
import { EditSecret } from "../forms/secrets.js";

const NONE =
  "Keep SSH keys and passwords here, and name them in a deployment's inputs. An install adds its cluster's own.";

export function Secrets(): VNode {
  const secrets = useList<Secret>("/secrets?_include=key,updated_at&_sort=key");
  const [editing, setEditing] = useState<{ name?: string }>();
  const [shown, setShown] = useState<{ key: string; value: string }>();
  const reveal = useAction();
  const show = (name: string) =>
    reveal.run(() => get<{ key: string; value: string }>(url`/secrets/${name}`).then(setShown));

  const columns: Column<Secret>[] = [
    { name: "Name", cell: ({ key }) => <code>{key}</code> },
    { name: "Changed", width: "20%", cell: ({ updated_at }) => <Ago time={updated_at} /> },
    actionsColumn("250px", ({ key: name }) => (
      <>
        <button class="button small" aria-label={`Show ${name}`} onClick={() => show(name)}>
          Show
        </button>
        <button class="button small" aria-label={`Change ${name}`} onClick={() => setEditing({ name })}>
          Change
        </button>
        <DeleteButton name={name} onDelete={() => request("DELETE", url`/secrets/${name}`)}>
          <UsersOf name={name} />
        </DeleteButton>
      </>
    )),
  ];

  return (
    <>
      <Heading title="Secrets">
        <button class="button primary" onClick={() => setEditing({})}>
          <Icon name="plus" /> New secret
        </button>
      </Heading>
      <Failure error={reveal.error} />
      <ListCard
        label="Secrets"
        list={secrets}
        columns={columns}
        rowKey={({ key }) => key}
        empty={<Empty title="No secrets yet" text={NONE} />}
      />
      {editing && <EditSecret existing={editing.name} onClose={() => setEditing(undefined)} />}
      {shown && (
        <Dialog title={shown.key} onClose={() => setShown(undefined)}>
          <pre class="block">{shown.value}</pre>
        </Dialog>
      )}
    </>
  );
}

function UsersOf({ name }: { name: string }): VNode {
  const usage = useResource<{ users: string[] }>(url`/secrets/${name}/users`);
  if (!usage.data) return <Pending on={[usage]} />;
  return (
    <>
      <Warnings warnings={usage.data.users.map((user) => `It is used by ${user}.`)} />
      <p>
        The value cannot be brought back.{" "}
        {usage.data.users.length > 0 ? "What uses it will fail." : "No deployment or webhook names it."}
      </p>
    </>
  );
}
