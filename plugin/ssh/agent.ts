/** A client of the SSH agent that takes keys of every type, certificates and FIDO keys included. */
import { connect } from "node:net";
import type { Signer } from "./signer.js";
import { strings, typeOf, uint32, WireReader } from "./wire.js";

const [REQUEST_IDENTITIES, SIGN_REQUEST] = [11, 13];
const RSA_SHA2_256 = 2;
/** An agent may wait for its user to unlock it, or to touch a key. */
const TIMEOUT_MS = 45_000;

/** In the agent's protocol, a successful answer has the message number of its request plus one. */
async function ask(path: string, request: number, ...body: Buffer[]): Promise<WireReader> {
  const socket = connect({ path, signal: AbortSignal.timeout(TIMEOUT_MS) });
  socket.write(strings(Buffer.concat([Buffer.of(request), ...body])));
  let received = Buffer.alloc(0);
  for await (const chunk of socket as AsyncIterable<Buffer>) {
    received = Buffer.concat([received, chunk]);
    if (received.length >= 4 && received.length >= 4 + received.readUInt32BE()) break;
  }
  const answer = new WireReader(new WireReader(received).string());
  if (answer.bytes(1)[0] !== request + 1) throw new Error("it refused");
  return answer;
}

export async function agentKeys(path: string): Promise<Signer[]> {
  const answer = await ask(path, REQUEST_IDENTITIES);
  const keys: Signer[] = [];
  for (let count = answer.uint32(); count > 0; count--) {
    const [blob] = [answer.string(), answer.string()];
    const flags = uint32(typeOf(blob).startsWith("ssh-rsa") ? RSA_SHA2_256 : 0);
    keys.push({ blob, sign: async (data) => (await ask(path, SIGN_REQUEST, strings(blob, data), flags)).string() });
  }
  return keys;
}
