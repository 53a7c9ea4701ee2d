import type { FastifyReply } from "fastify";
import { isUtf8 } from "node:buffer";
import * as z from "zod";
import { KubewrightError } from "../../plugin/errors.js";
import { rememberAsTyped } from "../../orchestrator/dsl/as-typed.js";
import { isMapping } from "../../orchestrator/dsl/values.js";
import { checkSize } from "../../orchestrator/dsl/yaml.js";
import { notOffered } from "./errors.js";

const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;

/** Inputs or parameters. The mapping is not copied, so that its numbers can still be had as they were typed. */
export const Values = z.custom<Record<string, unknown>>(isMapping, "must be a mapping");

/** `cfy` labels even an empty body as JSON. */
export function parseJson(body: string | Buffer): unknown {
  if (typeof body !== "string" && !isUtf8(body)) {
    const advice = "Send binary data in base64.";
    throw new KubewrightError({ code: "bad-request", message: "The request is not text in UTF-8.", advice });
  }
  const text = body.toString();
  const value = parse(text);
  checkSize(value, "The request", { advice: "Send less at a time." });
  const typed = text.replace(STRING_OR_NUMBER, (token) =>
    token.startsWith('"') || String(Number(token)) === token ? token : `"${token}"`,
  );
  if (typed !== text) rememberAsTyped(value, JSON.parse(typed));
  return value;
}

function parse(text: string): unknown {
  try {
    return text === "" ? undefined : JSON.parse(text);
  } catch {
    // The parser's own message quotes the text, which may be a secret.
    throw new KubewrightError({
      code: "bad-request",
      message: "The request is not JSON.",
      advice: "Check its quoting.",
    });
  }
}

/** Refuses options of Cloudify's that would otherwise be silently ignored. Clients send them unset all the time. */
export function refuseOptions(request: Record<string, unknown>, names: string[]): void {
  const isSet = (value: unknown) =>
    typeof value === "object" ? Object.keys(value ?? {}).length > 0 : Boolean(value) && value !== "false";
  const used = names.find((name) => isSet(request[name]));
  if (used) throw notOffered(`The option ${used}`);
}

/** Aborts when the client goes away. */
export function whileConnected(reply: FastifyReply): AbortSignal {
  const controller = new AbortController();
  reply.raw.once("close", () => controller.abort());
  return controller.signal;
}
