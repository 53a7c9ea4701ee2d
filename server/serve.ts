import ipaddr from "ipaddr.js";
import { readFile } from "node:fs/promises";
import type { AddressInfo } from "node:net";
import { createSecureContext } from "node:tls";
import { KubewrightError, messageOf } from "../plugin/errors.js";
import { Manager } from "../orchestrator/manager/manager.js";
import { watchDeployments } from "./auto-heal/loop.js";
import { AuditLog } from "./auth/audit.js";
import type { OidcSettings } from "./auth/oidc.js";
import { randomPassword } from "./auth/password.js";
import { BUILT_IN, Users } from "./auth/users.js";
import { API, createServer, type Tls } from "./server.js";

export interface ServeOptions {
  host: string;
  port: number;
  tlsCert?: string;
  tlsKey?: string;
  newPassword?: boolean;
  publicUrl?: string;
  oidcIssuer?: string;
  oidcClientId?: string;
  oidcScope?: string;
  oidcClaim?: string;
  oidcViewers?: string[];
  oidcOperators?: string[];
  oidcAdmins?: string[];
}

/** Serves until SIGINT or SIGTERM. */
export async function serve(options: ServeOptions): Promise<void> {
  const tls = await tlsOf(options);
  const oidc = oidcOf(options, takeFromEnvironment("KUBEWRIGHT_OIDC_CLIENT_SECRET"));
  const manager = new Manager();
  const stop = new AbortController();
  try {
    if (options.newPassword) return console.log(await setPassword(manager, randomPassword()));
    await ensurePassword(manager);

    const app = await createServer(manager, { tls, oidc });
    await app.listen({ host: options.host, port: options.port }).catch((error: unknown) => {
      throw new KubewrightError({
        code: "cannot-listen",
        message: messageOf(error),
        advice: "Choose another --port or --host. With --port 0 a free port is picked.",
      });
    });
    const stopped = new Promise((resolve) => process.once("SIGINT", resolve).once("SIGTERM", resolve));
    watchDeployments(manager, stop.signal);
    const host = options.host.includes(":") ? `[${options.host}]` : options.host;
    console.log(`Listening on ${tls ? "https" : "http"}://${host}:${(app.server.address() as AddressInfo).port}`);
    await stopped;
    await app.close();
  } finally {
    stop.abort();
    await manager.close();
  }
}

/** Blueprints' scripts inherit the environment, so a credential must not stay in it. */
function takeFromEnvironment(name: string): string | undefined {
  const value = process.env[name];
  delete process.env[name];
  return value;
}

async function setPassword({ home, settings }: Manager, password: string): Promise<string> {
  new AuditLog(home).recordCommand(`serve: new password for ${BUILT_IN}`);
  await new Users(settings).setBuiltInPassword(password);
  return password;
}

async function ensurePassword(manager: Manager): Promise<void> {
  const users = new Users(manager.settings);
  const given = takeFromEnvironment("KUBEWRIGHT_ADMIN_PASSWORD");
  // Setting a password ends the dashboard's sessions, which a mere restart must not.
  if (given && !(await users.verify(BUILT_IN, given))) await setPassword(manager, given);
  if (users.get(BUILT_IN).password) return;
  console.log(`The password of admin, shown only this once: ${await setPassword(manager, randomPassword())}`);
}

export function oidcOf(options: Partial<ServeOptions>, clientSecret?: string): OidcSettings | undefined {
  if (!Object.entries(options).some(([name, value]) => name.startsWith("oidc") && value)) return undefined;
  const { oidcIssuer, oidcClientId: clientId, publicUrl, oidcScope = "openid profile email" } = options;
  const { oidcViewers: viewer = [], oidcOperators: operator = [], oidcAdmins: admin = [] } = options;
  if (!oidcIssuer || !clientId || !publicUrl || viewer.length + operator.length + admin.length === 0) {
    throw new KubewrightError({
      code: "bad-setting",
      message: "Sign-in by OIDC needs --oidc-issuer, --oidc-client-id, --public-url and at least one group.",
      advice: "Name groups with --oidc-admins, --oidc-operators or --oidc-viewers.",
    });
  }
  return {
    issuer: secureUrl("--oidc-issuer", oidcIssuer),
    redirectUri: new URL(`${API}/oidc/callback`, secureUrl("--public-url", publicUrl)),
    clientId,
    clientSecret,
    scope: oidcScope.split(" ").includes("openid") ? oidcScope : `openid ${oidcScope}`,
    claim: options.oidcClaim ?? "groups",
    groups: { viewer, operator, admin },
  };
}

function secureUrl(option: string, text: string): URL {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (url?.protocol === "https:" || (url?.protocol === "http:" && isLoopback(url.hostname.replace(/^\[|\]$/g, ""))))
    return url;
  throw new KubewrightError({
    code: "tls-required",
    message: `${option} must be an https URL, unless it is on loopback.`,
  });
}

/** A name other than localhost can resolve to anything, so it counts as not loopback. */
function isLoopback(host: string): boolean {
  return host === "localhost" || (ipaddr.isValid(host) && ipaddr.process(host).range() === "loopback");
}

export async function tlsOf({ host, tlsCert, tlsKey }: Omit<ServeOptions, "port">): Promise<Tls | undefined> {
  if (!tlsCert && !tlsKey) {
    if (isLoopback(host)) return undefined;
    throw new KubewrightError({
      code: "tls-required",
      message: `On ${host} the password and the secrets would cross the network in the clear.`,
      advice: "Give --tls-cert and --tls-key, or stay on 127.0.0.1 and reach it through ssh -L.",
    });
  }
  try {
    if (!tlsCert || !tlsKey) throw new Error("only one of the two is given");
    const tls = { cert: await readFile(tlsCert), key: await readFile(tlsKey) };
    createSecureContext(tls);
    return tls;
  } catch (error) {
    throw new KubewrightError({
      code: "tls-unusable",
      message: `The certificate and key cannot be used: ${messageOf(error)}`,
      advice: "--tls-cert and --tls-key name PEM files that belong together, the key without a passphrase.",
    });
  }
}
