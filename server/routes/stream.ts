import { PassThrough } from "node:stream";
import { VIEWER } from "../auth/roles.js";
import type { Routes } from "./route.js";

/** Events within this time are announced together. */
const GATHER_MS = 400;
/** Announces changes that leave no event, such as a secret made by the CLI. It also keeps proxies from closing the stream. */
const HEARTBEAT_MS = 5000;

/** Tells open pages when to read again. */
export const streamRoute: Routes = (api, { events }, { statuses, authentication }) => {
  api.get("/stream", { ...VIEWER, exposeHeadRoute: false }, (request, reply) => {
    const stream = new PassThrough();
    const isAdmitted = authentication.watch(request);
    let gathering: NodeJS.Timeout | undefined;
    const send = () => {
      gathering = undefined;
      try {
        if (!isAdmitted()) stream.end();
        else if (stream.writable && !stream.writableNeedDrain) stream.write("data: changed\n\n");
      } catch {
        // The state cannot be read. The client's next request reports that.
        stream.destroy();
      }
    };
    const changed = () => void (gathering ??= setTimeout(send, GATHER_MS));
    const heartbeat = setInterval(changed, HEARTBEAT_MS);
    const unsubscribe = events.subscribe({}, changed);
    statuses.listeners.add(changed);
    stream.once("close", () => {
      statuses.listeners.delete(changed);
      unsubscribe();
      clearInterval(heartbeat);
      clearTimeout(gathering);
    });
    send();
    return reply.type("text/event-stream").header("X-Accel-Buffering", "no").send(stream);
  });
};
