import * as z from "zod";
import type { SecretInfo } from "../../orchestrator/store/resources.js";
import { Flag, list, OWNERSHIP } from "../http/listing.js";
import { refuseOptions } from "../http/requests.js";
import type { ById, Routes } from "./route.js";

const Update = z.looseObject({ value: z.string().min(1) });
const Create = Update.extend({ update_if_exists: Flag, is_hidden_value: Flag });
const NOT_OFFERED = ["schema", "provider", "provider_name", "provider_options"];

function present(secret: SecretInfo): object {
  return { ...OWNERSHIP, schema: null, provider_name: null, provider_options: null, ...secret };
}

export const secretRoutes: Routes = (api, { secrets }) => {
  api.get("/secrets", ({ query }) => list(secrets.list().map(present), query));
  api.get<ById>("/secrets/:id", ({ params }) => present(secrets.get(params.id)));
  api.put<ById>("/secrets/:id", ({ params, body }) => {
    const request = Create.parse(body);
    refuseOptions(request, NOT_OFFERED);
    const options = { updateIfExists: request.update_if_exists, hidden: request.is_hidden_value };
    return present(secrets.create(params.id, request.value, options));
  });
  api.patch<ById>("/secrets/:id", ({ params, body }) => {
    const request = Update.parse(body);
    refuseOptions(request, NOT_OFFERED);
    return present(secrets.update(params.id, request.value));
  });
  api.delete<ById>("/secrets/:id", ({ params }, reply) => {
    secrets.delete(params.id);
    return reply.code(204).send();
  });
};
