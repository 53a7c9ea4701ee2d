import { Duplex } from "node:stream";
import type { ClientChannel } from "ssh2";
import type { Connection } from "./connection.js";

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
