/** SSH agents for tests: OpenSSH's own, and one that does in software what a FIDO token does. */
import { execFileSync, spawn } from "node:child_process";
import { createHash, generateKeyPairSync, sign } from "node:crypto";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { strings, uint32, WireReader } from "../../plugin/ssh/wire.js";
import { until, type User } from "./fixture.js";

export function keygen(...words: string[]): void {
  execFileSync("ssh-keygen", ["-q", ...words], { stdio: "pipe" });
}

/** Makes a key pair in the user's home, and returns the path of the private key. */
export function keyFile(user: User, name: string, type = "ed25519", ...options: string[]): string {
  const file = join(user.home, name);
  keygen("-t", type, "-N", "", "-f", file, ...options);
  return file;
}

/** It serves until the test ends. A key brings the certificate that is beside it. */
export async function startAgent(user: User, ...keys: string[]): Promise<void> {
  const socket = join(user.home, "agent");
  spawn("ssh-agent", ["-D", "-a", socket], { stdio: "ignore", signal: user.cancel.signal }).on(
    "error",
    () => undefined,
  );
  await until(() => existsSync(socket));
  process.env.SSH_AUTH_SOCK = socket;
  if (keys.length > 0) execFileSync("ssh-add", ["-q", ...keys]);
}

const FIDO = "sk-ssh-ed25519@openssh.com";
const sha256 = (data: Buffer | string): Buffer => createHash("sha256").update(data).digest();

/** Follows OpenSSH's PROTOCOL.u2f. */
export class FidoToken {
  touched = true;
  private readonly pair = generateKeyPairSync("ed25519");
  private readonly blob = strings(
    FIDO,
    Buffer.from(this.pair.publicKey.export({ format: "jwk" }).x!, "base64url"),
    "ssh:",
  );
  readonly publicLine = `${FIDO} ${this.blob.toString("base64")}\n`;

  /** The file holds only a handle to the key in the token. */
  get privateFile(): string {
    const handle = Buffer.concat([uint32(0), uint32(0), this.blob, Buffer.of(1), strings("handle-01", "", "")]);
    const body = [Buffer.from("openssh-key-v1\0"), strings("none", "none", ""), uint32(1), strings(this.blob, handle)];
    return `-----BEGIN OPENSSH PRIVATE KEY-----\n${Buffer.concat(body).toString("base64")}\n-----END OPENSSH PRIVATE KEY-----\n`;
  }

  async startAgent(user: User): Promise<void> {
    const server = createServer((socket) =>
      socket.on("data", (request) => socket.write(strings(this.answer(request)))),
    );
    process.env.SSH_AUTH_SOCK = join(user.home, "fido-agent");
    await once(server.listen({ path: process.env.SSH_AUTH_SOCK, signal: user.cancel.signal }), "listening");
  }

  private answer(request: Buffer): Buffer {
    const reader = new WireReader(request.subarray(4));
    if (reader.bytes(1)[0] === 11) return Buffer.concat([Buffer.of(12), uint32(1), strings(this.blob, "token")]);
    if (!this.touched) return Buffer.of(5);
    const [, data] = [reader.string(), reader.string()];
    const presenceAndCounter = Buffer.concat([Buffer.of(1), uint32(7)]);
    const signed = sign(null, Buffer.concat([sha256("ssh:"), presenceAndCounter, sha256(data)]), this.pair.privateKey);
    return Buffer.concat([Buffer.of(14), strings(Buffer.concat([strings(FIDO, signed), presenceAndCounter]))]);
  }
}
