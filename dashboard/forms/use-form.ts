import { useMemo, useState } from "preact/hooks";
import type { ApiError } from "../api/client.js";
import type { Definitions, Values } from "../api/resources.js";
import { initialTexts, readTexts, type Texts } from "./values.js";

export interface Form {
  definitions: Definitions;
  texts: Texts;
  errors: Texts;
  set: (name: string, text: string) => void;
  /** The values that the user changed; or nothing, and errors in place. */
  read: () => Values | undefined;
  /** Shows a refusal at the field that it is about, or throws it again if it is about none. */
  place: (error: ApiError) => void;
  /** Drops the draft. */
  reset: () => void;
}

/** A generated form. What the user types is kept under `key` for the life of the tab, so a reload loses nothing. */
export function useForm(key: string, definitions: Definitions, current?: Values, preset?: Texts): Form {
  const storageKey = `kubewright-draft-1:${key}`;
  const initial = useMemo(() => initialTexts(definitions, current), [definitions, current]);
  const [draft, setDraft] = useState(() => ({
    ...preset,
    ...(JSON.parse(sessionStorage.getItem(storageKey) ?? "{}") as Texts),
  }));
  const [errors, setErrors] = useState<Texts>({});
  const texts = { ...initial, ...draft };
  return {
    definitions,
    texts,
    errors,
    set(name, text) {
      setDraft((old) => {
        const next = { ...old, [name]: text };
        sessionStorage.setItem(storageKey, JSON.stringify(next));
        return next;
      });
      setErrors(({ [name]: _mended, ...others }) => others);
    },
    read() {
      const result = readTexts(definitions, texts, initial);
      setErrors(result.errors);
      return Object.keys(result.errors).length === 0 ? result.values : undefined;
    },
    place(error) {
      const name = error.problem?.input?.split(/[.[]/)[0];
      if (name === undefined || !(name in definitions)) throw error;
      setErrors({ [name]: error.message });
    },
    reset() {
      sessionStorage.removeItem(storageKey);
      setDraft({});
      setErrors({});
    },
  };
}
