/** Brings the lab as a whole up and down. */
import { dump } from "js-yaml";
import { mkdir } from "node:fs/promises";
import pLimit from "p-limit";
import { createSigningKey, stopSigningAgent } from "./content/apt.js";
import type { Components } from "./content/debian.js";
import { buildContent, type Content, publish } from "./content/publish.js";
import { replaceFile } from "./system/files.js";
import { addHost, listHosts, removeHost } from "./hosts/lifecycle.js";
import { labInputs, type Pools } from "./inputs.js";
import { CACHE, INPUTS_FILE, RUNTIME, SSH_KEY, STATE } from "./system/layout.js";
import { withLock } from "./system/lock.js";
import { createNetwork, removeNetwork } from "./system/network.js";
import { run } from "./system/programs.js";
import { type LabRecord, readRecord, writeRecord } from "./record.js";
import { hasProgram, requirePrograms } from "./system/requirements.js";
import { startServices, stopServices } from "./services.js";
import { allFinished } from "../plugin/async/wait.js";

/** Starts the network and the services, or adds versions to those that run. */
export async function labUp(versions: string[], say: (line: string) => void): Promise<void> {
  requirePrograms();
  await withLock("lab", async () => {
    const { components, shared, releases } = await buildContent(versions, say);
    try {
      const record = readRecord() ?? (await create(components, shared));
      for (const [version, content] of releases) {
        if (record.kubernetesVersions.includes(version)) continue;
        await publish(content);
        record.kubernetesVersions.push(version);
      }
      await writeRecord(record);
    } finally {
      await stopSigningAgent();
    }
    await startServices();
  });
}

/** Makes the hosts of a cluster, and writes its inputs file. */
export async function addPools(pools: Pools): Promise<void> {
  const { masters, workers = [], spareMasters = [], spareWorkers = [] } = pools;
  await eachHost([...masters, ...workers, ...spareMasters, ...spareWorkers], addHost);
  await replaceFile(INPUTS_FILE, dump(labInputs(pools)));
}

export async function labDown({ purge = false } = {}): Promise<void> {
  await withLock("lab", async () => {
    await clear();
    await run(["rm", "-rf", "--one-file-system", ...(purge ? [CACHE] : []), RUNTIME]);
  });
}

export async function eachHost(hosts: number[], work: (host: number) => Promise<void>): Promise<void> {
  const limit = pLimit(8);
  await allFinished([...new Set(hosts)].map((host) => limit(() => work(host))));
}

async function create(components: Components, shared: Content): Promise<LabRecord> {
  await clear();
  await mkdir(STATE, { recursive: true, mode: 0o700 });
  await run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "kubewright-lab", "-f", SSH_KEY]);
  const keyFingerprint = await createSigningKey();
  await publish(shared);
  await createNetwork();
  return { format: 1, keyFingerprint, kubernetesVersions: [], components };
}

/** Also removes what an interrupted command or a restart of the machine has left. */
async function clear(): Promise<void> {
  await eachHost(listHosts(), removeHost);
  if (hasProgram("runc")) await stopServices();
  await removeNetwork();
  await run(["rm", "-rf", "--one-file-system", STATE]);
}
