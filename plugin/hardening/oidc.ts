/** Lets the tokens of an OpenID Connect provider log in to the API. */
import type { Cluster } from "../cluster/cluster.js";
import type { AnyFile } from "../host/system/files.js";
import type { Settings } from "../settings/cluster.js";
import { readCa } from "../settings/certificates.js";
import { type Flag, flagList } from "./flags.js";

/** kubeadm mounts this folder in the API server. */
export const OIDC_CA_FILE = "/etc/kubernetes/pki/kubewright-oidc-ca.pem";

export function oidcFlags({ oidc }: Settings): Flag[] {
  if (!oidc.issuer_url) return [];
  const required = Object.entries(oidc.required_claims).map(([claim, value]) => `${claim}=${value}`);
  return [
    ...flagList({
      "oidc-issuer-url": oidc.issuer_url,
      "oidc-client-id": oidc.client_id,
      "oidc-username-claim": oidc.username_claim,
      // To the API server, an empty prefix means the issuer's URL, and a dash means none.
      "oidc-username-prefix": oidc.username_prefix || "-",
      "oidc-groups-claim": oidc.groups_claim || undefined,
      "oidc-groups-prefix": (oidc.groups_claim && oidc.groups_prefix) || undefined,
      "oidc-signing-algs": oidc.signing_algorithms.join(","),
      "oidc-ca-file": oidc.ca_file || oidc.ca_secret ? OIDC_CA_FILE : undefined,
    }),
    ...required.sort().map((value) => ({ name: "oidc-required-claim", value })),
  ];
}

export async function oidcFiles({ ctx, settings }: Pick<Cluster, "ctx" | "settings">): Promise<AnyFile[]> {
  const content = await readCa(ctx, "oidc", settings.oidc);
  return content ? [{ path: OIDC_CA_FILE, content, mode: "0600", extra: true }] : [];
}
