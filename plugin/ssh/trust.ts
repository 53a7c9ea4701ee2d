/** The explicit way to accept the host key of a rebuilt machine or bastion. */
import type { ServerHostKeyAlgorithm } from "ssh2";
import type { Context } from "../context.js";
import { isKubewrightError, KubewrightError } from "../errors.js";
import { handshake } from "./handshake.js";
import { Interruption, unlessAborted, unreachable } from "./interruption.js";
import {
  fingerprintOf,
  forgetHostKeys,
  HOST_KEY_ALGORITHMS,
  knownKeys,
  recordHostKey,
  refuseRevoked,
} from "./known-hosts.js";
import type { Machine } from "../settings/machine.js";
import { connectionTo, PATIENT, type Access } from "./pool.js";
import { routeTo, type Route } from "./route.js";
import { openTransport } from "./transport.js";

/** Offers no credential: the server is not trusted yet. Returns nothing if it has no key of this kind. */
async function scan(route: Route, access: Access, algorithm: ServerHostKeyAlgorithm): Promise<Buffer | undefined> {
  const via = route.via && (await connectionTo(route.via, access, PATIENT));
  const transport = await openTransport(route, via, PATIENT.connectMs);
  const release = transport.hold();
  let shown: Buffer | undefined;
  try {
    await handshake({
      route,
      stream: transport.stream,
      offers: [],
      algorithms: [algorithm],
      checkKey: (key) => void (shown = key),
      timeoutMs: PATIENT.connectMs,
    });
  } catch (error) {
    if (!isKubewrightError(error, "ssh-auth-failed", "ssh-incompatible")) throw error;
  } finally {
    transport.stream.destroy();
    release();
  }
  return shown;
}

function bastionsOf({ via }: Route): Route[] {
  return via ? [via, ...bastionsOf(via)] : [];
}

/**
 * Records the key that the machine has now, if it has `fingerprint`. Returns the fingerprint of the recorded key.
 * The machine may be a bastion on the way to one of `listed`.
 */
export async function trustMachine(
  ctx: Pick<Context, "secrets" | "logger" | "signal">,
  machine: Machine,
  fingerprint?: string,
  listed: Machine[] = [],
): Promise<string> {
  const bastions = (await Promise.all(listed.map(routeTo))).flatMap(bastionsOf);
  const route = bastions.find(({ address }) => address === machine.address) ?? (await routeTo(machine));
  const place = { host: machine.address, step: "trust" };
  const wanted = fingerprint && `SHA256:${fingerprint.trim().replace(/^SHA256:|=+$/gi, "")}`;
  const seen = new Set<string>();
  for (const algorithm of HOST_KEY_ALGORITHMS) {
    const key = await unlessAborted(scan(route, ctx, algorithm), ctx.signal).catch((error: unknown) => {
      throw error instanceof Interruption ? unreachable(error, place) : error;
    });
    if (!key) continue;
    const found = fingerprintOf(key);
    seen.add(found);
    if (wanted && wanted !== found) continue;
    refuseRevoked(route, knownKeys(route.hostKeys), key);
    forgetHostKeys(route.hostKeys);
    recordHostKey(route.hostKeys, key);
    ctx.logger.info(`Recorded the host key of ${machine.address}: ${found}`);
    return found;
  }
  throw new KubewrightError({
    code: "ssh-fingerprint-mismatch",
    ...place,
    message: `The machine does not have ${wanted || "a usable host key"}. It shows: ${[...seen].join(", ") || "none"}.`,
    advice: "Compare with what its console prints for: ssh-keygen -lf /etc/ssh/ssh_host_ed25519_key.pub",
  });
}
