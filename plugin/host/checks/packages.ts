/** Checks that the machine can get every package that it lacks, from repositories or a bundle. It changes nothing. */
import type { Context } from "../../context.js";
import type { Host } from "../../ssh/host.js";
import type { Script } from "../../ssh/shell.js";
import { describeNewest, findContainerdRelease, upstreamVersion } from "../packages/containerd-release.js";
import { trustRepository } from "../packages/keys.js";
import { type Needs, needsOf, releaseFits, sharedRelease } from "../packages/needs.js";
import type { Precedents, Verdict } from "./precedents.js";
import { type Offers, readOffers } from "../packages/offers.js";
import { dockerRepository, kubernetesRepository, type Repository } from "../packages/repositories.js";
import { downloadEnvironment } from "../system/proxy.js";
import type { System } from "../system/system.js";
import { type Finding, findingOf } from "./finding.js";
import { type HostSpec, programs } from "../system/spec.js";
import { containerdIsUsable, leastContainerd } from "../../settings/host.js";
import { bundleMisfit } from "../packages/bundle.js";
import { openBundle } from "../../bundle/read.js";

interface PackageCheck {
  host: Host;
  system: System;
  spec: HostSpec;
  needs: Needs;
  environment: Script;
  precedents?: Precedents;
}

/** With `ownRuntime`, containerd is the operator's to install. */
export async function checkPackages(
  ctx: Context,
  host: Host,
  system: System,
  spec: HostSpec,
  { ownRuntime = false, precedents }: { ownRuntime?: boolean; precedents?: Precedents } = {},
): Promise<Finding[]> {
  if (spec.settings.install_from !== "packages" || !system.packageManager) return [];
  const wanted = { programs: [...programs], containerd: !ownRuntime, packages: spec.needs.packages };
  const needs = needsOf(spec, system, wanted);
  const findings = [checkKubernetes, checkDockerContainerd, checkDistribution].map(async (check) => {
    try {
      return await check({ host, system, spec, needs, precedents, environment: await downloadEnvironment(ctx, spec) });
    } catch (error) {
      return [findingOf("packages", error, "Check package_repository and proxy.")];
    }
  });
  return (await Promise.all(findings)).flat();
}

async function checkKubernetes(check: PackageCheck): Promise<Finding[]> {
  const { host, system, spec, needs, environment, precedents } = check;
  if (needs.programs.length === 0) return [];
  if (!precedents || system.packageManager !== "apt") return (await readKubernetes(check)).findings;
  const kind = [system.os, system.arch, needs.programs, spec.version, spec.packageVersion];
  const { url } = kubernetesRepository(spec, system);
  return precedents.judge(kind, { host, environment, url }, () => readKubernetes(check));
}

async function readKubernetes(check: PackageCheck): Promise<Verdict> {
  const { host, system, spec, needs, environment } = check;
  const repository = await trustRepository(host, kubernetesRepository(spec, system), environment);
  const offers = await readOffers(host, system, environment, { repository, names: needs.programs });
  const findings = judgeKubernetes(check, repository, offers);
  const { keyDownload, url } = repository;
  const { signedIndex, ownLists } = offers;
  if (findings.length + ownLists.length > 0 || !keyDownload || !signedIndex) return { findings };
  return { findings, evidence: [keyDownload, { url: `${url}InRelease`, sha256: signedIndex }] };
}

function judgeKubernetes({ system, spec, needs }: PackageCheck, repository: Repository, offers: Offers): Finding[] {
  const lacking = needs.programs.find((name) => !offers.releasesOf(name).some((r) => releaseFits(r, spec, system)));
  if (!lacking) return [];
  const releases = offers.releasesOf(lacking).sort((a, b) => b.localeCompare(a, "en", { numeric: true }));
  if (releases.length === 0 && offers.complaints.length > 0) {
    const advice =
      offers.ownLists.length > 0
        ? `The machine lists it in ${offers.ownLists.join(", ")}, with a key that is not ours to renew. Mend or remove that entry.`
        : "Check kubernetes_version, package_repository and proxy.";
    return [{ check: "packages", message: `${repository.url} cannot be read. ${offers.complaints.join(" ")}`, advice }];
  }
  const has = releases.length > 0 ? ` It has ${releases.join(", ")}.` : "";
  const message = `${repository.url} has no ${lacking} ${sharedRelease(spec, system) ?? spec.version}.${has}`;
  return [{ check: "packages", message, advice: "Choose a kubernetes_version that it has." }];
}

async function checkDockerContainerd({ host, system, spec, needs, environment }: PackageCheck): Promise<Finding[]> {
  if (needs.containerd !== "docker") return [];
  const repository = await trustRepository(host, dockerRepository(spec, system), environment);
  await findContainerdRelease(host, spec, system, environment, repository);
  return [];
}

/** A distribution's indexes are large, so new ones are fetched only if those that the machine has will not do. */
async function checkDistribution(check: PackageCheck): Promise<Finding[]> {
  const { host, system, needs, environment } = check;
  const runtime = needs.containerd === "distribution" ? ["containerd"] : [];
  const names = [...needs.tools, ...runtime, ...(needs.modules ? [needs.modules] : [])];
  if (names.length === 0) return [];
  const judge = async (refresh: boolean): Promise<Finding[]> =>
    judgeDistribution(check, await readOffers(host, system, environment, { names, refresh }));
  return (await judge(false)).length === 0 ? [] : judge(true);
}

function judgeDistribution({ system, spec, needs }: PackageCheck, offers: Offers): Finding[] {
  const findings: Finding[] = [];
  const find = (check: Finding["check"], fault: string, advice: string): void => {
    findings.push({ check, message: [fault, ...offers.complaints].join(" "), advice });
  };
  const absent = needs.tools.filter((name) => offers.releasesOf(name).length === 0);
  if (absent.length > 0) {
    const advice = "Mend the machine's package sources, or install what is missing yourself.";
    find("packages", `The machine's repositories have no ${absent.join(", ")}.`, advice);
  }
  const releases = offers.releasesOf("containerd");
  const usable = releases.some((release) => containerdIsUsable(upstreamVersion(release), spec.version));
  if (needs.containerd === "distribution" && !usable) {
    find(
      "containerd",
      `${system.os.name} ${describeNewest(releases)}, and Kubernetes ${spec.version} needs ${leastContainerd(spec.version)} or later.`,
      "Set package_repository.containerd to docker, or install_from to bundle.",
    );
  }
  if (needs.modules && offers.releasesOf(needs.modules).length === 0) {
    find(
      "kernel",
      `The running kernel lacks ${system.missingModules.join(" and ")}, and no repository has kernel-modules-extra for ${system.kernel}.`,
      "Run `dnf install kernel kernel-modules-extra`, and reboot the machine.",
    );
  }
  return findings;
}

export async function checkBundle(system: System, spec: HostSpec): Promise<Finding[]> {
  if (spec.settings.install_from !== "bundle") return [];
  try {
    const misfit = bundleMisfit(await openBundle(spec.settings.bundle_file), system, spec);
    return misfit ? [{ check: "bundle", ...misfit }] : [];
  } catch (error) {
    return [findingOf("bundle", error, "Make the archive again with `kubewright bundle`.")];
  }
}
