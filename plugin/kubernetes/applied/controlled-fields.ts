/** Tells the fields that a controller has taken over, such as the replicas under an autoscaler, from edits by hand. */
import { parseJson } from "../../json.js";
import { isMapping } from "../../settings/kubeadm-documents.js";
import type { KubeObject } from "../objects.js";

/** The field managers of the tools that people edit with. A browser calls itself Mozilla. */
const BY_HAND = /^(kubectl|helm|kubewright|k9s|headlamp|dashboard|node-fetch|mozilla|before-first-apply)/i;

/** A tree in Kubernetes' FieldsV1 form: `f:NAME` is a field, and `k:JSON` is the item of a list that has those keys. */
interface Fields {
  [step: string]: Fields;
}

function overlay(wanted: unknown, live: unknown, fields: Fields | undefined): unknown {
  if (!fields || live === undefined) return wanted;
  if (Object.keys(fields).length === 0) return live;
  if (isMapping(wanted) && isMapping(live)) {
    const entries = Object.entries(wanted).map(([key, value]) => [key, overlay(value, live[key], fields[`f:${key}`])]);
    return Object.fromEntries(entries);
  }
  if (!Array.isArray(wanted) || !Array.isArray(live)) return wanted;
  return wanted.map((item: unknown) => {
    for (const [step, inner] of Object.entries(fields)) {
      const keys = step.startsWith("k:") ? parseJson(step.slice(2)) : undefined;
      if (!isMapping(keys)) continue;
      // A chart may leave a key to its default, such as a port's protocol.
      const hasKeys = (each: unknown): boolean =>
        isMapping(each) && Object.entries(keys).every(([key, value]) => (each[key] ?? value) === value);
      if (hasKeys(item)) return overlay(item, live.find(hasKeys), inner);
    }
    return item;
  });
}

/** The wanted object, with the live value of each field that a controller has written last. */
export function withControlledFields(wanted: KubeObject, live: KubeObject | undefined): KubeObject {
  const { managedFields = [] } = (live?.metadata ?? {}) as {
    managedFields?: { manager?: string; fieldsV1?: Fields }[];
  };
  return managedFields
    .filter(({ manager = "", fieldsV1 = {} }) => !BY_HAND.test(manager) && Object.keys(fieldsV1).length > 0)
    .reduce((object, { fieldsV1 }) => overlay(object, live, fieldsV1) as KubeObject, wanted);
}
