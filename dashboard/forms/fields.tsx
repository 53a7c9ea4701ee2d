/** A field for each property of a schema. Objects, lists and maps hold further fields. */
import type { ComponentChildren, VNode } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Values } from "../api/resources.js";
import { Field } from "../components/field.js";
import { Icon } from "../components/icon.js";
import { Scalar, type ValueProps } from "./scalars.js";
import { controlFor, formsOf, isMapping, type Schema } from "./schema.js";
import type { Form } from "./use-form.js";
import type { Errors } from "./values.js";

/** Keys that most users set, though they need not. Any other is folded away until it has a value. */
const COMMON = new Set(
  `master_count worker_hosts worker_count worker_pools ssh kubernetes_version network virtual_ip
  user key_secret key_file hosts count chart file`.split(/\s+/),
);
/** Keys that a table of objects has a column for, beside the required ones. */
const COLUMNS = ["user", "port", "chart", "file"];

export function Fields({ form, upFront = [] }: { form: Form; upFront?: string[] }): VNode {
  const root = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    root.current?.closest("form")?.querySelector<HTMLElement>("[aria-invalid=true]")?.focus();
  }, [form.attempts]);
  return (
    <div ref={root}>
      <Properties
        schema={form.schema}
        values={form.values}
        onChange={form.set}
        errors={form.errors}
        upFront={upFront}
      />
    </div>
  );
}

interface PropertiesProps {
  schema: Schema;
  values: Values;
  onChange: (name: string, value: unknown) => void;
  errors?: Errors;
  upFront?: string[];
}

function Properties({ schema, values, onChange, errors = {}, upFront = [] }: PropertiesProps): VNode {
  const { properties = {}, required = [] } = schema;
  // A field must not move while it is being filled in.
  const [setAtFirst] = useState(() => Object.keys(values));
  const isCommon = (name: string) =>
    COMMON.has(name) || [required, upFront, setAtFirst].some((names) => names.includes(name));
  const errorsIn = (name: string): Errors =>
    Object.fromEntries(
      Object.entries(errors).flatMap(([path, text]) =>
        path.startsWith(`${name}.`) ? [[path.slice(name.length + 1), text]] : [],
      ),
    );
  const field = (name: string) => {
    const property = properties[name] ?? {};
    const { kind } = controlFor(property, values[name]);
    return (
      <Field
        key={name}
        label={property.title ?? name}
        tag={[required.includes(name) && "required", kind === "yaml" && "YAML"].filter(Boolean).join(" · ")}
        hint={property.description}
        error={errors[name]}
        wide={kind === "object" || kind === "list" || kind === "map"}
      >
        {(control) => (
          <Value
            name={name}
            schema={property}
            value={values[name]}
            onValue={(value) => onChange(name, value)}
            control={control}
            errors={errorsIn(name)}
          />
        )}
      </Field>
    );
  };
  const names = [...new Set([...required.filter((name) => name in properties), ...Object.keys(properties)])];
  const rare = names.some(isCommon) || names.length > 6 ? names.filter((name) => !isCommon(name)) : [];
  const groupOf = (name: string) => properties[name]?.["x-group"] ?? "More settings";
  return (
    <div class="fields">
      {names.filter((name) => !rare.includes(name)).map(field)}
      {[...new Set(rare.map(groupOf))].map((group) => {
        const members = rare.filter((name) => groupOf(name) === group);
        const hasError = members.some((name) => name in errors || Object.keys(errorsIn(name)).length > 0);
        return (
          <Fold key={group} title={`${group} (${members.length})`} mustOpen={hasError}>
            {members.map(field)}
          </Fold>
        );
      })}
    </div>
  );
}

/** Its fields exist only while it is open. */
function Fold({ title, mustOpen, children }: { title: string; mustOpen: boolean; children: ComponentChildren }): VNode {
  const [wasOpened, setOpened] = useState(false);
  return (
    <details open={wasOpened || mustOpen} onToggle={(event) => setOpened(event.currentTarget.open)}>
      <summary>{title}</summary>
      {(wasOpened || mustOpen) && <div class="fields">{children}</div>}
    </details>
  );
}

/** A copy with one entry changed. An emptied entry goes, and with the last one the mapping. */
function withEntry(mapping: unknown, key: string, value: unknown): Values | undefined {
  const entries = Object.entries({ ...(mapping as Values), [key]: value }).filter(([, each]) => each !== undefined);
  return entries.length > 0 ? Object.fromEntries(entries) : undefined;
}

function Value({ errors, ...props }: ValueProps & { errors?: Errors }): VNode {
  const { schema, value, onValue, control } = props;
  const { kind, form } = controlFor(schema, value);
  const shaped = { ...props, schema: { ...schema, ...form, default: schema.default } };
  if (kind !== "object" && kind !== "list" && kind !== "map") return <Scalar {...shaped} kind={kind} />;
  const labelled = control["aria-label"] ? {} : { "aria-labelledby": `${control.id}-label` };
  return (
    <div class={`group ${kind}`} role="group" tabIndex={-1} {...control} {...labelled}>
      {kind === "list" && <List {...shaped} />}
      {kind === "map" && <Entries {...shaped} />}
      {kind === "object" && (
        <Properties
          schema={form}
          values={(value ?? {}) as Values}
          onChange={(key, each) => onValue(withEntry(value, key, each))}
          errors={errors}
        />
      )}
    </div>
  );
}

