import { KubewrightError } from "../errors.js";
import type { NodeCheck, VerifyReport } from "../report.js";

const indented = (text: string): string => text.replace(/^/gm, "  ");

/** Nodes with the same cause share a line, so that a fault of 300 nodes is told once. */
function byCause(checks: NodeCheck[]): string[] {
  const causes = new Map<string, string[]>();
  for (const { address, detail } of checks) causes.set(detail, [...(causes.get(detail) ?? []), address]);
  return [...causes].map(([detail, addresses]) => `${addresses.join(", ")}: ${detail.replaceAll("\n", "\n  ")}`);
}

/** Nothing, if every node has passed. */
export function verifyError({ nodes, pods }: VerifyReport): KubewrightError | undefined {
  const unproved = nodes.filter(({ result }) => result !== "passed");
  if (unproved.length === 0) return undefined;
  const failures = unproved.filter(({ result }) => result === "failed").length;
  const share = (count: number): string => (nodes.length === 1 ? nodes[0]!.name : `${count} of ${nodes.length} nodes`);
  const causes = [...byCause(unproved), ...pods].map(indented).join("\n");
  if (failures > 0) {
    return new KubewrightError({
      code: "verify-failed",
      message: `Pods do not work on ${share(failures)}.\n${causes}`,
      advice: "Mend the cause, then run the command again.",
    });
  }
  return new KubewrightError({
    code: "verify-incomplete",
    message: `It is not known whether pods work on ${share(unproved.length)}.\n${causes}`,
    advice: "Mend what kept the check from running, then run the command again.",
  });
}
