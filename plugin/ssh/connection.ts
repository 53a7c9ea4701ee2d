/** One logged-in SSH connection, shared by all that work on a machine. */
import { setMaxListeners } from "node:events";
import { Socket } from "node:net";
import pLimit from "p-limit";
import type { Client, ClientChannel } from "ssh2";
import { Duplex } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import { KubewrightError, messageOf } from "../errors.js";
import { discard, IdleShells } from "./idle-shells.js";
import { Interruption, unlessAborted } from "./interruption.js";
import { describeRoute, type Route } from "./route.js";
import type { Transport } from "./transport.js";

/** OpenSSH's MaxSessions is 10 by default. */
const MAX_SESSIONS = 8;
const MAX_REFUSALS = 8;
/** When no command has begun for this long, the ones that wait go to a further connection. */
const STALL_MS = 3_000;
const KEEPALIVE_MS = 5_000;
const MAX_SILENT_KEEPALIVES = 4;
const IDLE_MS = 60_000;
const ADMINISTRATIVELY_PROHIBITED = 1;

/** The connection's few sessions are all taken by long commands. This one has not begun, and can go to the next lane. */
export class Crowded extends Error {}

export interface SessionRequest {
  /** Starts a root shell. */
  command: string;
  pty: boolean;
  /** The password that it takes, if any. */
  credential: string | undefined;
}

export class Connection {
  /** What sudo has turned out to want here. */
  readonly sudo = { password: false, terminal: false };
  private readonly lifetime = new AbortController();
  /** Aborts with an Interruption. */
  readonly closed = this.lifetime.signal;
  private readonly sessions = pLimit(MAX_SESSIONS);
  private readonly idleShells = new IdleShells();
  private users = 0;
  private retired = false;
  private lastHeard = performance.now();
  private lastBegun = performance.now();
  private timer?: NodeJS.Timeout;
  private releaseTransport?: () => void;

  constructor(
    readonly route: Route,
    private readonly client: Client,
    private readonly transport: Transport,
    /** How many connections of the same route come before it. */
    private readonly lane = 0,
  ) {
    setMaxListeners(0, this.closed);
    transport.stream.on("data", () => (this.lastHeard = performance.now()));
    client.on("error", (error) => this.close(error.message));
    client.on("end", () => this.close("closed by the other end"));
    client.on("close", () => this.close("closed by the other end"));
    this.hold()();
  }

  get quietMs(): number {
    return performance.now() - this.lastHeard;
  }

  /** While held, the connection is watched and keeps the process alive. Otherwise it does neither, and soon closes. */
  hold(): () => void {
    if (this.closed.aborted) return () => undefined;
    if (this.users++ === 0) {
      clearTimeout(this.timer);
      this.releaseTransport = this.transport.hold();
      this.timer = this.watch();
    }
    return () => {
      if (--this.users > 0 || this.closed.aborted) return;
      this.stopWatching();
      this.timer = setTimeout(() => this.close("idle"), this.retired ? 0 : IDLE_MS).unref();
    };
  }

  /** Closes as soon as nobody uses it. */
  retire(): void {
    this.retired = true;
    if (this.users === 0) this.close("no answer");
  }

  close(why: string): void {
    if (this.closed.aborted) return;
    this.stopWatching();
    this.lifetime.abort(new Interruption(`the connection to ${describeRoute(this.route)} was lost (${why})`));
    this.transport.stream.destroy();
  }

  answers(timeoutMs: number): Promise<boolean> {
    const release = this.hold();
    const asked = performance.now();
    return new Promise<boolean>((resolve) => {
      const timer = setTimeout(() => resolve(this.lastHeard > asked && !this.closed.aborted), timeoutMs);
      this.ping(() => {
        clearTimeout(timer);
        resolve(!this.closed.aborted);
      });
    }).finally(release);
  }

  /**
   * Gives `use` a root shell, which counts as one of the open sessions until `use` ends. One that `use` leaves idle
   * serves a later call. It may throw Crowded instead.
   */
  async session<T>(
    { command, pty, credential }: SessionRequest,
    signal: AbortSignal,
    use: (channel: ClientChannel, isReused: boolean) => Promise<{ value: T; isIdle: boolean }>,
  ): Promise<T> {
    const release = this.hold();
    try {
      for (let refusals = 0; ; refusals++) {
        const outcome = await this.inSlot(signal, async () => {
          const idle = pty || this.closed.aborted ? undefined : this.idleShells.take(credential);
          // The server counts idle shells among its sessions.
          if (!idle) this.idleShells.closeAll();
          const channel = idle ?? (await this.openSession(command, pty, signal));
          if (channel instanceof Interruption) return channel;
          const used = await unlessAborted(use(channel, channel === idle), this.closed).catch((error: unknown) => {
            discard(channel);
            throw error;
          });
          if (used.isIdle) this.idleShells.keep(channel, credential);
          else discard(channel);
          return used;
        });
        if (!(outcome instanceof Interruption)) return outcome.value;
        if (refusals === MAX_REFUSALS) {
          // The server may still count the session of a command that was given up.
          this.retire();
          throw outcome;
        }
        // The server also refuses while it clears away the session that has just ended.
        await unlessAborted(sleep(5 * 2 ** refusals), signal);
      }
    } finally {
      release();
    }
  }

