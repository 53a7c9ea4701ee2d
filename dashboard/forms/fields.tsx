import type { VNode } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import type { Definition } from "../api/resources.js";
import { Field, type ControlProps } from "../components/field.js";
import type { Form } from "./use-form.js";
import { isRequired, kindOf, toText } from "./values.js";

export interface Choice {
  value: string;
  label: string;
}

interface FieldsProps {
  form: Form;
  /** Fields with a default that are shown all the same. */
  upFront: string[];
  /** Values to pick from, beyond those that a constraint lists. */
  choices?: Record<string, Choice[]>;
}

/** Inputs that have a default, but that most clusters set. */
export const COMMON_INPUTS = ["ssh", "kubernetes_version", "network", "virtual_ip", "worker_hosts"];

/** Placeholders for the first inputs that a new user has to write in YAML. */
const EXAMPLES = new Map([
  ["master_hosts", "[10.0.0.11]"],
  ["worker_hosts", "[10.0.0.21, 10.0.0.22]"],
  ["ssh", "{user: ubuntu, key_file: ~/.ssh/id_ed25519}"],
]);

/** A field for each definition, with the rare ones folded away. */
export function Fields({ form, upFront, choices }: FieldsProps): VNode {
  const root = useRef<HTMLDivElement>(null);
  const errorCount = useRef(0);
  useLayoutEffect(() => {
    // Typing clears errors one at a time, and must not move the focus.
    const count = Object.keys(form.errors).length;
    const first = count >= errorCount.current && root.current?.querySelector<HTMLElement>("[aria-invalid=true]");
    errorCount.current = count;
    if (!first || root.current?.querySelector("input:focus, textarea:focus, select:focus")) return;
    first.closest("details")?.setAttribute("open", "");
    first.focus();
  }, [form.errors]);

  const entries = Object.entries(form.definitions).filter(
    ([, definition]) => !definition.hidden || isRequired(definition),
  );
  const isCommon = ([name, definition]: [string, Definition]) => isRequired(definition) || upFront.includes(name);
  const rare = entries.filter((entry) => !isCommon(entry));
  const field = ([name, definition]: [string, Definition]) => (
    <Field
      key={name}
      label={definition.display_label ?? name}
      tag={tagOf(definition, choices?.[name])}
      hint={definition.description}
      error={form.errors[name]}
    >
      {(control) => (
        <Control
          example={EXAMPLES.get(name)}
          control={control}
          definition={definition}
          choices={choices?.[name] ?? validValues(definition)}
          text={form.texts[name] ?? ""}
          onText={(text) => form.set(name, text)}
        />
      )}
    </Field>
  );
  return (
    <div class="fields" ref={root}>
      {entries.filter(isCommon).map(field)}
      {rare.length > 0 && (
        <details open={rare.some(([name]) => name in form.errors) || undefined}>
          <summary>More settings ({rare.length})</summary>
          <div class="fields">{rare.map(field)}</div>
        </details>
      )}
    </div>
  );
}

function tagOf(definition: Definition, choices?: Choice[]): string {
  const yaml = kindOf(definition) === "yaml" && !choices && !validValues(definition);
  return [isRequired(definition) && "required", yaml && "YAML"].filter(Boolean).join(" · ");
}

function validValues(definition: Definition): Choice[] | undefined {
  const values = definition.constraints?.find((constraint) => "valid_values" in constraint)?.valid_values;
  if (!Array.isArray(values)) return undefined;
  return values.map((value) => toText(value, definition)).map((value) => ({ value, label: value }));
}

interface ControlOptions {
  example?: string;
  control: ControlProps;
  definition: Definition;
  choices?: Choice[];
  text: string;
  onText: (text: string) => void;
}

const YES_OR_NO = ["true", "false"].map((value) => ({ value, label: value }));

function Control({ example, control, definition, choices, text, onText }: ControlOptions): VNode {
  const kind = kindOf(definition);
  if (kind === "boolean" && typeof definition.default === "boolean") {
    return (
      <input
        {...control}
        type="checkbox"
        checked={text === "true"}
        onChange={(event) => onText(String(event.currentTarget.checked))}
      />
    );
  }
  const onInput = (event: Event) => onText((event.currentTarget as HTMLInputElement).value);
  const options = kind === "boolean" ? YES_OR_NO : choices;
  if (options) {
    return (
      <select {...control} value={text} onInput={onInput}>
        {!options.some(({ value }) => value === text) && <option value={text}>{text || "Choose…"}</option>}
        {options.map(({ value, label }) => (
          <option key={value} value={value}>
            {label}
          </option>
        ))}
      </select>
    );
  }
  const typed = {
    ...control,
    value: text,
    onInput,
    placeholder: toText(definition.default, definition) || (example && `e.g. ${example}`),
    spellcheck: false,
  };
  // Strings take several lines too: a TOML file is one, and an input element would drop its line breaks.
  if (kind === "yaml" || kind === "text") return <textarea {...typed} rows={text.split("\n").length} />;
  return <input {...typed} class="mono" autocomplete="off" />;
}
