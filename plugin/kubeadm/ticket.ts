/** What a machine needs in order to join. */
import { randomInt } from "node:crypto";
import { KubewrightError, Retry } from "../errors.js";
import type { Endpoint } from "../settings/ranges.js";
import { sh } from "../ssh/shell.js";
import type { Cluster } from "../cluster/cluster.js";
import { hasControl, listItems, onMaster } from "../kubernetes/kubectl.js";
import { applyObjects, type KubeObject } from "../kubernetes/objects.js";
import { readSecret, secretName, writeSecret } from "../secrets/cluster-secrets.js";
import { inTurn } from "../cluster/turns.js";
import { readSource } from "../settings/sources.js";
import { type JoinCommand, parseJoinCommand } from "./join-command.js";

export interface Ticket {
  endpoint: Endpoint;
  token: string;
  caCertificate?: string;
  caHashes: string[];
}

const NODE_GROUP = "system:bootstrappers:kubeadm:default-node-token";
const HOUR = 3_600_000;
const TRUST_MS = 600_000;

export function newToken(): string {
  const word = (length: number): string => Array.from({ length }, () => randomInt(36).toString(36)).join("");
  return `${word(6)}.${word(16)}`;
}

function tokenObject(token: string, expires: Date): KubeObject {
  const [id = "", secret = ""] = token.split(".");
  return {
    apiVersion: "v1",
    kind: "Secret",
    type: "bootstrap.kubernetes.io/token",
    metadata: { name: `bootstrap-token-${id}`, namespace: "kube-system" },
    stringData: {
      "token-id": id,
      "token-secret": secret,
      expiration: expires.toISOString().replace(/\.\d+Z$/, "Z"),
      "usage-bootstrap-authentication": "true",
      "usage-bootstrap-signing": "true",
      "auth-extra-groups": NODE_GROUP,
    },
  };
}

/** Replaces the stored token unless the cluster will honour it for another hour. */
export async function renewToken(cluster: Cluster): Promise<void> {
  const [id = "none", secret] = (await readSecret(cluster, "bootstrap_token"))?.split(".") ?? [];
  const script = sh`date +%s; kubectl -n kube-system get secret ${`bootstrap-token-${id}`} --ignore-not-found -o 'jsonpath={.data.token-secret} {.data.expiration}'`;
  const [seconds, ...data] = (await onMaster(cluster, "check the bootstrap token", script)).trim().split(/\s+/);
  const [held, expiration] = data.map((field) => Buffer.from(field, "base64").toString());
  const now = Number(seconds) * 1000;
  if (!secret || held !== secret || (expiration && Date.parse(expiration) < now + HOUR)) {
    const token = newToken();
    await applyObjects(cluster, "create a bootstrap token", [tokenObject(token, new Date(now + 24 * HOUR))]);
    await writeSecret(cluster, "bootstrap_token", token);
    cluster.ctx.logger.info("Made a new bootstrap token");
  }
  await noteTokenLive(cluster);
}

/** Stores the cluster's longest-lived token for nodes, if it has one. Otherwise the next join makes a new one. */
export async function recoverToken(cluster: Cluster): Promise<void> {
  const path = "/api/v1/namespaces/kube-system/secrets?fieldSelector=type=bootstrap.kubernetes.io/token";
  const secrets = await listItems<{ data?: Record<string, string> }>(cluster, "read the bootstrap tokens", path);
  const [latest] = secrets
    .map(({ data = {} }) => {
      const field = (name: string): string => Buffer.from(data[name] ?? "", "base64").toString();
      const token = `${field("token-id")}.${field("token-secret")}`;
      return { token, groups: field("auth-extra-groups"), expires: field("expiration") || "never" };
    })
    .filter(({ groups }) => groups === NODE_GROUP)
    .sort((a, b) => b.expires.localeCompare(a.expires));
  if (latest) await writeSecret(cluster, "bootstrap_token", latest.token);
}

export async function noteTokenLive(cluster: Cluster): Promise<void> {
  await cluster.change((record) => void (record.tokenChecked = { execution: cluster.ctx.executionId, at: Date.now() }));
}

export async function pastedJoinCommand({ ctx, settings }: Cluster): Promise<JoinCommand | undefined> {
  const { join_command_file: file, join_command_secret: secret } = settings;
  if (!file && !secret) return undefined;
  return parseJoinCommand(
    await readSource(ctx, secret ? "join_command_secret" : "join_command_file", { file, secret }),
  );
}

/** One instance checks the token for all, so the load on masters does not grow with the number of workers. */
export async function joinTicket(cluster: Cluster): Promise<Ticket> {
  const { endpoint, caCertificate, caHashes, initialised } = cluster.record;
  if (!initialised || !endpoint) throw new Retry("Waiting for the masters to publish the API endpoint and the CA");
  const checked = (): boolean => {
    const { execution, at = 0 } = cluster.record.tokenChecked ?? {};
    return execution === cluster.ctx.executionId && Date.now() - at < TRUST_MS;
  };
  const controlled = await hasControl(cluster);
  if (controlled && !checked())
    await inTurn(cluster, "token", async () => (checked() ? undefined : renewToken(cluster)));
  const pasted = controlled ? undefined : await pastedJoinCommand(cluster);
  const token = pasted?.token ?? (await readSecret(cluster, "bootstrap_token"));
  if (token) return { endpoint, token, caCertificate, caHashes };
  throw new KubewrightError({
    code: "cannot-join",
    message: `The secret ${secretName(cluster, "bootstrap_token")} is missing.`,
    advice: "Create it, or name a join command with join_command_secret.",
  });
}
