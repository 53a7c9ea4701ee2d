import { blueprintFor } from "../../plugin/blueprint/for-inputs.js";
import { SHIPPED } from "../../plugin/blueprint/layout.js";
import type { Properties } from "../../plugin/context.js";

/** Gives the embedded engine a shipped blueprint with the pools, add-ons and counts of a deployment's inputs. */
export default function render(fileName: string, inputs: Properties): string | undefined {
  return Object.hasOwn(SHIPPED, fileName) ? blueprintFor(inputs, fileName) : undefined;
}
