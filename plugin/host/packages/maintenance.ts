/** Keeps the repositories that we added in order while nothing is installed from them. */
import type { Context } from "../../context.js";
import { isKubewrightError } from "../../errors.js";
import type { Host } from "../../ssh/host.js";
import { lines, type Script } from "../../ssh/shell.js";
import { downloadEnvironment } from "../system/proxy.js";
import type { Survey } from "./survey.js";
import { dayOf, readPublicKeys, trustRepository } from "./keys.js";
import { managerOf } from "./offers.js";
import { DOCKER_PACKAGE } from "../system/system.js";
import { dockerRepository, kubernetesRepository, type Repository } from "./repositories.js";
import type { HostSpec } from "../system/spec.js";

export interface Repair {
  change: string;
  script: Script;
}

/** A key is renewed this long before it expires, because an expired one fails every `apt-get update`. */
const RENEWAL_MS = 30 * 24 * 3600 * 1000;

async function renewal(ctx: Context, host: Host, spec: HostSpec, survey: Survey, of: Repository): Promise<Repair[]> {
  const stored = survey.signingKeys[of.name];
  if (!stored) return [];
  const keys = await readPublicKeys(Buffer.from(stored, "base64")).catch(() => []);
  const expires = keys.find(({ fingerprint }) => fingerprint === of.fingerprint)?.expires ?? 0;
  if (expires > Date.now() + RENEWAL_MS) return [];
  try {
    const repository = await trustRepository(host, of, await downloadEnvironment(ctx, spec));
    if (repository.keyExpires > expires) {
      return [{ change: `renew the signing key ${of.keyPath}`, script: managerOf(survey).trustKey(repository) }];
    }
    host.logger.warn(`The signing key of ${of.url} expires on ${dayOf(expires)}, and no later copy is published yet.`);
  } catch (error) {
    if (!isKubewrightError(error) || error.problem.input !== "package_repository") throw error;
    // The node runs without the key. Whatever has to install from the repository fails with this same error.
    host.logger.warn(`Cannot renew ${of.keyPath}. ${error.problem.message}`);
  }
  return [];
}

/** Changes nothing. It uses the network only for a key that has expired, or is about to. */
export async function repositoryRepairs(ctx: Context, host: Host, spec: HostSpec, survey: Survey): Promise<Repair[]> {
  if (spec.settings.install_from !== "packages") return [];
  const docker = dockerRepository(spec, survey);
  const renewals = await Promise.all(
    [kubernetesRepository(spec, survey), docker].map((repository) => renewal(ctx, host, spec, survey, repository)),
  );
  const ours = survey.signingKeys.docker && survey.packageVersions[DOCKER_PACKAGE];
  if (!ours || survey.heldPackages.includes(DOCKER_PACKAGE)) return renewals.flat();
  return [...renewals.flat(), { change: `hold ${DOCKER_PACKAGE}`, script: managerOf(survey).hold(docker) }];
}

export async function repairRepositories(ctx: Context, host: Host, spec: HostSpec, survey: Survey): Promise<void> {
  const repairs = await repositoryRepairs(ctx, host, spec, survey);
  if (repairs.length === 0) return;
  host.logger.info(`Package repositories: ${repairs.map(({ change }) => change).join(", ")}`);
  await host.run("repair the package repositories", lines(repairs.map(({ script }) => script)), {
    timeoutSeconds: 600,
  });
}
