import * as z from "zod";
import { isMapping } from "../../orchestrator/dsl/values.js";
import { publishedSecrets } from "../../plugin/secrets/cluster-secrets.js";
import type { SecretInfo } from "../../orchestrator/store/resources.js";
import { ADMIN, ADMIN_AUDITED } from "../auth/roles.js";
import { Flag, list, OWNERSHIP } from "../http/listing.js";
import { refuseOptions } from "../http/requests.js";
import { BACKUP_PASSPHRASE } from "./backup-defaults.js";
import type { ById, Routes } from "./route.js";

const Update = z.looseObject({ value: z.string().min(1) });
const Create = Update.extend({ update_if_exists: Flag, is_hidden_value: Flag });
const NOT_OFFERED = ["schema", "provider", "provider_name", "provider_options"];

function present(secret: SecretInfo): object {
  return { ...OWNERSHIP, schema: null, provider_name: null, provider_options: null, ...secret };
}

/** Whether the value names the secret: in `{get_secret: NAME}`, or under a key such as `key_secret`. */
function names(value: unknown, secret: string, key = ""): boolean {
  if (Array.isArray(value)) return value.some((item) => names(item, secret, key));
  if (isMapping(value)) return Object.entries(value).some(([inner, each]) => names(each, secret, inner));
  return value === secret && /(^|_)secret$/.test(key);
}

export const secretRoutes: Routes = (api, { secrets, deployments }, { webhooks }) => {
  const isPublishedBy = (id: string, secret: string) =>
    deployments
      .nodes(id)
      .some(
        ({ properties: { secret_prefix: prefix } }) =>
          typeof prefix === "string" && publishedSecrets(prefix).includes(secret),
      );
  api.get<ById>("/secrets/:id/users", ADMIN, ({ params: { id: secret } }) => {
    const users = deployments
      .list()
      .filter(
        ({ id, inputs, was_installed }) =>
          names([inputs, deployments.nodes(id)], secret) || (was_installed && isPublishedBy(id, secret)),
      );
    return {
      users: [
        ...users.map(({ id }) => `the deployment ${id}`),
        ...webhooks.list().flatMap(({ name, url_secret }) => (url_secret === secret ? `the webhook ${name}` : [])),
        ...(secret === BACKUP_PASSPHRASE
          ? ["the backups that this server takes, which cannot be restored without it"]
          : []),
      ],
    };
  });
  api.get("/secrets", ADMIN, ({ query }) => list(secrets.list().map(present), query));
  api.get<ById>("/secrets/:id", ADMIN_AUDITED, ({ params }) => present(secrets.get(params.id)));
  api.put<ById>("/secrets/:id", ADMIN, ({ params, body }) => {
    const request = Create.parse(body);
    refuseOptions(request, NOT_OFFERED);
    const options = { updateIfExists: request.update_if_exists, hidden: request.is_hidden_value };
    return present(secrets.create(params.id, request.value, options));
  });
  api.patch<ById>("/secrets/:id", ADMIN, ({ params, body }) => {
    const request = Update.parse(body);
    refuseOptions(request, NOT_OFFERED);
    return present(secrets.update(params.id, request.value));
  });
  api.delete<ById>("/secrets/:id", ADMIN, ({ params }, reply) => {
    secrets.delete(params.id);
    return reply.code(204).send();
  });
};
