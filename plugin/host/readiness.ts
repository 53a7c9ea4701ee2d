/** Checks that machines which are ours already can run another version, as an upgrade or a restore needs. */
import type { Context } from "../context.js";
import type { Host } from "../ssh/host.js";
import { checkBundle, checkPackages } from "./checks/packages.js";
import { type Finding, findingOf, refuseUnlessWaived } from "./checks/finding.js";
import { checkContainerd, checkPlatform, checkSoftware } from "./checks/platform.js";
import { type Facts, readFacts } from "./checks/facts.js";
import type { HostSpec } from "./system/spec.js";
import { sh } from "../ssh/shell.js";
import { checkForeignFiles, printForeignConfigs } from "./checks/ownership.js";

export interface Target {
  host: Host;
  /** For the version that the machine is to run. */
  spec: HostSpec;
  /** Whether containerd is the operator's to upgrade, as on an adopted machine. */
  ownRuntime?: boolean;
  /** Further checks, of the caller's own. */
  check?: (facts: Facts) => Finding[];
}

/** Changes nothing. Throws one report with the faults of all the machines. */
export async function checkCanRun(ctx: Context, targets: Target[]): Promise<void> {
  const findings = await Promise.all(
    targets.map(async (target) => {
      const faults = await faultsOf(ctx, target).catch((error: unknown) => [
        findingOf("ssh", error, "Check that the machine is up and that ssh reaches it."),
      ]);
      return faults.map((finding) => ({ ...finding, machine: target.host.address }));
    }),
  );
  ctx.signal.throwIfAborted();
  refuseUnlessWaived(ctx, findings.flat(), targets[0]?.spec.settings.ignore_checks ?? []);
}

async function faultsOf(ctx: Context, { host, spec, ownRuntime, check }: Target): Promise<Finding[]> {
  const facts = await readFacts(host, spec.needs.packages);
  const source = spec.settings.install_from;
  return [
    ...checkPlatform(facts, spec),
    ...checkSoftware(facts, spec),
    ...(ownRuntime && source !== "preinstalled" ? checkContainerd(facts, spec) : []),
    ...(await checkBundle(facts, spec)),
    ...(await checkPackages(ctx, host, facts, spec, { ownRuntime })),
    ...(check?.(facts) ?? []),
  ];
}

/** Checks that running nodes can get what `spec.needs` asks for. Where `isOurs` succeeds, we wrote the configuration. */
export async function checkCanProvide(ctx: Context, targets: Target[], isOurs = sh`false`): Promise<void> {
  const findings = targets.map(async ({ host, spec }) => {
    if (spec.needs.packages.length === 0) return [];
    const facts = await readFacts(host, spec.needs.packages);
    const configs = await host.run("look for files in the way", sh`${isOurs} && exit 0; ${printForeignConfigs(spec)}`);
    const packages = await checkPackages(ctx, host, facts, spec, { ownRuntime: true });
    const faults = [...checkSoftware(facts, spec), ...packages, ...checkForeignFiles(configs)];
    return faults.map((finding) => ({ ...finding, machine: host.address }));
  });
  refuseUnlessWaived(ctx, (await Promise.all(findings)).flat(), targets[0]?.spec.settings.ignore_checks ?? []);
}
