/** An SSH server on loopback that runs commands in a real sh, as the current user, behind a stand-in for sudo. */
import { spawn } from "node:child_process";
import { generateKeyPairSync } from "node:crypto";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, writeFileSync } from "node:fs";
import { connect, createServer, type AddressInfo, type Socket } from "node:net";
import { join } from "node:path";
import ssh2, { type Connection, type ParsedKey } from "ssh2";

/** ECDSA, because ssh2 cannot read about one in 256 of the Ed25519 keys that it generates. */
export function newKey(): string {
  const { privateKey } = generateKeyPairSync("ec", { namedCurve: "prime256v1" });
  return privateKey.export({ type: "sec1", format: "pem" }).toString();
}

export function publicLine(privateKey: string): string {
  const key = ssh2.utils.parseKey(privateKey) as ParsedKey;
  return `${key.type} ${key.getPublicSSH().toString("base64")}`;
}

const SUDO = `#!/bin/sh
if [ "$1" = -n ]; then
  shift
  [ -z "$SUDO_WANTS" ] || { echo "sudo: a password is required" >&2; exit 1; }
else
  prompt=$3; shift 3
  until printf %s "$prompt" >&2; read -r typed || exit 1; [ "$typed" = "$SUDO_WANTS" ]; do
    echo "Sorry, try again." >&2
  done
fi
exec "$@"
`;

export interface Behaviour {
  authorized?: string;
  password?: string;
  sudoPassword?: string;
  hostKeys?: string[];
  /** Runs in the login shell before the command. */
  profile?: string;
  maxSessions?: number;
}

export class TestServer {
  port = 0;
  logins = 0;
  passwordsSeen: string[] = [];
  commands: string[] = [];
  private sockets = new Set<Socket>();
  private readonly hostKey = newKey();
  private readonly bin: string;
  private readonly listener = createServer({ noDelay: true }, (socket) => {
    this.sockets.add(socket.on("error", () => undefined));
    const hostKeys = this.behaviour.hostKeys ?? [this.hostKey];
    new ssh2.Server({ hostKeys, banner: "Authorised use only" }, (client) => this.serve(client)).injectSocket(socket);
  });

  constructor(
    folder: string,
    public behaviour: Behaviour,
  ) {
    this.bin = join(mkdtempSync(join(folder, "server-")), "bin");
    mkdirSync(this.bin);
    writeFileSync(join(this.bin, "sudo"), SUDO, { mode: 0o755 });
    writeFileSync(join(this.bin, "id"), "#!/bin/sh\necho 1000\n", { mode: 0o755 });
  }

  get address(): string {
    return `127.0.0.1:${this.port}`;
  }

  async start(): Promise<this> {
    await once(this.listener.listen(0, "127.0.0.1"), "listening");
    this.port = (this.listener.address() as AddressInfo).port;
    return this;
  }

  drop(): void {
    for (const socket of this.sockets) socket.destroy();
    this.sockets.clear();
  }

  stop(): void {
    this.listener.close();
    this.drop();
  }

  private serve(client: Connection): void {
    let sessions = 0;
    client.on("error", () => undefined);
    client.on("ready", () => this.logins++);
    client.on("authentication", (auth) => {
      const { authorized, password } = this.behaviour;
      if (auth.method === "password") this.passwordsSeen.push(auth.password);
      const accepted =
        auth.method === "publickey"
          ? authorized && publicLine(authorized).endsWith(` ${auth.key.data.toString("base64")}`)
          : auth.method === "password" && auth.password === password;
      if (accepted) auth.accept();
      else auth.reject(["publickey", "password", "keyboard-interactive"]);
    });
    client.on("tcpip", (accept, reject, { destPort }) => {
      const socket = connect({ port: destPort, host: "127.0.0.1", noDelay: true });
      this.sockets.add(socket);
      socket.once("error", reject).once("connect", () => {
        socket.off("error", reject).on("error", () => undefined);
        const channel = accept();
        socket.pipe(channel).pipe(socket);
      });
    });
    client.on("session", (accept, reject) => {
      if (sessions >= (this.behaviour.maxSessions ?? 10)) return reject();
      sessions++;
      accept().on("exec", (accept, _reject, { command }) => {
        this.commands.push(command);
        const channel = accept();
        const child = spawn("/bin/sh", ["-c", `${this.behaviour.profile ?? ""}\n${command}`], {
          env: { PATH: `${this.bin}:/usr/bin:/bin`, LC_ALL: "POSIX", SUDO_WANTS: this.behaviour.sudoPassword ?? "" },
        });
        channel.pipe(child.stdin).on("error", () => undefined);
        child.stdout.pipe(channel, { end: false });
        child.stderr.pipe(channel.stderr, { end: false });
        const hangUp = () => [child.stdin, child.stdout, child.stderr].forEach((pipe) => pipe.destroy());
        client.setMaxListeners(0).on("close", hangUp);
        channel.on("close", hangUp);
        child.on("close", (code) => {
          sessions--;
          channel.write("", () => {
            channel.exit(code ?? 255);
            channel.end();
          });
        });
      });
    });
  }
}
