/** One connection for each route in a process. It is only a cache: nothing depends on what it holds. */
import pLimit from "p-limit";
import type { Context } from "../context.js";
import { Connection } from "./connection.js";
import { offersFor } from "./credentials.js";
import { handshake } from "./handshake.js";
import { fingerprintOf, judgeHostKey, knownKeys, preferredAlgorithms, recordHostKey } from "./known-hosts.js";
import type { Route } from "./route.js";
import { openTransport } from "./transport.js";

export type Access = Pick<Context, "secrets" | "logger">;

export interface Patience {
  connectMs: number;
  /** A pooled connection that has been quiet for longer must answer a ping before it is used. */
  quietMs: number;
  pingMs: number;
}

export const PATIENT: Patience = { connectMs: 9_000, quietMs: 2_000, pingMs: 3_000 };
export const QUICK: Patience = { connectMs: 4_000, quietMs: 0, pingMs: 1_500 };

/** A machine that accepts the connection is alive, and a busy one must not pass for dead. */
const HANDSHAKE_MS = 20_000;

/** Below the 10 at which OpenSSH's MaxStartups begins to drop connections. */
const handshakes = pLimit(8);
const pool = new Map<string, Promise<Connection>>();

async function connect(route: Route, access: Access, patience: Patience): Promise<Connection> {
  const { offers, remarks } = await offersFor(route, access.secrets);
  const known = knownKeys(route.hostKeys);
  const via = route.via && (await connectionTo(route.via, access, patience));
  const transport = await openTransport(route, via, patience.connectMs);
  const release = transport.hold();
  try {
    let newKey: Buffer | undefined;
    const client = await handshakes(handshake, {
      route,
      stream: transport.stream,
      offers,
      remarks,
      algorithms: preferredAlgorithms(known),
      checkKey(key) {
        if (judgeHostKey(route, known, key) === "new") newKey = key;
      },
      timeoutMs: HANDSHAKE_MS,
    });
    // Another route to the same server may have recorded a key meanwhile.
    if (newKey && judgeHostKey(route, knownKeys(route.hostKeys), newKey) === "new") {
      recordHostKey(route.hostKeys, newKey);
      access.logger.info(`Recorded the host key of ${route.address}: ${fingerprintOf(newKey)}`);
    }
    return new Connection(route, client, transport);
  } catch (error) {
    transport.stream.destroy();
    throw error;
  } finally {
    release();
  }
}

export async function connectionTo(route: Route, access: Access, patience: Patience): Promise<Connection> {
  const key = JSON.stringify(route);
  const pooled = pool.get(key);
  const evict = (entry: Promise<Connection>): void => {
    if (pool.get(key) === entry) pool.delete(key);
  };
  if (pooled) {
    const connection = await pooled;
    const alive =
      !connection.closed.aborted &&
      (connection.quietMs < patience.quietMs || (await connection.answers(patience.pingMs)));
    if (alive) return connection;
    // It may only be slow, so commands that run on it are left to finish.
    connection.retire();
    evict(pooled);
  }
  const replacement = pool.get(key);
  if (replacement) return replacement;
  const fresh = connect(route, access, patience);
  pool.set(key, fresh);
  fresh.then(
    ({ closed }) => closed.addEventListener("abort", () => evict(fresh)),
    () => evict(fresh),
  );
  return fresh;
}
