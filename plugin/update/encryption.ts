/** Turns the encryption of Secrets on or off in a running cluster, and rotates its key. */
import type { Cluster } from "../cluster/cluster.js";
import { KubewrightError, unlessFails } from "../errors.js";
import { foreignEncryption, wantsEncryption } from "../hardening/encryption.js";
import { changeKeys, type Goal, isSettled } from "../hardening/key-change.js";
import { KEY_FILE } from "../hardening/keyring.js";
import { awaitControlPlane } from "../kubeadm/control-plane.js";
import { hasStackedEtcd } from "../kubeadm/etcd.js";
import { rewriteSecrets } from "../kubeadm/stored-secrets.js";
import { applySteps, type Step } from "./drift.js";
import { type Master, readKeyHolder } from "./key-holder.js";
import { storedSteps, workingMaster } from "./stored.js";
import { canUpdate } from "./turn.js";

const READY_SECONDS = 30;

/** The masters that answer. */
export async function readKeyHolders(cluster: Cluster): Promise<Master[]> {
  const masters = await Promise.all(
    cluster
      .nodes("master")
      .map(async (node) => (node.member.joined && (await canUpdate(node)) ? readKeyHolder(node) : [])),
  );
  return masters.flat();
}

/** Why the keys cannot be changed now. */
async function obstacles(cluster: Cluster, masters: Master[]): Promise<string[]> {
  const found = cluster.nodes("master").map(async (node) => {
    const { address } = node.member;
    const master = masters.find((each) => each.node.hostId === node.hostId);
    if (!master) return `${address} is not in service`;
    if (master.fault) return `on ${address}, ${master.fault}`;
    const ready = await unlessFails(awaitControlPlane(node, { seconds: READY_SECONDS }).then(() => true));
    return ready ? [] : `the API server of ${address} is not ready`;
  });
  // The API servers may still have the key in memory, and a new file would take it from them.
  const isLost = masters.some(({ hasFlag }) => hasFlag) && masters.every(({ keyring, fault }) => !keyring && !fault);
  return [...(await Promise.all(found)).flat(), ...(isLost ? [`no master has ${KEY_FILE}`] : [])];
}

/** Every master must take part, since one that is left out could not read what the others write. */
export async function checkKeysCanChange(cluster: Cluster, masters: Master[]): Promise<void> {
  const found = await obstacles(cluster, masters);
  if (found.length === 0) return;
  throw new KubewrightError({
    code: "keys-cannot-change",
    message: `The encryption of Secrets is left as it is, because ${found.join(", and ")}.`,
    advice: "Mend that, then run the command again. `kubewright heal` brings back a master that is down.",
  });
}

export async function changeEncryption(cluster: Cluster, masters: Master[], goal: Goal): Promise<void> {
  const { ctx, record } = cluster;
  // With etcd on the masters, one that was replaced has lost its member, and can write nothing.
  for (const { address } of hasStackedEtcd(cluster) ? [] : record.replaced.filter(({ role }) => role === "master"))
    ctx.logger.warn(`The former master ${address} must not start again: its API server has outdated keys.`);
  const note = async (encrypted: boolean): Promise<void> => {
    await cluster.change((latest) => void (latest.encrypted = encrypted));
    await applySteps(await storedSteps((await workingMaster(cluster)) ?? masters[0]!.node));
  };
  await changeKeys(
    {
      masters,
      record: note,
      rewriteSecrets: (writer) => rewriteSecrets(cluster, writer),
      log: (message) => ctx.logger.info(message),
    },
    goal,
  );
}

function describeChange(cluster: Cluster, wanted: boolean): Pick<Step, "changes" | "losses"> {
  const foreign = foreignEncryption(cluster);
  if (wanted && cluster.record.encrypted)
    return { changes: ["give every master the same encryption key, and rewrite every Secret with it"] };
  if (wanted) return { changes: ["encrypt Secrets in etcd, and rewrite those that exist"] };
  const isImplied = foreign && cluster.settings.encrypt_secrets === "auto";
  return {
    changes: ["decrypt every Secret in etcd, and delete the encryption key"],
    losses: isImplied ? [`Every Secret is stored unencrypted, until you rewrite it under ${foreign}.`] : [],
  };
}

/** A master that is down does not fail the update, which may bring the spare or the setting that mends it. */
export async function encryptionSteps(cluster: Cluster): Promise<Step[]> {
  const wanted = wantsEncryption(cluster);
  if (!cluster.record.initialised || (!wanted && !cluster.record.encrypted)) return [];
  const masters = await readKeyHolders(cluster);
  if (wanted && cluster.record.encrypted && isSettled(masters)) return [];
  if (!cluster.record.encrypted) checkNoForeignConfiguration(masters);
  const found = await obstacles(cluster, masters);
  if (found.length > 0) {
    cluster.ctx.logger.error(`The encryption of Secrets is left as it is, because ${found.join(", and ")}.`);
    return [];
  }
  return [
    { ...describeChange(cluster, wanted), apply: () => changeEncryption(cluster, masters, wanted ? "on" : "off") },
  ];
}

/** Secrets may be encrypted under a configuration that was added by hand, or that the inputs have only now dropped. */
function checkNoForeignConfiguration(masters: Master[]): void {
  const master = masters.find(({ fault }) => fault);
  if (!master) return;
  throw new KubewrightError({
    code: "keys-cannot-change",
    host: master.node.member.address,
    message: `encrypt_secrets cannot be turned on: ${master.fault}.`,
    advice:
      "Decrypt the Secrets and remove that configuration first, or leave encrypt_secrets out. No machine was changed.",
    input: "encrypt_secrets",
  });
}
