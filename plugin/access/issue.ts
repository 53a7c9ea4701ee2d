/** Kubeconfigs for named users. The cluster signs a request, so the user's key reaches no machine. */
import { KeyObject, randomUUID, webcrypto, X509Certificate } from "node:crypto";
import * as z from "zod";
// @peculiar/x509 needs this loaded first.
import "reflect-metadata";
import { Name, Pkcs10CertificateRequestGenerator } from "@peculiar/x509";
import type { Cluster } from "../cluster/cluster.js";
import { onMaster } from "../kubernetes/kubectl.js";
import { serverSide } from "../kubernetes/objects.js";
import { pollFor } from "../async/wait.js";
import { KubewrightError } from "../errors.js";
import { base64, readKubeconfig, renderKubeconfig } from "../kubernetes/kubeconfig.js";
import { parseSettings } from "../settings/parse.js";
import { scalar, words } from "../settings/values.js";
import { sh } from "../ssh/shell.js";
import { adminKubeconfig } from "./admin.js";
import { issuedBy, noteIssued } from "./issued.js";

const DAY_SECONDS = 86_400;
const SIGNING_SECONDS = 120;

const name = z
  .string()
  .trim()
  .regex(/^\P{C}{1,64}$/u, "must be a name of 1 to 64 characters")
  .refine((text) => !text.startsWith("system:"), "must not start with system:, which Kubernetes reserves");

const schema = z.object({
  user: scalar.pipe(name),
  groups: words.pipe(z.array(name)),
  days: z.coerce.number().int().min(1).max(3650),
  secret: z.string().regex(/^[\w.-]*$/, "may hold only letters, digits, dots, dashes and underscores"),
});

export type KubeconfigRequest = z.output<typeof schema>;

export function parseKubeconfigRequest(inputs: unknown, secretPrefix: string): KubeconfigRequest {
  const request = parseSettings(schema, inputs);
  return { ...request, secret: request.secret || `${secretPrefix}kubeconfig_${request.user.replace(/[^\w.-]/g, "_")}` };
}

/** Stores the kubeconfig as a secret, and returns when it expires. */
export async function issueKubeconfig(
  cluster: Cluster,
  { user, groups, days, secret }: KubeconfigRequest,
): Promise<Date> {
  const { ctx, settings } = cluster;
  const { endpoint, caCertificate } = readKubeconfig(await adminKubeconfig(cluster));
  const heading = `${issuedBy(cluster)}${user}\n`;
  if ((await ctx.secrets.get(secret))?.startsWith(heading) === false) {
    throw new KubewrightError({
      code: "secrets-taken",
      message: `The secret ${secret} holds something other than a kubeconfig that was issued to ${user}.`,
      advice: "Name another with -p secret=NAME.",
    });
  }
  const { key, request } = await newCsr(user, groups);
  const certificate = await signed(cluster, request, days * DAY_SECONDS);
  const credentials = { "client-certificate-data": base64(certificate), "client-key-data": base64(key) };
  const context = `${user}@${settings.cluster_name}`;
  await noteIssued(cluster, secret);
  await ctx.secrets.set(secret, heading + renderKubeconfig(context, endpoint, caCertificate, credentials));

  const expires = new Date(new X509Certificate(certificate).validTo);
  if (expires.getTime() < Date.now() + (days - 0.5) * DAY_SECONDS * 1000) {
    ctx.logger.warn(`The cluster signs for less than ${days} days: see its cluster-signing-duration and its CA.`);
  }
  return expires;
}

async function signed(cluster: Cluster, request: string, expirationSeconds: number): Promise<string> {
  const name = `kubewright-${randomUUID()}`;
  const signerName = "kubernetes.io/kube-apiserver-client";
  const spec = { request: base64(request), signerName, expirationSeconds, usages: ["client auth"] };
  const object = { apiVersion: "certificates.k8s.io/v1", kind: "CertificateSigningRequest", metadata: { name }, spec };
  const step = "sign the certificate";
  // The request stays as a record of who was let in, until Kubernetes clears it away an hour later.
  await onMaster(cluster, step, sh`${serverSide([object])}; kubectl certificate approve ${name}`);
  const certificate = await pollFor(cluster.ctx.signal, SIGNING_SECONDS, async () => {
    const encoded = await onMaster(cluster, step, sh`kubectl get csr ${name} -o ${"jsonpath={.status.certificate}"}`);
    return Buffer.from(encoded, "base64").toString() || undefined;
  });
  if (certificate) return certificate;
  throw new KubewrightError({
    code: "certificate-not-signed",
    message: `The cluster did not sign the request ${name} within ${SIGNING_SECONDS} s.`,
    advice: `See \`kubectl describe csr ${name}\`. The controller manager must run, and have the CA's key.`,
  });
}

const ALGORITHM = { name: "ECDSA", namedCurve: "P-256", hash: "SHA-256" };

/** A new key and its signing request, in PEM. Kubernetes takes the CN for the user, and each O for a group. */
export async function newCsr(user: string, groups: string[]): Promise<{ key: string; request: string }> {
  const keys = await webcrypto.subtle.generateKey(ALGORITHM, true, ["sign", "verify"]);
  // The library would read quotes, backslashes and a leading # in a plain string as escapes.
  const name = new Name([...groups.map((group) => ({ O: [{ utf8String: group }] })), { CN: [{ utf8String: user }] }]);
  const request = await Pkcs10CertificateRequestGenerator.create({ name, keys, signingAlgorithm: ALGORITHM });
  const key = KeyObject.from(keys.privateKey).export({ type: "pkcs8", format: "pem" }).toString();
  return { key, request: `${request.toString("pem")}\n` };
}
