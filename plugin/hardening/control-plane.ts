/** Adds encryption, the audit log, OIDC and the CIS settings to kubeadm's ClusterConfiguration. */
import { edited, type KubeadmDocument, mergeByKind } from "../settings/kubeadm-documents.js";
import { auditFlags, auditVolumes, type Volume } from "./audit.js";
import { CIS_FLAGS, wantsCis } from "./cis.js";
import { CONFIG_FLAG, ENCRYPTION_FLAGS, usesKeyFile } from "./encryption.js";
import { type Flag, flagsIn, listAt, ownFlags, type Program, type View } from "./flags.js";
import { KEY_FILE } from "./keyring.js";
import { oidcFlags } from "./oidc.js";

/** A configuration that was copied from a cluster of ours may name the key file, which exists only while it is in use. */
function withoutKeyFile(document: KubeadmDocument): KubeadmDocument {
  if (flagsIn(document, "apiServer")[CONFIG_FLAG] !== KEY_FILE) return document;
  const others = listAt<Flag>(document, "apiServer.extraArgs").filter(({ name }) => !name.startsWith(CONFIG_FLAG));
  return edited(document, "apiServer.extraArgs", () => others);
}

/**
 * The user's own flags win over these, but for the key file: while Secrets are encrypted with it, no other
 * configuration could read them.
 */
export function hardened(cluster: View, document: KubeadmDocument): KubeadmDocument {
  const { settings } = cluster;
  const unless = (taken: object, flags: Flag[]): Flag[] => flags.filter(({ name }) => !(name in taken));
  const cis = (program: Program): Flag[] =>
    wantsCis(cluster) ? unless(flagsIn(document, program), CIS_FLAGS[program]) : [];
  const extraArgs = [
    ...cis("apiServer"),
    ...unless(ownFlags(settings, "apiServer"), [...auditFlags(settings), ...oidcFlags(settings)]),
    ...(usesKeyFile(cluster) ? ENCRYPTION_FLAGS : []),
  ];
  const extraVolumes = auditVolumes(settings, listAt<Volume>(document, "apiServer.extraVolumes"));
  return mergeByKind(withoutKeyFile(document), [
    {
      kind: document.kind,
      apiServer: { extraArgs, extraVolumes },
      controllerManager: { extraArgs: cis("controllerManager") },
      scheduler: { extraArgs: cis("scheduler") },
    },
  ]);
}