function Remove({ label, onClick }: { label: string; onClick: () => void }): VNode {
  return (
    <button class="button quiet" type="button" aria-label={`Remove ${label}`} onClick={onClick}>
      Remove
    </button>
  );
}

function List({ name, schema, value, onValue }: ValueProps): VNode {
  const items = (value ?? schema.default ?? []) as unknown[];
  const item = schema.items ?? {};
  const object = formsOf(item).find(({ properties }) => properties);
  const keys = Object.keys(object?.properties ?? {});
  const columns = [...(object?.required ?? keys.slice(0, 1)), ...COLUMNS.filter((key) => keys.includes(key))].slice(
    0,
    3,
  );
  const isOfMachines = columns[0] === "address";
  // A list of machines begins with an empty row, which shows what is wanted.
  const rows = items.length === 0 && isOfMachines ? [""] : items;
  const replace = (index: number, ...others: unknown[]) => {
    const next = rows.toSpliced(index, 1, ...others);
    onValue(next.length > 0 || (schema.default as unknown[] | undefined)?.length ? next : undefined);
  };
  const paste = (index: number, event: ClipboardEvent) => {
    const addresses = event.clipboardData?.getData("text").match(/[^\s,]+/g) ?? [];
    if (!isOfMachines || rows[index] !== "" || addresses.length < 2) return;
    event.preventDefault();
    replace(index, ...addresses);
  };
  return (
    <>
      {object && rows.length > 0 && (
        <div class="entry head" aria-hidden="true">
          {columns.map((column) => (
            <span key={column}>{column}</span>
          ))}
        </div>
      )}
      {rows.map((each, index) => {
        const label = `${name} ${index + 1}`;
        const props = {
          name,
          schema: item,
          value: each ?? undefined,
          onValue: (next: unknown) => replace(index, next ?? ""),
          control: { "aria-label": label },
        };
        const hasColumns =
          object &&
          (each === "" || (isOfMachines && typeof each === "string") || controlFor(object, each).kind === "object");
        return (
          <div class="entry" key={index} onPaste={(event) => paste(index, event)}>
            {hasColumns ? <Row {...props} schema={object} columns={columns} /> : <Value {...props} />}
            <Remove label={label} onClick={() => replace(index)} />
          </div>
        );
      })}
      <button class="button small" type="button" aria-label={`Add to ${name}`} onClick={() => onValue([...rows, ""])}>
        <Icon name="plus" /> Add
      </button>
    </>
  );
}

/** An object in a table. A machine that has only an address is written as that address. */
function Row({ schema, value, onValue, control, columns }: ValueProps & { columns: string[] }): VNode {
  const { properties = {} } = schema;
  const values = isMapping(value) ? value : value ? { address: value } : {};
  const [expanded, setExpanded] = useState(false);
  const change = (key: string, each: unknown) => {
    const next = withEntry(values, key, each);
    onValue(Object.keys(next ?? {}).join() === "address" ? next?.address : next);
  };
  const rest = Object.entries(properties).filter(([key]) => !columns.includes(key));
  const used = rest.filter(([key]) => key in values).length;
  const more = used > 0 ? `More (${used})` : "More";
  return (
    <>
      {columns.map((key) => (
        <Value
          key={key}
          name={key}
          schema={properties[key] ?? {}}
          value={values[key]}
          onValue={(each) => change(key, each)}
          control={{ "aria-label": `${key} of ${control["aria-label"]}`, placeholder: key }}
        />
      ))}
      <button
        class="button quiet"
        type="button"
        aria-label={`${more} for ${control["aria-label"]}`}
        aria-expanded={expanded}
        onClick={() => setExpanded(!expanded)}
      >
        {more}
      </button>
      {expanded && (
        <div class="group object">
          <Properties
            schema={{ properties: Object.fromEntries(rest) }}
            values={values}
            onChange={change}
            upFront={["node_name", "labels"]}
          />
        </div>
      )}
    </>
  );
}

/** Named entries, such as labels or pools. */
function Entries({ name, schema, value, onValue }: ValueProps): VNode {
  const entries = (value ?? schema.default ?? {}) as Values;
  const entry = schema.additionalProperties as Schema;
  const blank = controlFor(entry, undefined).kind === "object" ? {} : "";
  const add = (event: Event) => {
    event.preventDefault();
    const input = event.currentTarget as HTMLInputElement;
    const key = input.value.trim();
    input.value = "";
    if (key && !Object.hasOwn(entries, key)) onValue(withEntry(entries, key, blank));
  };
  return (
    <>
      {Object.entries(entries).map(([key, each]) => (
        <div class="entry" key={key}>
          <code>{key}</code>
          <Value
            name={key}
            schema={entry}
            value={each}
            onValue={(next) => onValue(withEntry(entries, key, next ?? blank))}
            control={{ "aria-label": `${key} in ${name}` }}
          />
          <Remove label={`${key} from ${name}`} onClick={() => onValue(withEntry(entries, key, undefined))} />
        </div>
      ))}
      <input
        class="mono"
        aria-label={`New name in ${name}`}
        placeholder="To add one, type its name and press Enter"
        autocomplete="off"
        onChange={add}
        onKeyDown={(event) => event.key === "Enter" && add(event)}
      />
    </>
  );
}
