import * as z from "zod";
import type { Shape } from "../settings/define.js";
import { parseSettings } from "../settings/parse.js";

/** Validates the inputs that a kind defines itself, and fills in their defaults. Without settings it gives the defaults. */
export function readInputs<S extends Shape>(inputs: S, settings: object = {}): z.output<z.ZodObject<S>> {
  return parseSettings(z.object(inputs), settings);
}
