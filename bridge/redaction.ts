import type { Secrets } from "../plugin/context.js";

/** The cluster's address is kept among the secrets, but an error must still be able to name it. */
const ADDRESS = /(_ip|_port)$/;
const SHORTEST = 6;

/** Notes the secrets that an operation touches, so that none of them reaches Cloudify's events. */
export function watchSecrets(store: Secrets): { secrets: Secrets; redact: (text: string) => string } {
  const seen = new Set<string>();
  function note<T extends string | undefined>(key: string, value: T): T {
    if (value && value.trim().length >= SHORTEST && !ADDRESS.test(key)) seen.add(value.trim());
    return value;
  }
  return {
    secrets: {
      get: async (key) => note(key, await store.get(key)),
      set: (key, value) => store.set(key, note(key, value)),
      create: (key, value) => store.create(key, note(key, value)),
      delete: (key) => store.delete(key),
    },
    redact: (text) =>
      [...seen].sort((a, b) => b.length - a.length).reduce((rest, value) => rest.replaceAll(value, "[hidden]"), text),
  };
}