  /** Returns the refusal, if the server has no session to give. A lower MaxSessions shows in no other way. */
  private openSession(command: string, pty: boolean, signal: AbortSignal): Promise<ClientChannel | Interruption> {
    return this.open((done) => this.client.exec(command, { pty }, done), signal).catch((error: unknown) => {
      if (signal.aborted || error instanceof Interruption) throw error;
      if (/pseudo-terminal/.test(messageOf(error))) throw terminalRefused();
      this.sessions.concurrency = Math.max(1, Math.min(this.sessions.concurrency, this.sessions.activeCount - 1));
      return new Interruption(`${describeRoute(this.route)} refused a session (${messageOf(error)})`);
    });
  }

  /** Waits for one of the server's sessions. Where it gives few, a long command must not hold up all others. */
  private inSlot<T>(signal: AbortSignal, work: () => Promise<T>): Promise<T> {
    const crowded = new AbortController();
    const watch = setInterval(() => {
      const hasRoom = (this.lane + 2) * this.sessions.concurrency <= MAX_SESSIONS;
      if (hasRoom && performance.now() - this.lastBegun > STALL_MS) crowded.abort(new Crowded());
    }, STALL_MS / 20);
    const done = this.sessions(() => {
      clearInterval(watch);
      signal.throwIfAborted();
      crowded.signal.throwIfAborted();
      this.lastBegun = performance.now();
      return work();
    });
    return unlessAborted(unlessAborted(done, crowded.signal), signal).finally(() => clearInterval(watch));
  }

  /** A TCP connection from the server. The caller holds this connection for as long as it needs the stream. */
  async forward(host: string, port: number, timeoutMs: number): Promise<ClientChannel> {
    const release = this.hold();
    const deadline = AbortSignal.timeout(timeoutMs);
    try {
      const channel = await this.open((done) => this.client.forwardOut("127.0.0.1", 0, host, port, done), deadline);
      // ssh2's channels wait for the server before they close, which a dead server never allows.
      const abandon = (): void => void channel.emit("close");
      this.closed.addEventListener("abort", abandon);
      channel.once("close", () => this.closed.removeEventListener("abort", abandon));
      return channel;
    } catch (error) {
      if (deadline.aborted) throw new Error(`no answer in ${timeoutMs / 1000} s`, { cause: error });
      if ((error as { reason?: number }).reason !== ADMINISTRATIVELY_PROHIBITED) throw error;
      throw new KubewrightError({
        code: "ssh-forward-refused",
        message: `${describeRoute(this.route)} does not allow forwarding to ${host} port ${port}.`,
        advice: "Check AllowTcpForwarding and PermitOpen in its sshd_config, and the key's options in authorized_keys.",
      });
    } finally {
      release();
    }
  }

  private open(
    request: (done: (error: Error | undefined, channel: ClientChannel) => void) => void,
    signal: AbortSignal,
  ): Promise<ClientChannel> {
    const opening = new Promise<ClientChannel>((resolve, reject) => {
      request((error, channel) => {
        if (error) return reject(error);
        channel.on("error", () => discard(channel));
        if (signal.aborted) discard(channel);
        resolve(channel);
      });
    });
    return unlessAborted(unlessAborted(opening, this.closed), signal);
  }

  private stopWatching(): void {
    clearTimeout(this.timer);
    this.releaseTransport?.();
    this.releaseTransport = undefined;
  }

  /** ssh2's own keepalive would keep an idle process alive, and takes a slow upload for a dead server. */
  private watch(): NodeJS.Timeout {
    let heard = this.lastHeard;
    let silent = 0;
    return setInterval(() => {
      silent = heard === this.lastHeard ? silent + 1 : 0;
      heard = this.lastHeard;
      if (silent < MAX_SILENT_KEEPALIVES) return this.ping(() => undefined);
      // After an orderly close the kernel would still deliver a queued command, whenever the network returns.
      if (this.transport.stream instanceof Socket) this.transport.stream.resetAndDestroy();
      this.close("no answer to keepalives");
    }, KEEPALIVE_MS);
  }

  /** Cancelling a forwarding that does not exist changes nothing, and any server replies to it. */
  private ping(replied: () => void): void {
    try {
      this.client.unforwardIn("127.0.0.1", 0, replied);
    } catch (error) {
      this.close(messageOf(error));
      replied();
    }
  }
}

function terminalRefused(): KubewrightError {
  return new KubewrightError({
    code: "sudo-refused",
    message: "sudo requires a terminal, and the SSH server gives none.",
    advice: "Turn off requiretty for this user in sudoers, or allow PermitTTY in sshd_config.",
  });
}

/** Wraps a forwarded channel in a stream that holds its connection until it is destroyed. ssh2 never destroys one. */
export function asSocket(channel: ClientChannel, connection: Connection): Duplex {
  const release = connection.hold();
  const socket: Duplex = new Duplex({
    allowHalfOpen: false,
    read: () => void channel.resume(),
    write: (chunk: Buffer, _encoding, done) => void (channel.write(chunk) ? done() : channel.once("drain", done)),
    final(done) {
      channel.end();
      done();
    },
    destroy(error, done) {
      channel.removeAllListeners("data").resume();
      channel.close();
      release();
      done(error);
    },
  });
  channel.on("data", (chunk: Buffer) => socket.push(chunk) || channel.pause());
  channel.on("end", () => socket.push(null));
  channel.on("close", () => {
    // Data that has arrived is still delivered, unless the connection broke.
    if (connection.closed.aborted || socket.readableEnded) socket.destroy();
    else socket.once("end", () => socket.destroy()).push(null);
  });
  return socket;
}
