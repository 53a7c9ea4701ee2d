import type { CookieSerializeOptions } from "@fastify/cookie";
import type { FastifyReply, FastifyRequest } from "fastify";
import * as z from "zod";
import { KubewrightError, messageOf } from "../../plugin/errors.js";
import { Attempt } from "../auth/oidc.js";
import { ANYONE, callerOf, VIEWER } from "../auth/roles.js";
import { checkOrigin, cookieName, csrfTokenOf, SESSION_SECONDS } from "../auth/sessions.js";
import { describeUser, type User } from "../auth/users.js";
import { parseJson } from "../http/requests.js";
import type { Routes } from "./route.js";

const Credentials = z.object({ username: z.string(), password: z.string() });
const PasswordChange = z.object({ current: z.string(), password: z.string() });
/** Only a path of this server: a browser reads `//host` and `/\host` as other sites. */
const Return = z.object({
  to: z
    .string()
    .regex(/^\/(?![/\\])[!-~]{0,1000}$/)
    .catch("/"),
});
const ATTEMPT_SECONDS = 600;

export const sessionRoutes: Routes = (api, _, { authentication, sessions, users, oidc }) => {
  const cookie = (request: FastifyRequest): CookieSerializeOptions => ({
    path: api.prefix,
    httpOnly: true,
    sameSite: "strict",
    // Behind a proxy that ends TLS, the request itself does not show that the page is secure.
    secure: [request.protocol, request.headers.origin, oidc?.settings.redirectUri.href].some((each) =>
      each?.startsWith("https"),
    ),
  });
  const describe = (session?: { token: string; user: User }) => ({
    csrf_token: session ? csrfTokenOf(session.token) : null,
    user: session ? describeUser(session.user) : null,
    oidc: oidc !== undefined,
  });
  const open = (request: FastifyRequest, reply: FastifyReply, user: User) => {
    const current = sessions.of(request);
    request.caller = user;
    // The user's other tabs may have requests under way with this cookie, which a new session would sign out.
    if (current?.user.id === user.id) return describe(current);
    if (current) sessions.close(current.token);
    const token = sessions.open(user);
    reply.setCookie(cookieName(request), token, { ...cookie(request), maxAge: SESSION_SECONDS });
    return describe({ token, user });
  };

  api.get("/session", ANYONE, (request) => describe(sessions.of(request)));
  api.post("/session", { ...ANYONE, bodyLimit: 4096 }, async (request, reply) => {
    checkOrigin(request);
    const { username, password } = Credentials.parse(request.body);
    return open(request, reply, await authentication.login(request, username, password));
  });
  api.delete("/session", VIEWER, (request, reply) => {
    sessions.close(sessions.of(request)?.token ?? "");
    return reply.clearCookie(cookieName(request), cookie(request)).code(204).send();
  });
  api.put("/session/password", VIEWER, async (request, reply) => {
    const { current, password } = PasswordChange.parse(request.body);
    const { name } = await authentication.login(request, callerOf(request).name, current);
    return open(request, reply, await users.update(name, { password }));
  });

  if (!oidc) return;
  // A strict cookie would not come along when the provider sends the browser back.
  const attemptCookie = (request: FastifyRequest) =>
    [`${cookieName(request)}_oidc`, { ...cookie(request), sameSite: "lax", maxAge: ATTEMPT_SECONDS }] as const;
  const fail = (reply: FastifyReply, error: unknown) => {
    reply.request.detail = "sign-in by OIDC failed";
    console.error(`Sign-in by OIDC: ${JSON.stringify(messageOf(error))}`);
    return reply.redirect("/?sign-in=failed");
  };

  api.get("/oidc/start", ANYONE, async (request, reply) => {
    const [name, options] = attemptCookie(request);
    try {
      const { url, attempt } = await oidc.begin();
      reply.setCookie(name, JSON.stringify({ ...attempt, ...Return.parse(request.query) }), options);
      return await reply.redirect(url.href);
    } catch (error) {
      return fail(reply, error);
    }
  });
  api.get("/oidc/callback", { config: { role: "anyone", audit: true } }, async (request, reply) => {
    const [name, options] = attemptCookie(request);
    reply.clearCookie(name, options);
    try {
      const kept = parseJson(api.parseCookie(request.headers.cookie ?? "")[name] ?? "");
      if (!kept) throw new KubewrightError({ code: "unauthorized", message: "The browser began no sign-in here." });
      const identity = await oidc.finish(request.url.replace(/^[^?]*\??/, ""), Attempt.parse(kept));
      const user = users.mirror(identity.id, identity.name, identity.role);
      if (!user) {
        request.detail = `no role for ${identity.name}`;
        return await reply.redirect("/?sign-in=no-role");
      }
      open(request, reply, user);
      return await reply.redirect(Return.parse(kept).to);
    } catch (error) {
      return fail(reply, error);
    }
  });
};
