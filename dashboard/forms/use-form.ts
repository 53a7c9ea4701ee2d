import { useLayoutEffect, useState } from "preact/hooks";
import { ApiError } from "../api/client.js";
import type { Values } from "../api/resources.js";
import { loadDraft, saveDraft } from "./drafts.js";
import { Unparsed, type Schema } from "./schema.js";
import { check, fieldOf, isSame, readDocument, tidy, unlisted, type Errors } from "./values.js";

export interface Form {
  schema: Schema;
  /** An input at its default is absent. */
  values: Values;
  errors: Errors;
  /** Counts the times that errors were reported, so that the first can take the focus. */
  attempts: number;
  /** The YAML as it was typed, until a field is changed. */
  yaml?: { text: string; error?: string };
  set: (name: string, value: unknown) => void;
  setYaml: (text: string) => void;
  /** The values that differ from the current ones; or nothing, and errors in place. */
  read: () => Values | undefined;
  /** Shows a refusal at the fields that it is about, and throws what is about none. */
  place: (error: ApiError) => void;
  reset: () => void;
}

interface Options {
  /** The values in use. */
  current?: Values;
  /** Values to begin with, which count as changes. */
  preset?: Values;
  /** Fields that are no inputs, and so are not in the YAML. */
  extra?: string[];
}

export function useForm(name: string, schema: Schema, { current = {}, preset = {}, extra = [] }: Options = {}): Form {
  // Null stands for a field that was emptied.
  const [draft, setDraft] = useState(() => loadDraft(name));
  const [report, setReport] = useState<{ errors: Errors; attempts: number }>({ errors: {}, attempts: 0 });
  const [yaml, setTyped] = useState<Form["yaml"]>();
  useLayoutEffect(() => saveDraft(name, draft), [draft]);

  const properties = schema.properties ?? {};
  const all = { ...current, ...preset, ...draft };
  const values = Object.fromEntries(Object.entries(all).filter(([key, value]) => value !== null && key in properties));
  const show = (errors: Errors) => setReport(({ attempts }) => ({ errors, attempts: attempts + 1 }));
  const change = (changes: Values) => {
    setDraft((old) => ({ ...old, ...changes }));
    const remains = ([path]: [string, string]) => !(path.replace(/\..*/, "") in changes);
    setReport((old) => ({ ...old, errors: Object.fromEntries(Object.entries(old.errors).filter(remains)) }));
  };
  return {
    schema,
    values,
    ...report,
    yaml,
    set(key, value) {
      if (!extra.includes(key)) setTyped(undefined);
      change({ [key]: value ?? null });
    },
    setYaml(text) {
      const document = readDocument(text, schema);
      if (document instanceof Unparsed) return setTyped(document);
      setTyped({ text });
      const changed = Object.keys(properties).filter(
        (key) => !extra.includes(key) && !isSame(document[key], values[key]),
      );
      change(Object.fromEntries(changed.map((key) => [key, document[key] ?? null])));
    },
    read() {
      const tidied = tidy(values, schema) as Values;
      const errors = check(tidied, schema);
      show(errors);
      if (yaml?.error || Object.keys(errors).length > 0) return undefined;
      const changed = Object.keys(properties).filter((key) => !isSame(tidied[key], current[key]));
      return Object.fromEntries(changed.map((key) => [key, tidied[key] ?? properties[key]?.default ?? null]));
    },
    place(error) {
      const { faults = [{ input: error.problem?.input ?? "", message: error.message }] } = error.problem ?? {};
      const errors: Errors = {};
      const others: string[] = [];
      for (const { input, message: text } of faults) {
        const message = text.includes(input.replace(/.*\.(?=\D)/, "")) ? text : `${input}: ${text}`;
        const path = fieldOf(input, schema, values);
        if (path === undefined) others.push(message);
        else if (!errors[path]?.includes(message)) errors[path] = [errors[path], message].filter(Boolean).join("\n");
      }
      if (others.length === faults.length) throw error;
      show({ ...unlisted(values, schema), ...errors });
      if (others.length > 0) throw new ApiError(others.join("\n"), error.status);
    },
    reset() {
      saveDraft(name, {});
      setDraft({});
      setTyped(undefined);
      show({});
    },
  };
}
