/** A preview of changes, as `plan` and `apply` print it. */
import type { Preview } from "../orchestrator/store/resources.js";
import { colors, printable } from "./text.js";

export const EXIT_CHANGES = 2;

const bullets = (lines: Iterable<string>): string[] => [...lines].map((line) => `  - ${printable(line)}`);

export function describeChanges({ changes }: Preview): string[] {
  const byMachine = new Map<string, string[]>();
  for (const { machine, node_id, changes: lines } of changes) {
    byMachine.set(machine ?? node_id, [...(byMachine.get(machine ?? node_id) ?? []), ...lines]);
  }
  return [...byMachine].flatMap(([machine, lines]) => [colors.bold(printable(machine)), ...bullets(new Set(lines))]);
}

export function describeLosses({ losses }: Preview): string[] {
  return losses.length > 0 ? [colors.red("Lost for good, once you confirm it"), ...bullets(losses)] : [];
}
