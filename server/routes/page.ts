import fastifyStatic from "@fastify/static";
import type { FastifyInstance, FastifyReply, FastifyRequest } from "fastify";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { packageRoot } from "../../plugin/home.js";
import { ANYONE } from "../auth/roles.js";

/** Each view has a URL, and the same page answers them all. */
const VIEWS = [
  "/",
  "/new",
  "/new/*",
  "/deployments/*",
  "/executions/*",
  "/secrets",
  "/users",
  "/webhooks",
  "/audit",
  "/account",
];
const ASSETS = ["main.js", "main.css", "icon.svg"];
const root = (): string => join(packageRoot(), "dist/dashboard");

const POLICY = [
  "default-src 'none'",
  "script-src 'self'",
  "style-src 'self'",
  "img-src 'self'",
  "connect-src 'self'",
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
  // Makes the browser refuse any string that would be read as markup.
  "require-trusted-types-for 'script'",
].join("; ");

export const SECURITY_HEADERS = {
  "Content-Security-Policy": POLICY,
  "X-Content-Type-Options": "nosniff",
  "Referrer-Policy": "same-origin",
  "Cross-Origin-Opener-Policy": "same-origin",
  "Cross-Origin-Resource-Policy": "same-origin",
};

/** The page holds no data, so it needs no password. */
export async function pageRoutes(app: FastifyInstance): Promise<void> {
  await app.register(fastifyStatic, { root: root(), serve: false, dotfiles: "allow" });
  for (const view of VIEWS) app.get(view, ANYONE, (_, reply) => sendPage(reply));
  for (const asset of ASSETS) app.get(`/assets/${asset}`, ANYONE, (_, reply) => reply.sendFile(asset));
}

export function wantsPage({ method, headers }: FastifyRequest): boolean {
  return method === "GET" && (headers.accept ?? "").includes("text/html");
}

export async function sendPage(reply: FastifyReply): Promise<FastifyReply> {
  return reply.type("text/html; charset=utf-8").send(await readFile(join(root(), "index.html")));
}
