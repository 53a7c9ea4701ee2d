import type { Context } from "../context.js";
import { hostFor } from "../ssh/host.js";
import type { Machine } from "../settings/machine.js";
import { checkCapacity, checkPlatform, checkSoftware } from "./checks/platform.js";
import { checkCniConfig, checkNodeAddress, checkPorts, checkRanges, checkRoutes } from "./checks/network.js";
import { type Finding, findingOf, refuseUnlessWaived } from "./checks/finding.js";
import { checkForeignFiles, checkOwnership, printForeignFiles } from "./checks/ownership.js";
import { checkPackages } from "./checks/packages.js";
import { bundleMisfit } from "./packages/bundle.js";
import { checkClocks, checkDuplicates, checkNodeName } from "./checks/peers.js";
import { checkRuntime } from "./checks/runtime.js";
import { Precedents } from "./checks/precedents.js";
import { readFactsAnd, type Facts } from "./checks/facts.js";
import { identify, type Identity } from "./checks/identity.js";
import { proxyVariables } from "./system/proxy.js";
import { readRegistries } from "./runtime/registries.js";
import { type HostSpec, modulesOf } from "./system/spec.js";
import { openBundle } from "../bundle/read.js";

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

/** Up to this many machines, each reads the repository by itself, which is sooner than waiting for the first. */
const FEW_MACHINES = 8;

/** Checks all machines at once and changes none. Returns their identities in order, or throws every finding. */
export async function preflight(ctx: Context, candidates: Candidate[], existing: Identity[]): Promise<Identity[]> {
  const spec = candidates[0]?.spec;
  if (!spec) return [];
  const credentials = await checkCredentials(ctx, spec);
  const precedents = candidates.length > FEW_MACHINES ? new Precedents() : undefined;
  const examining = candidates.map((candidate) => examine(ctx, candidate));
  const packages = await Promise.all(
    examining.map(async (each) => {
      const result = await each;
      return "facts" in result && credentials.length === 0 ? checkRepositories(ctx, result, precedents) : [];
    }),
  );
  ctx.signal.throwIfAborted();
  const results = await Promise.all(examining);
  const examined = results.filter((result) => "facts" in result);
  const findings = [
    ...checkRanges(spec),
    ...credentials,
    ...packages.flat(),
    ...(await checkBundle(spec, examined)),
    ...results.filter((result) => "check" in result),
    ...judgeMachines(examined, existing),
  ];
  refuseUnlessWaived(ctx, findings, spec.settings.ignore_checks);
  return examined.map(({ machine, facts, spec }) => identify(machine, facts, spec));
}

function isRunning(facts: Facts, spec: HostSpec): boolean {
  return facts.joined || (facts.marked && facts.marker?.cluster === spec.clusterId);
}

export function judgeMachines(examined: Examined[], existing: Identity[]): Finding[] {
  const own = examined.flatMap(({ machine, facts, spec, rebuilt, foreignFiles = [] }) => {
    // A running node holds Kubernetes' ports and routes itself, and has used up some of its disk.
    const whenNew = [checkCapacity, checkSoftware, checkPorts, checkCniConfig, checkRoutes];
    const checks = isRunning(facts, spec) ? (rebuilt ? [checkSoftware] : []) : whenNew;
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
    const { spec, etcdData } = candidate;
    const files = printForeignFiles(spec, etcdData);
    const { facts, stdout } = await readFactsAnd(host, files, spec.needs.packages, modulesOf(spec));
    return { ...candidate, facts, foreignFiles: checkForeignFiles(stdout) };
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

/** Whether a machine that is to be prepared can get its packages. */
async function checkRepositories(ctx: Context, examined: Examined, precedents?: Precedents): Promise<Finding[]> {
  const { machine, facts, spec, rebuilt } = examined;
  if ((!rebuilt && isRunning(facts, spec)) || checkOwnership(facts, spec).length > 0) return [];
  const found = await checkPackages(ctx, hostFor(ctx, machine), facts, spec, { precedents });
  return found.map((finding) => ({ ...finding, machine: machine.address }));
}

async function checkBundle(spec: HostSpec, examined: Examined[]): Promise<Finding[]> {
  if (spec.settings.install_from !== "bundle") return [];
  try {
    const bundle = await openBundle(spec.settings.bundle_file);
    return examined.flatMap(({ machine, facts }) => {
      const misfit = bundleMisfit(bundle, facts, spec);
      return misfit ? [{ check: "bundle" as const, machine: machine.address, ...misfit }] : [];
    });
  } catch (error) {
    return [findingOf("bundle", error, "Make the archive again with `kubewright bundle`.")];
  }
}
