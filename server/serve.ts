import ipaddr from "ipaddr.js";
import { readFile } from "node:fs/promises";
import type { AddressInfo } from "node:net";
import { createSecureContext } from "node:tls";
import { KubewrightError, messageOf } from "../plugin/errors.js";
import { Manager } from "../orchestrator/manager/manager.js";
import { watchDeployments } from "./auto-heal/loop.js";
import { AdminPassword } from "./auth/password.js";
import { createServer, type Tls } from "./server.js";

export interface ServeOptions {
  host: string;
  port: number;
  tlsCert?: string;
  tlsKey?: string;
  newPassword?: boolean;
}

/** Serves until SIGINT or SIGTERM. */
export async function serve(options: ServeOptions): Promise<void> {
  const tls = await tlsOf(options);
  const manager = new Manager();
  const stop = new AbortController();
  try {
    const password = new AdminPassword(manager.settings);
    if (options.newPassword) return console.log(await password.generate());
    await ensurePassword(password);

    const app = await createServer(manager, tls);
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

async function ensurePassword(password: AdminPassword): Promise<void> {
  const given = process.env.KUBEWRIGHT_ADMIN_PASSWORD;
  // Blueprints' scripts inherit the environment.
  delete process.env.KUBEWRIGHT_ADMIN_PASSWORD;
  // Setting a password ends the dashboard's sessions, which a mere restart must not.
  if (given && !(await password.matches(given))) await password.set(given);
  if (!password.exists) console.log(`The password of admin, shown only this once: ${await password.generate()}`);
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
