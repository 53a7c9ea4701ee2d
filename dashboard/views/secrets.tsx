import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { get, request, url } from "../api/client.js";
import type { Secret } from "../api/resources.js";
import { useAction } from "../api/use-action.js";
import { useList } from "../api/use-resource.js";
import { Dialog, FormDialog } from "../components/dialog.js";
import { Icon } from "../components/icon.js";
import { Empty, Heading } from "../components/layout.js";
import { Failure, Pending } from "../components/notice.js";
import { Table, type Column } from "../components/table.js";
import { Ago } from "../components/time.js";
import { Field, TextField } from "../components/field.js";

type Open =
  | { dialog: "edit"; name?: string }
  | { dialog: "delete"; name: string }
  | { dialog: "show"; name: string; value: string };

export function Secrets(): VNode {
  const secrets = useList<Secret>("/secrets?_include=key,updated_at&_sort=key");
  const [open, setOpen] = useState<Open>();
  const reveal = useAction();
  const close = () => setOpen(undefined);
  const show = async (name: string) => {
    const { value } = await get<{ value: string }>(url`/secrets/${name}`);
    setOpen({ dialog: "show", name, value });
  };

  const columns: Column<Secret>[] = [
    { name: "Name", cell: ({ key }) => <code>{key}</code> },
    { name: "Changed", width: "20%", cell: ({ updated_at }) => <Ago time={updated_at} /> },
    {
      name: "Actions",
      header: "",
      width: "250px",
      cell: ({ key: name }) => (
        <div class="row end">
          <button class="button small" aria-label={`Show ${name}`} onClick={() => reveal.run(() => show(name))}>
            Show
          </button>
          <button class="button small" aria-label={`Change ${name}`} onClick={() => setOpen({ dialog: "edit", name })}>
            Change
          </button>
          <button
            class="button small caution"
            aria-label={`Delete ${name}`}
            onClick={() => setOpen({ dialog: "delete", name })}
          >
            Delete
          </button>
        </div>
      ),
    },
  ];

  return (
    <>
      <Heading title="Secrets">
        <button class="button primary" onClick={() => setOpen({ dialog: "edit" })}>
          <Icon name="plus" /> New secret
        </button>
      </Heading>
      <Failure error={reveal.error} />
      {!secrets.data ? (
        <Pending on={[secrets]} />
      ) : (
        <div class="card">
          {secrets.data.length > 0 ? (
            <Table label="Secrets" columns={columns} rows={secrets.data} rowKey={({ key }) => key} />
          ) : (
            <Empty
              title="No secrets yet"
              text="Keep SSH keys and passwords here, and name them in a deployment's inputs. An install adds its cluster's own."
            />
          )}
        </div>
      )}
      {open?.dialog === "edit" && <EditSecret existing={open.name} onClose={close} />}
      {open?.dialog === "delete" && (
        <FormDialog
          title={`Delete ${open.name}?`}
          verb="Delete"
          destroys
          onSubmit={() => request("DELETE", url`/secrets/${open.name}`)}
          onClose={close}
        >
          <p>The value cannot be brought back, and a workflow that needs it will fail.</p>
        </FormDialog>
      )}
      {open?.dialog === "show" && (
        <Dialog title={open.name} onClose={close}>
          <pre class="block">{open.value}</pre>
        </Dialog>
      )}
    </>
  );
}

function EditSecret({ existing, onClose }: { existing?: string; onClose: () => void }): VNode {
  const [name, setName] = useState(existing ?? "");
  const [value, setValue] = useState("");
  const save = () => request(existing ? "PATCH" : "PUT", url`/secrets/${name.trim()}`, { value });
  return (
    <FormDialog title={existing ? `Change ${existing}` : "New secret"} verb="Save" onSubmit={save} onClose={onClose}>
      {!existing && <TextField label="Name" onText={setName} required />}
      <Field label="Value" hint="Stored exactly as typed, and encrypted at rest.">
        {(control) => (
          <textarea
            {...control}
            rows={5}
            value={value}
            onInput={(event) => setValue(event.currentTarget.value)}
            autocomplete="off"
            spellcheck={false}
            required
          />
        )}
      </Field>
    </FormDialog>
  );
}
