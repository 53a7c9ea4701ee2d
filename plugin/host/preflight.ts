import type { Context } from "../context.js";
import { isKubewrightError, KubewrightError, messageOf } from "../errors.js";
import { hostFor } from "../ssh/host.js";
import type { Machine } from "../ssh/machine.js";
import { bundleFor, bundleMisfit } from "./bundle.js";
import { checkCapacity } from "./checks/capacity.js";
import { waivableChecks, type Finding } from "./checks/finding.js";
import { checkForeignFiles, printForeignFiles } from "./checks/foreign-files.js";
import { checkNodeAddress, checkPorts, checkRanges, checkRoutes } from "./checks/network.js";
import { checkOwnership } from "./checks/ownership.js";
import { checkClocks, checkDuplicates, checkNodeName } from "./checks/peers.js";
import { checkPlatform, checkSoftware } from "./checks/platform.js";
import { checkRuntime } from "./checks/runtime.js";
import { readFacts, type Facts } from "./facts.js";
import { identify, type Identity } from "./identity.js";
import { proxyVariables } from "./proxy.js";
import { readRegistries } from "./registries.js";
import type { HostSpec } from "./settings.js";

export { identify, type Identity };

export interface Candidate {
  machine: Machine;
  spec: HostSpec;
  /** It will be prepared anew, even if it runs as a node now. */
  rebuilt?: boolean;
  /** The folder that its etcd member would use, if it is to have one. */
  etcdData?: string;
}

export interface Examined extends Candidate {
  facts: Facts;
  /** Its files that are in the way, should it be a new machine. */
  foreignFiles?: Finding[];
}

/** Checks all machines at once and changes none. Returns their identities in order, or throws every finding. */
export async function preflight(ctx: Context, candidates: Candidate[], existing: Identity[]): Promise<Identity[]> {
  const spec = candidates[0]?.spec;
  if (!spec) return [];
  const results = await Promise.all(candidates.map((candidate) => examine(ctx, candidate)));
  ctx.signal.throwIfAborted();
  const examined = results.filter((result) => "facts" in result);
  const findings = [
    ...checkRanges(spec),
    ...(await checkCredentials(ctx, spec)),
    ...(await checkBundle(spec, examined)),
    ...results.filter((result) => "check" in result),
    ...judgeMachines(examined, existing),
  ];
  const waived = (finding: Finding): boolean => spec.settings.ignore_checks.some((name) => name === finding.check);
  for (const { machine, check, message } of findings.filter(waived)) {
    ctx.logger.warn(`${machine ?? "inputs"}: ignoring the check ${check}: ${message}`);
  }
  const standing = findings.filter((finding) => !waived(finding));
  if (standing.length > 0) throw report(standing);
  return examined.map(({ machine, facts, spec }) => identify(machine, facts, spec));
}

export function judgeMachines(examined: Examined[], existing: Identity[]): Finding[] {
  const own = examined.flatMap(({ machine, facts, spec, rebuilt, foreignFiles = [] }) => {
    // A running node holds Kubernetes' ports and routes itself, and has used up some of its disk.
    const running = facts.joined || (facts.marked && facts.marker?.cluster === spec.clusterId);
    const checks = running ? (rebuilt ? [checkSoftware] : []) : [checkCapacity, checkSoftware, checkPorts, checkRoutes];
    return [
      ...checkOwnership(facts, spec),
      ...(facts.marked || facts.joined ? [] : foreignFiles),
      ...[checkPlatform, checkRuntime, ...checks].flatMap((check) => check(facts, spec)),
      ...checkNodeAddress(machine, facts, spec),
      ...checkNodeName(identify(machine, facts, spec)),
    ].map((finding) => ({ ...finding, machine: machine.address }));
  });
  const identities = examined.map(({ machine, facts, spec }) => identify(machine, facts, spec));
  const clocks = examined.map(({ machine, facts }) => ({ machine: machine.address, offset: facts.clockOffsetSeconds }));
  return [...own, ...checkDuplicates(identities, existing), ...checkClocks(clocks, existing.length > 0)];
}

async function examine(ctx: Context, candidate: Candidate): Promise<Examined | Finding> {
  try {
    const host = hostFor(ctx, candidate.machine);
    const [facts, files] = await Promise.all([
      readFacts(host),
      host.run("look for files in the way", printForeignFiles(candidate.spec, candidate.etcdData)),
    ]);
    return { ...candidate, facts, foreignFiles: checkForeignFiles(files) };
  } catch (error) {
    const advice = "Check that the machine is up and that ssh reaches it.";
    return { ...findingOf("ssh", error, advice), machine: candidate.machine.address };
  }
}

async function checkCredentials(ctx: Context, spec: HostSpec): Promise<Finding[]> {
  const results = await Promise.allSettled([readRegistries(ctx, spec), proxyVariables(ctx, spec)]);
  return results.flatMap((result) =>
    result.status === "rejected" ? [findingOf("credentials", result.reason, "Check registries and proxy.")] : [],
  );
}

async function checkBundle(spec: HostSpec, examined: Examined[]): Promise<Finding[]> {
  if (spec.settings.install_from !== "bundle") return [];
  try {
    const bundle = await bundleFor(spec);
    return examined.flatMap(({ machine, facts }) => {
      const misfit = bundleMisfit(bundle, facts, spec);
      return misfit ? [{ check: "bundle" as const, machine: machine.address, ...misfit }] : [];
    });
  } catch (error) {
    return [findingOf("bundle", error, "Make the archive again with `kubewright bundle`.")];
  }
}

function findingOf(check: Finding["check"], error: unknown, advice: string): Finding {
  if (!isKubewrightError(error)) return { check, message: messageOf(error), advice };
  return { check, message: `${error.problem.message} (${error.problem.code})`, advice: error.problem.advice ?? advice };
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
    message: [`${entries.length} ${entries.length === 1 ? "problem" : "problems"} found.`, ...entries].join("\n"),
    advice: `No machine was changed.${waivable ? " To waive a check, list its name in ignore_checks." : ""}`,
  });
}
