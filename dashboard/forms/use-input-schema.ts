import { useMemo } from "preact/hooks";
import { url } from "../api/client.js";
import type { Blueprint } from "../api/resources.js";
import { useResource, type Resource } from "../api/use-resource.js";
import { schemaOf, type Schema } from "./schema.js";

export function useInputSchema(id: string): Resource<{ blueprint: Blueprint; schema: Schema }> {
  const blueprint = useResource<Blueprint>(url`/blueprints/${id}`);
  const known = useResource<Schema>(url`/blueprints/${id}/input-schema`);
  const data = useMemo(
    () =>
      blueprint.data &&
      known.data && { blueprint: blueprint.data, schema: schemaOf(blueprint.data.plan.inputs, known.data) },
    [blueprint.data, known.data],
  );
  return { data, error: blueprint.error ?? known.error };
}
