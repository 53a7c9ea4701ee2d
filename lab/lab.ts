/** Brings the lab as a whole up and down. */
import { mkdir } from "node:fs/promises";
import pLimit from "p-limit";
import { createSigningKey, stopSigningAgent } from "./content/apt.js";
import type { Components } from "./content/debian.js";
import { buildContent, type Content, publish } from "./content/publish.js";
import { removeTree, withLock } from "./system/files.js";
import { listHosts, removeHost } from "./hosts/lifecycle.js";
import { CACHE, RUNTIME, SSH_KEY, STATE } from "./system/layout.js";
import { createNetwork, removeNetwork } from "./system/network.js";
import { hasProgram, requirePrograms, run } from "./system/programs.js";
import { type LabRecord, readRecord, writeRecord } from "./record.js";
import { startServices, stopServices } from "./services.js";
import { allFinished } from "../plugin/async/wait.js";

/** Starts the network and the services, or adds versions to those that run. */
export async function labUp(versions: string[]): Promise<void> {
  requirePrograms();
  await withLock("lab", async () => {
    const { components, shared, releases } = await buildContent(versions);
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

export async function labDown({ purge = false } = {}): Promise<void> {
  await withLock("lab", async () => {
    await clear();
    if (purge) await removeTree(CACHE);
    await removeTree(RUNTIME);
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
  await removeTree(STATE);
}
