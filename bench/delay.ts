/** Puts the lab's SSH servers far away, by a TCP relay for each. Unlike netem, it needs nothing of the kernel. */
import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";
import { addressOf, GATEWAY } from "../lab/system/layout.js";

/** Timers of one length fire in order, and so the bytes stay in order. */
function copyLate(from: Socket, to: Socket, delayMs: number): void {
  from.on("data", (chunk) => setTimeout(() => to.write(chunk), delayMs));
  from.on("close", () => setTimeout(() => to.end(), delayMs));
  from.on("error", () => undefined);
}

function relay(client: Socket, host: number, roundTripMs: number): void {
  client.on("error", () => undefined);
  // The client's connect has returned at once, so the round trip of TCP's handshake is spent here.
  setTimeout(() => {
    const server = connect({ host: addressOf(host), port: 22, noDelay: true });
    copyLate(client, server, roundTripMs / 2);
    // A real server learns of the connection half a round trip after the client, and greets it only then.
    server.on("error", () => undefined);
    setTimeout(() => copyLate(server, client, roundTripMs / 2), roundTripMs / 2);
  }, roundTripMs);
}

/** `use` gets each host's entry for an inputs file. The nodes still reach each other directly. */
export async function withDelay<T>(
  hosts: number[],
  roundTripMs: number,
  use: (entryOf: (host: number) => object) => Promise<T>,
): Promise<T> {
  const servers = hosts.map((host) =>
    createServer({ noDelay: true }, (client) => relay(client, host, roundTripMs)).listen(0, GATEWAY),
  );
  try {
    await Promise.all(servers.map((server) => once(server, "listening")));
    return await use((host) => {
      const { port } = servers[hosts.indexOf(host)]!.address() as AddressInfo;
      return { address: `${GATEWAY}:${port}`, node_address: addressOf(host) };
    });
  } finally {
    for (const server of servers) server.close();
  }
}
