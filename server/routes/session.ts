import type { CookieSerializeOptions } from "@fastify/cookie";
import type { FastifyRequest } from "fastify";
import * as z from "zod";
import { checkOrigin, cookieName, csrfTokenOf, SESSION_SECONDS } from "../auth/sessions.js";
import type { Routes } from "./route.js";

const Credentials = z.object({ username: z.string(), password: z.string() });

export const sessionRoutes: Routes = (api, _, { authentication }) => {
  const { sessions } = authentication;
  const config = { public: true };
  const cookie = (request: FastifyRequest): CookieSerializeOptions => ({
    path: api.prefix,
    httpOnly: true,
    sameSite: "strict",
    // Behind a proxy that ends TLS, only the browser knows that the page is secure.
    secure: request.protocol === "https" || request.headers.origin?.startsWith("https:"),
  });

  api.get("/session", { config }, (request) => {
    const session = sessions.of(request);
    return { csrf_token: session === undefined ? null : csrfTokenOf(session) };
  });
  api.post("/session", { config, bodyLimit: 4096 }, async (request, reply) => {
    checkOrigin(request);
    const { username, password } = Credentials.parse(request.body);
    await authentication.login(request.ip, username, password);
    const session = sessions.open();
    reply.setCookie(cookieName(request), session, { ...cookie(request), maxAge: SESSION_SECONDS });
    return { csrf_token: csrfTokenOf(session) };
  });
  api.delete("/session", (request, reply) => {
    const session = sessions.of(request);
    if (session !== undefined) sessions.close(session);
    return reply.clearCookie(cookieName(request), cookie(request)).code(204).send();
  });
};
