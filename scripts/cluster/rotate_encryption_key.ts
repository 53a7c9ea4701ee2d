import * as z from "zod";
import { clusterOf } from "../../plugin/cluster/cluster.js";
import type { Context } from "../../plugin/context.js";
import { KubewrightError } from "../../plugin/errors.js";
import { wantsEncryption } from "../../plugin/hardening/encryption.js";
import { withLock } from "../../plugin/kubernetes/lock.js";
import { parseSettings } from "../../plugin/settings/parse.js";
import { flag } from "../../plugin/settings/values.js";
import { changeEncryption, checkKeysCanChange, readKeyHolders } from "../../plugin/update/encryption.js";

/** Encrypts every Secret with a new key, and removes the earlier ones. It restarts nothing, and can be run again. */
export default async function rotateEncryptionKey(ctx: Context): Promise<void> {
  const cluster = await clusterOf(ctx);
  if (!cluster.record.encrypted || !wantsEncryption(cluster)) {
    throw new KubewrightError({
      code: "not-encrypted",
      message: "kubewright does not encrypt this cluster's Secrets, so it has no key to rotate.",
      advice:
        "Set encrypt_secrets to true, and update the cluster. Rotate the keys of your own configuration yourself.",
    });
  }
  if (parseSettings(z.object({ plan: flag }), ctx.inputs).plan) {
    await checkKeysCanChange(cluster, await readKeyHolders(cluster));
    return ctx.logger.info("Would give every master a new key, rewrite every Secret with it, and remove the old key");
  }
  await withLock(cluster, async () => {
    const masters = await readKeyHolders(cluster);
    await checkKeysCanChange(cluster, masters);
    await changeEncryption(cluster, masters, "new key");
  });
  ctx.logger.info("Every Secret is encrypted with the new key. Backups from before keep the key that they need.");
}
