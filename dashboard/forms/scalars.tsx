/** The controls for one value. */
import { createContext, type VNode } from "preact";
import { useContext, useState } from "preact/hooks";
import type { ControlProps } from "../components/field.js";
import type { Kind, Schema } from "./schema.js";
import { isSame, readText, readYaml, toText, toYaml } from "./values.js";

export interface ValueProps {
  /** The key under which the value stands. */
  name: string;
  schema: Schema;
  value: unknown;
  onValue: (value: unknown) => void;
  control: Partial<ControlProps> & { "aria-label"?: string; placeholder?: string };
}

/** The names of the stored secrets, and the way to add one. */
export const SecretsContext = createContext<
  { names: string[]; create: (onCreated: (name: string) => void) => void } | undefined
>(undefined);

const EXAMPLES = new Map([
  ["address", "10.0.0.11"],
  ["virtual_ip", "10.0.0.10"],
  ["key_file", "A path on the server"],
]);

export function Scalar({ kind, ...props }: ValueProps & { kind: Kind }): VNode {
  const { name, schema, value, onValue, control } = props;
  const secrets = useContext(SecretsContext);
  if (kind === "flag" && typeof schema.default === "boolean") {
    const toggle = ({ currentTarget }: Event) => {
      const { checked } = currentTarget as HTMLInputElement;
      onValue(checked === schema.default ? undefined : checked);
    };
    return (
      <input
        {...control}
        type="checkbox"
        disabled={schema.readOnly}
        checked={Boolean(value ?? schema.default)}
        onChange={toggle}
      />
    );
  }
  if (kind === "flag" || kind === "choice") return <Choice {...props} options={schema.enum ?? [true, false]} />;
  if (kind !== "text" || !secrets || !/(^|_)secret$/.test(name)) return <Text {...props} kind={kind} />;
  return (
    <div class="picker">
      <Choice {...props} options={secrets.names} />
      <button
        class="button"
        type="button"
        aria-label={`New secret for ${name}`}
        onClick={() => secrets.create(onValue)}
      >
        New
      </button>
    </div>
  );
}

function Choice({ schema, value, onValue, control, options }: ValueProps & { options: unknown[] }): VNode {
  const chosen = toText(value ?? schema.default);
  const texts = new Set([...(toText(schema.default) === "" ? [""] : []), ...options.map(toText), chosen]);
  const pick = ({ currentTarget }: Event) => {
    const text = (currentTarget as HTMLSelectElement).value;
    onValue(text === "" ? undefined : (options.find((option) => toText(option) === text) ?? value));
  };
  return (
    <select {...control} disabled={schema.readOnly} value={chosen} onInput={pick}>
      {[...texts].map((text) => (
        <option key={text} value={text}>
          {schema["x-labels"]?.[text] ?? (text || "Not set")}
        </option>
      ))}
    </select>
  );
}

function Text({ kind, name, schema, value, onValue, control }: ValueProps & { kind: Kind }): VNode {
  const format = kind === "yaml" ? toYaml : toText;
  // The text stays as it was typed for as long as the value is the one that it gave.
  const [typed, setTyped] = useState<{ text: string; value: unknown }>();
  const text = typed && isSame(typed.value ?? "", value ?? "") ? typed.text : format(value ?? undefined);
  const onInput = ({ currentTarget }: Event) => {
    const { value: next } = currentTarget as HTMLInputElement;
    const read = kind === "yaml" ? readYaml(next, schema) : readText(next, kind === "number");
    setTyped({ text: next, value: read });
    onValue(read);
  };
  const fallback = [[], {}].some((blank) => isSame(schema.default, blank)) ? "" : format(schema.default);
  const example = EXAMPLES.get(name);
  const placeholder =
    fallback || (example && (name.endsWith("_file") ? example : `e.g. ${example}`)) || control.placeholder;
  const common = { ...control, value: text, onInput, placeholder, readOnly: schema.readOnly, spellcheck: false };
  // An input element would drop line breaks.
  if (kind === "yaml" || schema["x-multiline"] || name === "content" || text.includes("\n")) {
    return <textarea {...common} rows={Math.max(text.split("\n").length, kind === "yaml" ? 1 : 3)} />;
  }
  return <input {...common} class="mono" autocomplete="off" />;
}
