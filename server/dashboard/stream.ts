import type { FastifyInstance } from "fastify";
import { PassThrough } from "node:stream";
import type { Events } from "../../orchestrator/manager/surface.js";
import type { Sessions } from "../auth/sessions.js";
import { sessionOf } from "../auth/sign-in.js";

/** A burst of events is one message. */
const GATHER_MS = 400;
/** Covers what leaves no event, such as a secret made by the CLI, and keeps proxies from closing the stream. */
const HEARTBEAT_MS = 5000;

/** Offers the stream that tells pages when to read again. Returns the way to announce a change that has no event. */
export function streamRoute(api: FastifyInstance, events: Events, sessions: Sessions): () => void {
  const listeners = new Set<() => void>();

  api.get("/stream", { exposeHeadRoute: false }, (request, reply) => {
    const stream = new PassThrough();
    const session = sessionOf(request, sessions);
    let gathering: NodeJS.Timeout | undefined;
    const send = () => {
      gathering = undefined;
      if (session !== undefined && !sessions.isOpen(session)) stream.end();
      else if (stream.writable && !stream.writableNeedDrain) stream.write("data: changed\n\n");
    };
    const changed = () => void (gathering ??= setTimeout(send, GATHER_MS));
    const heartbeat = setInterval(changed, HEARTBEAT_MS);
    const unsubscribe = events.subscribe({}, changed);
    listeners.add(changed);
    stream.once("close", () => {
      listeners.delete(changed);
      unsubscribe();
      clearInterval(heartbeat);
      clearTimeout(gathering);
    });
    send();
    return reply.type("text/event-stream").header("X-Accel-Buffering", "no").send(stream);
  });

  return () => listeners.forEach((changed) => changed());
}
