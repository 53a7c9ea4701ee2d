/** The names in a master's API certificate. The API server reads a new one while it runs. */
import { X509Certificate } from "node:crypto";
import { isIP } from "node:net";
import type { ClusterNode } from "../cluster/cluster.js";
import { localKubectl } from "../kubernetes/kubectl.js";
import { clusterConfiguration, masterSans } from "../kubeadm/config.js";
import { PKI } from "../kubeadm/pki.js";
import { CONFIG_FILE, runKubeadm, writeConfig } from "../kubeadm/run.js";
import { addressIn, parseEndpoint } from "../settings/ranges.js";
import { lines, sh } from "../ssh/shell.js";
import { because, valueAt } from "./compare.js";
import { type Step, stepIf } from "./drift.js";
import { wantedDocuments } from "./render.js";
import { isBalanced } from "../endpoints/endpoints.js";
import { membersOf } from "../cluster/record.js";

export const API_CERTIFICATE = `${PKI}/apiserver.crt`;
const DRAFTS = "/run/kubewright/pki";

const canonical = (name: string): string =>
  isIP(name) === 6 ? new URL(`http://[${name}]`).hostname.slice(1, -1) : name.toLowerCase();

export const sansOf = (document: unknown): string[] =>
  ((valueAt(document, "apiServer.certSANs") ?? []) as string[]).map(canonical);

/** The names that kubewright adds by default. An adopted master gets no new certificate just for these. */
export function ownSans({ settings }: ClusterNode["cluster"]): string[] {
  return ["localhost", "127.0.0.1", `kubernetes.${settings.dns_domain}`];
}

function namesIn(pem = ""): string[] {
  try {
    const listed = new X509Certificate(pem).subjectAltName?.split(", ") ?? [];
    return listed.map((entry) => canonical(entry.replace(/^(DNS|IP Address):/, "")));
  } catch {
    return [];
  }
}

export function certificateSteps(node: ClusterNode, pem: string | undefined): Step[] {
  const { cluster, member } = node;
  const { dns_domain, service_cidr } = cluster.settings;
  const document = clusterConfiguration(cluster, masterSans(node));
  const unasked = [...ownSans(cluster), ...masterSans(node)].map(canonical);
  const present = namesIn(pem);
  const asked = sansOf(document);
  const expected = [
    ...[...asked, "kubernetes", "kubernetes.default", "kubernetes.default.svc", `kubernetes.default.svc.${dns_domain}`],
    ...[
      addressIn(service_cidr, 1),
      ...everPublished(cluster),
      parseEndpoint((document.controlPlaneEndpoint as string | undefined) ?? "")?.host ?? "",
    ],
  ].map(canonical);
  const explicit = cluster.settings.extra_sans.map(canonical);
  const missing = asked.filter(
    (name) => !present.includes(name) && (!member.adopted || explicit.includes(name) || !unasked.includes(name)),
  );
  const surplus = member.adopted ? [] : present.filter((name) => !expected.includes(name));
  const reasons = [...missing.map((name) => `add ${name}`), ...surplus.map((name) => `remove ${name}`)];
  const names = [...new Set([...asked, ...(member.adopted ? present : [])])];
  return stepIf(because("issue a new API certificate", reasons), () => issue(node, names, missing[0] ?? "kubernetes"));
}

/** Keeps the names that the certificate has, since nodes may still use them. */
export async function addCertificateName(node: ClusterNode, name: string): Promise<void> {
  const present = namesIn(await node.host.run("read the API certificate", sh`cat ${API_CERTIFICATE}`));
  if (!present.includes(canonical(name))) await issue(node, [...present, canonical(name)], name);
}

/** kubeadm puts the published master's address in a certificate, and another master may have been published since. */
function everPublished(cluster: ClusterNode["cluster"]): string[] {
  if (!isBalanced(cluster)) return [];
  const listed = cluster.pools.flatMap(({ role, machines }) => (role === "master" ? machines : []));
  const known = [...membersOf(cluster.record, "master"), ...cluster.record.replaced];
  return [...listed, ...known].map(({ address, nodeAddress }) => nodeAddress ?? address);
}

async function issue(node: ClusterNode, certSANs: string[], proof: string): Promise<void> {
  const documents = wantedDocuments(node).map((document) =>
    document.kind === "ClusterConfiguration"
      ? { ...document, certificatesDir: DRAFTS, apiServer: { certSANs } }
      : document,
  );
  const script = lines([
    writeConfig(documents),
    sh`rm -rf ${DRAFTS}; (umask 077; mkdir ${DRAFTS}); ln -s ${PKI}/ca.crt ${PKI}/ca.key ${DRAFTS}
      kubeadm init phase certs apiserver --config ${CONFIG_FILE}
      for kind in key crt; do cp -p ${DRAFTS}/apiserver.$kind ${PKI}/.apiserver.$kind; done
      for kind in key crt; do mv -f ${PKI}/.apiserver.$kind ${PKI}/apiserver.$kind; done
      rm -rf ${DRAFTS}
      ${localKubectl(node.member)}
      for round in $(seq 120); do
        said=$(kubectl --tls-server-name ${proof.replace("*", "any")} --request-timeout 5s get --raw /version 2>&1) && exit 0
        case $said in *x509*) sleep 1 ;; *) exit 0 ;; esac
      done
      echo "error: the API server still serves its former certificate"; exit 1`,
  ]);
  await runKubeadm(node, "issue the API certificate", script);
}
