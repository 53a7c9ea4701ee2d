/** Keeps one connection for each route in a process, and replaces it when it no longer answers. */
import pLimit from "p-limit";
import type { Context } from "../context.js";
import { Connection } from "./connection.js";
import { offersFor } from "./credentials.js";
import { type Handshake, handshake } from "./handshake.js";
import { fingerprintOf, checkHostKey, knownKeys, preferredAlgorithms, recordHostKey } from "./known-hosts.js";
import type { Route } from "./route.js";
import { openTransport, type Transport } from "./transport.js";

export type SshContext = Pick<Context, "secrets" | "logger" | "signal">;

export interface Timeouts {
  connectMs: number;
  /** A pooled connection that has been quiet for longer must answer a ping before it is used. */
  quietMs: number;
  pingMs: number;
}

export const COMMAND_TIMEOUTS: Timeouts = { connectMs: 9_000, quietMs: 2_000, pingMs: 3_000 };
export const PROBE_TIMEOUTS: Timeouts = { connectMs: 4_000, quietMs: 0, pingMs: 1_500 };

/** Generous, because a machine that has accepted the connection may only be busy. */
const HANDSHAKE_MS = 20_000;

/** Each ProxyCommand may log in to one bastion, and OpenSSH's MaxStartups begins to drop logins at 10 unfinished ones. */
const proxyCommands = pLimit(8);
/** A machine is dialled only shortly before its login, because it hangs up after LoginGraceTime. */
const logins = pLimit(64);
/** An agent may sign slowly, or ask its user each time. */
const handshakesByAgent = pLimit(8);
const pool = new Map<string, Promise<Connection>>();

/** Opens the stream to a server, through its bastion if it has one. */
export async function dial(route: Route, ctx: SshContext, timeouts: Timeouts): Promise<Transport> {
  return openTransport(route, route.via && (await connectionTo(route.via, ctx, timeouts)), timeouts.connectMs);
}

async function connect(route: Route, ctx: SshContext, timeouts: Timeouts, lane: number): Promise<Connection> {
  const { offers, hints, usesAgent } = await offersFor(route, ctx.secrets);
  const known = knownKeys(route.hostKeys);
  const transport = await dial(route, ctx, timeouts);
  const release = transport.hold();
  try {
    let newKey: Buffer | undefined;
    const options: Handshake = {
      route,
      stream: transport.stream,
      offers,
      hints,
      algorithms: preferredAlgorithms(known),
      checkKey(key) {
        if (checkHostKey(route, known, key) === "new") newKey = key;
      },
      timeoutMs: HANDSHAKE_MS,
    };
    const client = await (usesAgent ? handshakesByAgent(handshake, options) : handshake(options));
    // Another route to the same server may have recorded a key meanwhile.
    if (newKey && checkHostKey(route, knownKeys(route.hostKeys), newKey) === "new") {
      recordHostKey(route.hostKeys, newKey);
      ctx.logger.info(`Recorded the host key of ${route.address}: ${fingerprintOf(newKey)}`);
    }
    return new Connection(route, client, transport, lane);
  } catch (error) {
    transport.stream.destroy();
    throw error;
  } finally {
    release();
  }
}

async function connectInTurn(route: Route, ctx: SshContext, timeouts: Timeouts, lane: number): Promise<Connection> {
  // If the bastion fails, it fails once for all that wait. It takes no turn, since those that hold one may need it.
  if (route.via) await connectionTo(route.via, ctx, timeouts);
  const withoutPing = { ...timeouts, quietMs: COMMAND_TIMEOUTS.quietMs };
  const open = (): Promise<Connection> => connect(route, ctx, withoutPing, lane);
  if (route.proxyCommand) return proxyCommands(open);
  return route.isBastion ? open() : logins(open);
}

/** A `lane` above 0 is a further connection, for a server that gives each too few sessions. */
export async function connectionTo(route: Route, ctx: SshContext, timeouts: Timeouts, lane = 0): Promise<Connection> {
  const key = JSON.stringify([route, lane]);
  const pooled = pool.get(key);
  const evict = (entry: Promise<Connection>): void => {
    if (pool.get(key) === entry) pool.delete(key);
  };
  if (pooled) {
    const connection = await pooled;
    const alive =
      !connection.closed.aborted &&
      (connection.quietMs < timeouts.quietMs || (await connection.answers(timeouts.pingMs)));
    if (alive) return connection;
    // It may only be slow, so commands that run on it are left to finish.
    connection.retire();
    evict(pooled);
  }
  const replacement = pool.get(key);
  if (replacement) return replacement;
  const fresh = connectInTurn(route, ctx, timeouts, lane);
  pool.set(key, fresh);
  fresh.then(
    ({ closed }) => closed.addEventListener("abort", () => evict(fresh)),
    () => evict(fresh),
  );
  return fresh;
}
