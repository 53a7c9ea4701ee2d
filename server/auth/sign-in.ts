import type { CookieSerializeOptions } from "@fastify/cookie";
import type { FastifyInstance, FastifyRequest } from "fastify";
import { timingSafeEqual } from "node:crypto";
import * as z from "zod";
import { KubewrightError } from "../../plugin/errors.js";
import type { Authentication } from "./authentication.js";
import { csrfTokenOf, SESSION_SECONDS, type Sessions } from "./sessions.js";

const Credentials = z.object({ username: z.string(), password: z.string() });

/** Browsers share cookies between the ports of a host, and two servers behind `ssh -L` are both on localhost. */
function cookieName(request: FastifyRequest): string {
  return `kubewright_session_${request.port || "default"}`;
}

/** The token of the request's session, if that is open. */
export function sessionOf(request: FastifyRequest, sessions: Sessions): string | undefined {
  const token = request.server.parseCookie(request.headers.cookie ?? "")[cookieName(request)];
  return token !== undefined && sessions.isOpen(token) ? token : undefined;
}

/** SameSite lets through pages on other ports and sibling domains; Sec-Fetch-Site does not. */
function isFromElsewhere({ headers }: FastifyRequest): boolean {
  return headers["sec-fetch-site"] === "cross-site" || headers["sec-fetch-site"] === "same-site";
}

function hasCsrfToken(request: FastifyRequest, session: string): boolean {
  const given = Buffer.from(String(request.headers["x-csrf-token"]));
  const expected = Buffer.from(csrfTokenOf(session));
  return given.length === expected.length && timingSafeEqual(given, expected);
}

function forgery(): KubewrightError {
  return new KubewrightError({
    code: "forbidden",
    message: "The request did not come from the dashboard's current session.",
    advice: "Reload the page.",
  });
}

export function signInRoutes(api: FastifyInstance, authentication: Authentication, sessions: Sessions): void {
  authentication.accept((request) => {
    const session = sessionOf(request, sessions);
    if (session === undefined) return false;
    const onlyReads = request.method === "GET" || request.method === "HEAD";
    if (isFromElsewhere(request) || !(onlyReads || hasCsrfToken(request, session))) throw forgery();
    return true;
  });

  const config = { public: true };
  const cookie = (request: FastifyRequest): CookieSerializeOptions => ({
    path: api.prefix,
    httpOnly: true,
    sameSite: "strict",
    // Behind a proxy that ends TLS, only the browser knows that the page is secure.
    secure: request.protocol === "https" || request.headers.origin?.startsWith("https:"),
  });

  api.get("/session", { config }, (request) => {
    const session = sessionOf(request, sessions);
    return { csrf_token: session === undefined ? null : csrfTokenOf(session) };
  });
  api.post("/session", { config, bodyLimit: 4096 }, async (request, reply) => {
    if (isFromElsewhere(request)) throw forgery();
    const { username, password } = Credentials.parse(request.body);
    await authentication.login(request.ip, username, password);
    const session = sessions.open();
    reply.setCookie(cookieName(request), session, { ...cookie(request), maxAge: SESSION_SECONDS });
    return { csrf_token: csrfTokenOf(session) };
  });
  api.delete("/session", (request, reply) => {
    const session = sessionOf(request, sessions);
    if (session !== undefined) sessions.close(session);
    return reply.clearCookie(cookieName(request), cookie(request)).code(204).send();
  });
}
