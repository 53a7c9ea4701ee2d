/** The byte stream under an SSH connection: TCP, a ProxyCommand, or a channel through a bastion. */
import { spawn } from "node:child_process";
import { once } from "node:events";
import { connect, type Socket } from "node:net";
import { Duplex } from "node:stream";
import { isKubewrightError, messageOf } from "../errors.js";
import { userShell } from "./config.js";
import type { Connection } from "./connection.js";
import { Interruption } from "./interruption.js";
import { describeRoute, type Route } from "./route.js";

export interface Transport {
  stream: Duplex;
  /** Keeps the process alive, and the bastion's connection open, until the result is called. */
  hold(): () => void;
}

function holding(handles: { ref(): unknown; unref(): unknown }[]): Transport["hold"] {
  return () => {
    for (const handle of handles) handle.ref();
    return () => handles.forEach((handle) => handle.unref());
  };
}

function throughCommand(command: string): Transport {
  const child = spawn(userShell(), ["-c", `exec ${command}`], { stdio: ["pipe", "pipe", "ignore"] });
  const stream = Duplex.from({ readable: child.stdout, writable: child.stdin });
  child.on("error", (error) => stream.destroy(error));
  stream.on("close", () => child.kill());
  return { stream, hold: holding([child, child.stdin as Socket, child.stdout as Socket]) };
}

async function direct({ host, port, family, bindAddress }: Route, timeoutMs: number): Promise<Transport> {
  const socket = connect({ host, port, family, localAddress: bindAddress, noDelay: true });
  try {
    await once(socket, "connect", { signal: AbortSignal.timeout(timeoutMs) });
  } catch (error) {
    socket.destroy();
    const { name, code } = error as NodeJS.ErrnoException;
    throw new Error(name === "AbortError" ? `no answer in ${timeoutMs / 1000} s` : code, { cause: error });
  }
  return { stream: socket, hold: holding([socket]) };
}

export async function openTransport(route: Route, via: Connection | undefined, timeoutMs: number): Promise<Transport> {
  try {
    const transport = via
      ? { stream: await via.forward(route.host, route.port, timeoutMs), hold: () => via.hold() }
      : route.proxyCommand
        ? throughCommand(route.proxyCommand)
        : await direct(route, timeoutMs);
    // The stream may fail while it waits for its turn to shake hands, which then finds it destroyed.
    transport.stream.on("error", () => undefined);
    return transport;
  } catch (error) {
    if (isKubewrightError(error) || error instanceof Interruption) throw error;
    const through = route.via ? ` from ${describeRoute(route.via)}` : "";
    throw new Interruption(`${describeRoute(route)} cannot be reached${through} (${messageOf(error)})`, false);
  }
}
