import { ADMIN } from "../auth/roles.js";
import { list } from "../http/listing.js";
import { WebhookRequest } from "../monitoring/webhooks.js";
import type { ById, Routes } from "./route.js";

export const webhookRoutes: Routes = (api, _, { webhooks }) => {
  api.get("/webhooks", ADMIN, ({ query }) => list(webhooks.list(), query));
  api.put<ById>("/webhooks/:id", ADMIN, ({ params, body }, reply) =>
    reply.code(201).send(webhooks.create(params.id, WebhookRequest.parse(body))),
  );
  api.post<ById>("/webhooks/:id/test", ADMIN, ({ params }) => webhooks.test(params.id));
  api.delete<ById>("/webhooks/:id", ADMIN, ({ params }, reply) => {
    webhooks.delete(params.id);
    return reply.code(204).send();
  });
};
