import type { Context, Logger, Secrets } from "../plugin/context.js";
import type { Channel } from "./channel.js";
import type { Start } from "./protocol.js";

interface Services {
  secrets: Secrets;
  signal: AbortSignal;
  /** Masks secrets, and puts advice in terms of `cfy`. */
  reword: (text: string) => string;
}

/** The Context of an operation that Cloudify runs. */
export function bridgedContext(facts: Start["context"], channel: Channel, services: Services): Context {
  const { secrets, signal, reword } = services;
  const log = (level: keyof Logger) => (message: string) =>
    channel.send({ type: "log", level, message: reword(message) });
  return {
    ...facts,
    secrets,
    signal,
    logger: { debug: log("debug"), info: log("info"), warn: log("warn"), error: log("error") },
    deployment: () => channel.call({ method: "deployment" }),
    readTarget: async (instanceId) => (await channel.call({ method: "read", instanceId })).properties,
    async updateTarget(instanceId, change) {
      // Every lost race is somebody else's progress, so this ends.
      for (;;) {
        const { version, properties } = await channel.call({ method: "read", instanceId });
        const before = JSON.stringify(properties);
        const result = change(properties);
        // The output of that name is advice too.
        if (Array.isArray(properties.next_steps)) properties.next_steps = properties.next_steps.map(String).map(reword);
        if (JSON.stringify(properties) === before) return result;
        if (await channel.call({ method: "swap", instanceId, version, properties })) return result;
      }
    },
  };
}
