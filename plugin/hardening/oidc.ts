/** Lets the tokens of an OpenID Connect provider log in to the API. */
import { X509Certificate } from "node:crypto";
import type { Cluster } from "../cluster/cluster.js";
import { KubewrightError } from "../errors.js";
import type { AnyFile } from "../host/system/files.js";
import type { Settings } from "../settings/cluster.js";
import { readSource } from "../settings/sources.js";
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

/** Only the certificates, so that a key in the same file goes nowhere. Nothing, if one of them is damaged. */
export function certificatesIn(text: string): string {
  const blocks = text.match(/-----BEGIN CERTIFICATE-----[^-]*-----END CERTIFICATE-----/g) ?? [];
  try {
    return blocks.map((block) => new X509Certificate(block.replace(/\s*\n\s*/g, "\n")).toString()).join("");
  } catch {
    return "";
  }
}

export async function oidcFiles({ ctx, settings }: Pick<Cluster, "ctx" | "settings">): Promise<AnyFile[]> {
  const { ca_file: file, ca_secret: secret } = settings.oidc;
  if (!file && !secret) return [];
  const input = secret ? "oidc.ca_secret" : "oidc.ca_file";
  const content = certificatesIn(await readSource(ctx, input, { file, secret }));
  if (content) return [{ path: OIDC_CA_FILE, content, mode: "0600", extra: true }];
  throw new KubewrightError({
    code: "bad-setting",
    message: `${input}: ${secret || file} holds no sound certificate in PEM form.`,
    advice: "Give the CA's certificate, which starts with -----BEGIN CERTIFICATE-----. No machine was changed.",
    input: "oidc",
  });
}
