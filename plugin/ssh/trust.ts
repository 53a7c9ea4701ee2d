/** Accepts the host key of a rebuilt machine or bastion. */
import type { ServerHostKeyAlgorithm } from "ssh2";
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
import { COMMAND_TIMEOUTS, dial, type SshContext } from "./pool.js";
import { routeTo, type Route } from "./route.js";

/** Returns the server's key of this kind, if it has one. It offers no credential, as the server is not trusted yet. */
async function scan(route: Route, ctx: SshContext, algorithm: ServerHostKeyAlgorithm): Promise<Buffer | undefined> {
  const transport = await dial(route, ctx, COMMAND_TIMEOUTS);
  const release = transport.hold();
  let shown: Buffer | undefined;
  try {
    await handshake({
      route,
      stream: transport.stream,
      offers: [],
      algorithms: [algorithm],
      checkKey: (key) => void (shown = key),
      timeoutMs: COMMAND_TIMEOUTS.connectMs,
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
  ctx: SshContext,
  machine: Machine,
  fingerprint?: string,
  listed: Machine[] = [],
): Promise<string> {
  const bastions = (await Promise.all(listed.map(routeTo))).flatMap(bastionsOf);
  const route = bastions.find(({ address }) => address === machine.address) ?? (await routeTo(machine));
  const where = { host: machine.address, step: "trust" };
  const wanted = fingerprint && `SHA256:${fingerprint.trim().replace(/^SHA256:|=+$/gi, "")}`;
  const fingerprints = new Set<string>();
  for (const algorithm of HOST_KEY_ALGORITHMS) {
    const key = await unlessAborted(scan(route, ctx, algorithm), ctx.signal).catch((error: unknown) => {
      throw error instanceof Interruption ? unreachable(error, where) : error;
    });
    if (!key) continue;
    const found = fingerprintOf(key);
    fingerprints.add(found);
    if (wanted && wanted !== found) continue;
    refuseRevoked(route, knownKeys(route.hostKeys), key);
    forgetHostKeys(route.hostKeys);
    recordHostKey(route.hostKeys, key);
    ctx.logger.info(`Recorded the host key of ${machine.address}: ${found}`);
    return found;
  }
  throw new KubewrightError({
    code: "ssh-fingerprint-mismatch",
    ...where,
    message: `The machine does not have ${wanted || "a usable host key"}. It shows: ${[...fingerprints].join(", ") || "none"}.`,
    advice: "Compare with what its console prints for: ssh-keygen -lf /etc/ssh/ssh_host_ed25519_key.pub",
  });
}
