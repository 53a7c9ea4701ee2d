import type { Facts } from "./facts.js";
import { waivableChecks } from "../../settings/host.js";
import type { HostSpec } from "../system/spec.js";
import type { Context } from "../../context.js";
import { isKubewrightError, KubewrightError, messageOf } from "../../errors.js";

export interface Finding {
  check: (typeof waivableChecks)[number] | "ssh" | "ownership" | "bundle" | "credentials" | "kubelet" | "etcd";
  /** Absent when the fault is in the inputs. */
  machine?: string;
  /** The input that is at fault, where one is. */
  input?: string;
  message: string;
  advice: string;
}

export type MachineCheck = (facts: Facts, spec: HostSpec) => Finding[];

export function findingOf(check: Finding["check"], error: unknown, advice: string): Finding {
  if (!isKubewrightError(error)) return { check, message: messageOf(error), advice };
  const { problem } = error;
  return {
    check,
    input: problem.input,
    message: `${problem.message} (${problem.code})`,
    advice: problem.advice ?? advice,
  };
}

/** Warns of the findings that are waived, and throws one report of all the others. */
export function refuseUnlessWaived(ctx: Context, findings: Finding[], waivers: readonly string[]): void {
  const waived = ({ check }: Finding): boolean => waivers.includes(check);
  for (const { machine, check, message } of findings.filter(waived)) {
    ctx.logger.warn(`${machine ?? "inputs"}: ignoring the check ${check}: ${message}`);
  }
  const standing = findings.filter((finding) => !waived(finding));
  if (standing.length > 0) throw report(standing);
}

/** A fault that many machines share is told once. */
function report(findings: Finding[]): KubewrightError {
  const machinesByText = new Map<string, string[]>();
  for (const { check, machine, message, advice } of findings) {
    const text = `[${check}] ${message}\n    ${advice}`;
    machinesByText.set(text, [...(machinesByText.get(text) ?? []), machine ?? "inputs"]);
  }
  const entries = [...machinesByText].map(([text, machines]) => `  ${machines.join(", ")}: ${text}`);
  const waivable = findings.some(({ check }) => waivableChecks.some((name) => name === check));
  return new KubewrightError({
    code: "preflight-failed",
    step: "preflight",
    findings,
    faults: findings.map(({ input = "", machine, message, advice }) => ({
      input,
      message: `${input || !machine ? "" : `${machine}: `}${message} ${advice}`,
    })),
    message: [`${entries.length} ${entries.length === 1 ? "problem" : "problems"} found.`, ...entries].join("\n"),
    advice: `No machine was changed.${waivable ? " To waive a check, list its name in ignore_checks." : ""}`,
  });
}
