import { h, type ComponentChildren, type InputHTMLAttributes, type VNode } from "preact";
import { useId } from "preact/hooks";
import { inPageTerms } from "../api/wording.js";

/** What ties a control to its label, hint and error. */
export interface ControlProps {
  id: string;
  "aria-describedby": string;
  "aria-invalid": boolean;
}

interface FieldProps {
  label: string;
  tag?: string;
  hint?: string;
  error?: string;
  /** The control gets the whole width, below its label. */
  wide?: boolean;
  children: (control: ControlProps) => ComponentChildren;
}

export function Field({ label, tag, hint, error, wide, children }: FieldProps): VNode {
  const id = useId();
  return (
    <div class={wide ? "field wide" : "field"}>
      <div>
        <label for={id} id={`${id}-label`}>
          {label}
        </label>
        {tag && <span class="tag">{tag}</span>}
        <p class="hint" id={`${id}-hint`}>
          {hint}
        </p>
      </div>
      <div class="control">
        {children({
          id,
          "aria-describedby": `${id}-hint${error ? ` ${id}-error` : ""}`,
          "aria-invalid": Boolean(error),
        })}
        {error && (
          <p class="error prose" id={`${id}-error`} role="alert">
            {inPageTerms(error)}
          </p>
        )}
      </div>
    </div>
  );
}

type TextFieldProps = Omit<FieldProps, "children"> & InputHTMLAttributes & { onText?: (text: string) => void };

export function TextField({ label, hint, error, onText, ...input }: TextFieldProps): VNode {
  const onInput = (event: Event) => onText?.((event.currentTarget as HTMLInputElement).value);
  return (
    <Field label={label} hint={hint} error={error}>
      {(control) => h("input", { autocomplete: "off", ...input, ...control, onInput })}
    </Field>
  );
}

export function Search({
  label,
  value,
  onText,
}: {
  label: string;
  value: string;
  onText: (text: string) => void;
}): VNode {
  const onInput = (event: Event) => onText((event.currentTarget as HTMLInputElement).value);
  return <input type="search" aria-label={label} placeholder="Search" value={value} onInput={onInput} />;
}

export function SelectField(props: {
  label: string;
  hint?: string;
  value: string;
  options: string[];
  onText: (text: string) => void;
}): VNode {
  return (
    <Field label={props.label} hint={props.hint}>
      {(control) => (
        <select {...control} value={props.value} onInput={(event) => props.onText(event.currentTarget.value)}>
          {props.options.map((option) => (
            <option key={option}>{option}</option>
          ))}
        </select>
      )}
    </Field>
  );
}
