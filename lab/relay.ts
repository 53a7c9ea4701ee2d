/** Relays loopback ports into the lab. A socket keeps its namespace, so we accept outside and connect inside. */
import { spawn } from "node:child_process";
import { once } from "node:events";
import { connect, createServer, type Server, type Socket } from "node:net";
import { KubewrightError, messageOf } from "../plugin/errors.js";
import { cliCommand } from "./system/layout.js";
import { inLab, insideLab } from "./system/network.js";

export interface Publication {
  port: number;
  target: { host: string; port: number };
}

/** Reads `PORT`, for the same port on the lab's loopback, or `PORT:ADDRESS:PORT`. */
export function parsePublication(text: string): Publication {
  const [, outer, host = "127.0.0.1", inner = outer] = /^(\d+)(?::(\d+\.\d+\.\d+\.\d+):(\d+))?$/.exec(text) ?? [];
  if ([outer, inner].every((port) => Number(port) >= 1 && Number(port) <= 65535)) {
    return { port: Number(outer), target: { host, port: Number(inner) } };
  }
  throw new KubewrightError({
    code: "lab-bad-argument",
    message: `Cannot publish "${text}".`,
    advice: "Give a port, such as 8080, or a port and where it leads, such as 8080:10.77.0.12:80.",
  });
}

/** Returns the function that closes the ports. */
export async function publishPorts(wanted: Publication[]): Promise<() => void> {
  // A process inside the lab reaches the lab's loopback without a relay.
  const publications = wanted.filter(({ target }) => !(insideLab() && target.host === "127.0.0.1"));
  if (publications.length === 0) return () => undefined;

  const [program, ...words] = inLab(...cliCommand(), "lab", "relay");
  // It is detached so that Ctrl-C does not reach it. It ends when its IPC channel closes.
  const relay = spawn(program, words, { detached: true, stdio: ["ignore", "ignore", "inherit", "ipc"] });
  const servers: Server[] = [];
  const close = (): void => {
    for (const server of servers) server.close();
    relay.kill();
  };
  try {
    await new Promise((resolve, reject) => {
      relay.once("message", resolve).once("error", reject);
      relay.once("exit", () => reject(new Error("the relay ended")));
    });
    for (const { port, target } of publications) {
      const server = createServer({ pauseOnConnect: true }, (socket) => {
        relay.send(target, socket, (error) => error && socket.destroy());
      });
      servers.push(server);
      await once(server.listen(port, "127.0.0.1"), "listening");
    }
  } catch (error) {
    close();
    throw new KubewrightError({
      code: "lab-publish-failed",
      message: `Cannot publish a port: ${messageOf(error)}`,
      advice: "Choose a port that is free on this machine.",
    });
  }
  return close;
}

/** Runs inside the lab's network, and connects each socket that it is handed to its target. */
export async function serveRelay(): Promise<void> {
  process.on("message", (target, handle) => {
    const outer = handle as Socket | undefined;
    if (!outer) return;
    outer.allowHalfOpen = true;
    const inner = connect({ ...(target as Publication["target"]), allowHalfOpen: true });
    outer.on("error", () => inner.destroy()).pipe(inner);
    inner.on("error", () => outer.destroy()).pipe(outer);
  });
  process.send?.("ready");
  await once(process, "disconnect");
}
