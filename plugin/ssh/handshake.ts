/** Checks a server's key and logs in. After a failure, the caller destroys the stream. */
import type { Duplex } from "node:stream";
import ssh2, { type AnyAuthMethod, type AuthenticationType, type Client, type ServerHostKeyAlgorithm } from "ssh2";
import { KubewrightError } from "../errors.js";
import { loginRefused, type Offer } from "./credentials.js";
import { Interruption } from "./interruption.js";
import { describeRoute, type Route } from "./route.js";
import { enableSigners } from "./signer.js";

export interface Handshake {
  route: Route;
  stream: Duplex;
  offers: Offer[];
  /** Added to the error if the login is refused, such as why a key could not be offered. */
  hints?: string[];
  algorithms: ServerHostKeyAlgorithm[];
  /** Throws to refuse the key. */
  checkKey(key: Buffer): void;
  /** How long the server may take to show its key. */
  timeoutMs: number;
}

/** The login has longer than the key exchange: PAM, reverse DNS or the touch of a hardware key take time. */
const LOGIN_TIMEOUT_MS = 45_000;

export function handshake(options: Handshake): Promise<Client> {
  const { route, stream } = options;
  const client = new ssh2.Client();
  const waiting = [...options.offers];
  const tried = new Set<string>();

  const nextOffer = (allowed: AuthenticationType[] | null): AnyAuthMethod | false => {
    if (allowed === null) return { type: "none", username: route.user };
    // A wrong password is sent once, not once for each method: failures count towards locking the account.
    const index = waiting.findIndex(
      ({ label, method }) => allowed.includes(method.type) && (method.type === "publickey" || !tried.has(label)),
    );
    if (index < 0) return false;
    const [offer] = waiting.splice(index, 1);
    tried.add(offer!.label);
    return offer!.method;
  };

  return new Promise((resolve, reject) => {
    let settled = false;
    const fail = (error: Error): void => {
      settled = true;
      clearTimeout(timer);
      reject(error);
    };
    const expire = (ms: number): NodeJS.Timeout =>
      setTimeout(() => fail(new Interruption(`${describeRoute(route)} did not answer in ${ms / 1000} s`, false)), ms);
    const hangUp = (why: string): void => fail(new Interruption(`${describeRoute(route)} hung up (${why})`));
    let timer = expire(options.timeoutMs);
    if (stream.destroyed) return hangUp("before the handshake");

    client.on("error", (error) => {
      if (error.level === "client-authentication" || /too many authentication/i.test(error.message)) {
        return fail(loginRefused(route, [...tried], options.hints));
      }
      if (!/no matching/i.test(error.message)) return hangUp(error.message);
      fail(
        new KubewrightError({
          code: "ssh-incompatible",
          message: `${describeRoute(route)} has no algorithm in common with us (${error.message}).`,
          advice: "Allow an Ed25519, ECDSA or RSA host key, and curve25519 or ECDH key exchange, in sshd_config.",
        }),
      );
    });
    client.on("close", () => hangUp("during the handshake"));
    client.on("change password", () => fail(loginRefused(route, ["the password, which has expired"])));
    client.on("ready", () => {
      settled = true;
      clearTimeout(timer);
      resolve(client);
    });
    client.connect({
      sock: stream,
      username: route.user,
      readyTimeout: 0,
      algorithms: { serverHostKey: options.algorithms },
      authHandler: (allowed, _partial, next) => next(nextOffer(allowed) as AnyAuthMethod),
      hostVerifier: (key: Buffer) => {
        try {
          options.checkKey(key);
        } catch (error) {
          fail(error as Error);
          return false;
        }
        clearTimeout(timer);
        if (!settled) timer = expire(LOGIN_TIMEOUT_MS);
        return true;
      },
    });
    enableSigners(client);
  });
}
