import { KubewrightError } from "../../plugin/errors.js";
import { notOffered } from "./errors.js";

/** `cfy` labels even an empty body as JSON. */
export function parseJson(text: string): unknown {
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
