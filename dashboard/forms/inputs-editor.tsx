import type { ComponentChildren, VNode } from "preact";
import type { Values } from "../api/resources.js";
import { download } from "../components/download.js";
import { Icon } from "../components/icon.js";
import { Card } from "../components/layout.js";
import { Fields } from "./fields.js";
import type { Form } from "./use-form.js";
import { tidy, toYaml } from "./values.js";

/** The field of a new deployment's name, under a key that no input is likely to have. */
export const NAME = "(name)";

/** The fields, and beside them the same inputs as a file. Editing either changes the other. */
export function InputsEditor({
  form,
  readOnly,
  children,
}: {
  form: Form;
  readOnly?: boolean;
  children?: ComponentChildren;
}): VNode {
  const { [NAME]: _name, ...inputs } = tidy(form.values, form.schema) as Values;
  const given = Object.keys(form.schema.properties ?? {}).filter((name) => name in inputs);
  const text =
    form.yaml?.text ??
    (given.length > 0 ? `${toYaml(Object.fromEntries(given.map((name) => [name, inputs[name]])))}\n` : "");
  const error = form.yaml?.error;
  const save = (
    <button class="button small" type="button" onClick={() => download("inputs.yaml", text)}>
      <Icon name="download" /> Download
    </button>
  );
  return (
    <div class="editor">
      <Card title="Inputs">
        <fieldset class="padded" disabled={readOnly}>
          <Fields form={form} />
        </fieldset>
      </Card>
      <Card title="YAML" tools={save}>
        <textarea
          aria-label="The inputs as YAML"
          aria-invalid={Boolean(error)}
          placeholder="Fill in the form, or paste an inputs file here."
          value={text}
          readOnly={readOnly}
          spellcheck={false}
          onInput={(event) => form.setYaml(event.currentTarget.value)}
        />
        {error && (
          <p class="error padded" role="alert">
            {error}
          </p>
        )}
      </Card>
      {children && <div class="stack">{children}</div>}
    </div>
  );
}
