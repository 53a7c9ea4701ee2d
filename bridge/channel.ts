import { createInterface } from "node:readline";
import type { Duplex } from "node:stream";
import type { Answer, Call, FromNode, Outcome, Results, Start } from "./protocol.js";
import type { Context, Logger, Secrets } from "../plugin/context.js";

/** Node's end of the conversation with Python. */
export class Channel {
  readonly start: Promise<Start>;
  private readonly waiting = new Map<number, (answer: Answer) => void>();
  private lastId = 0;

  constructor(
    private readonly socket: Duplex,
    onClose: () => void,
  ) {
    const lines = createInterface({ input: socket });
    this.start = new Promise((resolve) => {
      lines.once("line", (first) => {
        lines.on("line", (line) => this.settle(JSON.parse(line) as Answer));
        resolve(JSON.parse(first) as Start);
      });
    });
    lines.on("error", () => socket.destroy());
    socket.on("error", () => socket.destroy());
    socket.once("close", () => {
      onClose();
      for (const id of this.waiting.keys()) this.settle({ id, error: "Cloudify has gone." });
    });
  }

  send(message: FromNode): void {
    if (this.socket.writable) this.socket.write(`${JSON.stringify(message)}\n`);
  }

  async call<C extends Call>(call: C): Promise<Results[C["method"]]> {
    if (!this.socket.writable) throw new Error("Cloudify has gone.");
    const id = ++this.lastId;
    const answer = await new Promise<Answer>((resolve) => {
      this.waiting.set(id, resolve);
      this.send({ type: "call", id, ...call });
    });
    if (answer.error !== undefined) throw new Error(answer.error);
    return answer.value as Results[C["method"]];
  }

  /** Resolves once the outcome has left this process, or cannot. */
  async finish(outcome: Outcome): Promise<void> {
    await new Promise((resolve) => this.socket.write(`${JSON.stringify(outcome)}\n`, resolve));
  }

  private settle(answer: Answer): void {
    this.waiting.get(answer.id)?.(answer);
    this.waiting.delete(answer.id);
  }
}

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
