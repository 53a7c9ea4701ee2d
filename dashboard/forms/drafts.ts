/** What the user has typed is kept for the life of the tab, so that a reload loses nothing but credentials. */
import type { Values } from "../api/resources.js";
import { isStorable } from "./values.js";

const PREFIX = "kubewright-draft-";
const keyOf = (form: string): string => `${PREFIX}2:${form}`;

export function loadDraft(form: string): Values {
  return JSON.parse(sessionStorage.getItem(keyOf(form)) ?? "{}") as Values;
}

export function saveDraft(form: string, draft: Values): void {
  const kept = Object.entries(draft).filter(([name, value]) => isStorable(name, value));
  if (kept.length === 0) sessionStorage.removeItem(keyOf(form));
  else sessionStorage.setItem(keyOf(form), JSON.stringify(Object.fromEntries(kept)));
}

/** Drops the drafts of the forms whose names begin so, or all. */
export function dropDrafts(forms?: string): void {
  const prefix = forms === undefined ? PREFIX : keyOf(forms);
  for (const key of Object.keys(sessionStorage)) if (key.startsWith(prefix)) sessionStorage.removeItem(key);
}
