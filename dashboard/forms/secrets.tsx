import type { ComponentChildren, VNode } from "preact";
import { useState } from "preact/hooks";
import { hasRole, request, url } from "../api/client.js";
import type { Secret } from "../api/resources.js";
import { useList } from "../api/use-resource.js";
import { FormDialog } from "../components/dialog.js";
import { Field, TextField } from "../components/field.js";
import { SecretsContext } from "./scalars.js";

/** Lets the fields within pick a stored secret, or add one. Its dialog holds a form, so it goes outside any other. */
export function WithSecrets({ children }: { children: ComponentChildren }): VNode {
  const secrets = useList<Secret>(hasRole("admin") ? "/secrets?_include=key&_sort=key" : undefined).data;
  const [asked, setAsked] = useState<{ onCreated: (name: string) => void }>();
  const names = secrets?.map(({ key }) => key).filter((key) => !key.startsWith("inline-")) ?? [];
  return (
    <>
      <SecretsContext.Provider value={{ names, create: (onCreated) => setAsked({ onCreated }) }}>
        {children}
      </SecretsContext.Provider>
      {asked && <EditSecret onSaved={asked.onCreated} onClose={() => setAsked(undefined)} />}
    </>
  );
}

export function EditSecret({
  existing,
  onSaved,
  onClose,
}: {
  existing?: string;
  onSaved?: (name: string) => void;
  onClose: () => void;
}): VNode {
  const [name, setName] = useState(existing ?? "");
  const [value, setValue] = useState("");
  const save = async () => {
    await request(existing ? "PATCH" : "PUT", url`/secrets/${name.trim()}`, { value });
    onSaved?.(name.trim());
  };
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
