import fastifyStatic from "@fastify/static";
import type { FastifyInstance } from "fastify";
import { join } from "node:path";
import { packageRoot } from "../../plugin/home.js";

/** Each view has a URL, and the same page answers them all. */
const VIEWS = ["/", "/new", "/new/*", "/deployments/*", "/executions/*", "/secrets"];
const ASSETS = ["main.js", "main.css", "icon.svg"];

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
  await app.register(fastifyStatic, { root: join(packageRoot(), "dist/dashboard"), serve: false, dotfiles: "allow" });
  const config = { public: true };
  for (const view of VIEWS) app.get(view, { config }, (_, reply) => reply.sendFile("index.html"));
  for (const asset of ASSETS) app.get(`/assets/${asset}`, { config }, (_, reply) => reply.sendFile(asset));
}
