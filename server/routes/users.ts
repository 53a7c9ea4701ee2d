import * as z from "zod";
import { KubewrightError } from "../../plugin/errors.js";
import { ADMIN, callerOf, ROLES, VIEWER } from "../auth/roles.js";
import { TokenRequest } from "../auth/tokens.js";
import { describeUser } from "../auth/users.js";
import { list } from "../http/listing.js";
import type { ById, Routes } from "./route.js";

const NewUser = z.strictObject({ role: z.enum(ROLES), password: z.string() });

export const userRoutes: Routes = (api, _, { users, tokens, audit }) => {
  api.get("/accounts", ADMIN, ({ query }) => list(users.list().map(describeUser), query));
  api.put<ById>("/accounts/:id", ADMIN, async (request, reply) => {
    const { role, password } = NewUser.parse(request.body);
    request.detail = `role ${role}`;
    return reply.code(201).send(describeUser(await users.create(request.params.id, role, password)));
  });
  api.patch<ById>("/accounts/:id", ADMIN, async (request) => {
    const change = NewUser.partial().parse(request.body);
    request.detail = [change.role && `role ${change.role}`, change.password && "new password"]
      .filter(Boolean)
      .join(", ");
    return describeUser(await users.update(request.params.id, change));
  });
  api.delete<ById>("/accounts/:id", ADMIN, ({ params }, reply) => {
    users.delete(params.id);
    return reply.code(204).send();
  });

  api.get("/api-tokens", VIEWER, (request) => list(tokens.list(callerOf(request)), request.query));
  api.post("/api-tokens", VIEWER, (request, reply) => {
    const caller = callerOf(request);
    if (caller.token !== undefined) {
      const message = "A token cannot make another, which could outlast it.";
      throw new KubewrightError({ code: "forbidden", message, advice: "Sign in, or give a password." });
    }
    const token = tokens.create(users.get(caller.name), TokenRequest.parse(request.body));
    request.detail = `${token.name} (${token.id}), role ${token.role}, until ${token.expires_at}`;
    return reply.code(201).send(token);
  });
  api.delete<ById>("/api-tokens/:id", VIEWER, (request, reply) => {
    tokens.revoke(callerOf(request), request.params.id);
    return reply.code(204).send();
  });

  api.get("/audit", ADMIN, async ({ query }) => list(await audit.recent(), query));
};
