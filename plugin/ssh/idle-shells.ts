/** Root shells that wait for another script. A new one costs two more round trips, a login shell and sudo. */
import type { ClientChannel } from "ssh2";

/** After this, sudo is asked again whether the user may still be root. */
const LIFETIME_MS = 120_000;

export function discard(channel: ClientChannel): void {
  channel.resume();
  channel.close();
}

interface IdleShell {
  channel: ClientChannel;
  credential: string | undefined;
  stopWatching(): void;
}

export class IdleShells {
  readonly #idle = new Set<IdleShell>();
  readonly #expiries = new WeakMap<ClientChannel, number>();

  /** `credential` is the password that made it root, if it took one. */
  keep(channel: ClientChannel, credential: string | undefined): void {
    const expiry = this.#expiries.get(channel) ?? performance.now() + LIFETIME_MS;
    this.#expiries.set(channel, expiry);
    if (expiry <= performance.now() || !channel.writable) return discard(channel);
    // Output now comes from a process that a script has left behind, and would pass for the next script's.
    const drop = (): void => discard(this.#remove(shell));
    const timer = setTimeout(drop, expiry - performance.now()).unref();
    channel.on("data", drop).on("close", drop).stderr.on("data", drop);
    const stopWatching = (): void => {
      clearTimeout(timer);
      channel.off("data", drop).off("close", drop).stderr.off("data", drop);
    };
    const shell = { channel, credential, stopWatching };
    this.#idle.add(shell);
  }

  /** Only a caller that has the same password may use a shell. */
  take(credential: string | undefined): ClientChannel | undefined {
    const shell = [...this.#idle].find((each) => each.credential === credential);
    return shell && this.#remove(shell);
  }

  closeAll(): void {
    for (const shell of this.#idle) discard(this.#remove(shell));
  }

  #remove(shell: IdleShell): ClientChannel {
    this.#idle.delete(shell);
    shell.stopWatching();
    return shell.channel;
  }
}
