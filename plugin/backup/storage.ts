/** Lists and downloads the archives in the bucket: from this machine, or else by way of a machine of master_hosts. */
import { createWriteStream } from "node:fs";
import type { IncomingMessage } from "node:http";
import { Agent } from "node:https";
import type { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import axios from "axios";
import { unlessStalled } from "../bundle/download.js";
import type { Cluster } from "../cluster/cluster.js";
import { membersOf } from "../cluster/record.js";
import { isKubewrightError, messageOf } from "../errors.js";
import type { StoredBackup } from "../report.js";
import type { Host } from "../ssh/host.js";
import { sh } from "../ssh/shell.js";
import { compactTime } from "./archive.js";
import { ARCHIVE_FILE, backupFailed, type Bucket, bucketOf } from "./bucket.js";
import { withS3 } from "./s3-shell.js";
import { queryOf, sha256, signedHeaders } from "./signature.js";

const ANSWER_MS = 15_000;
const ARCHIVE_NAME = new RegExp(`^([\\w-]+)/(${ARCHIVE_FILE})$`);

interface Route {
  list(query: string): Promise<string>;
  download(key: string, file: string): Promise<void>;
}

const ENTITIES: Record<string, string> = { amp: "&", lt: "<", gt: ">", quot: '"', apos: "'", "#34": '"', "#39": "'" };

function valueIn(xml: string, element: string): string | undefined {
  const value = new RegExp(`<${element}>([^<]*)<`).exec(xml)?.[1];
  return value?.replace(/&(#?\w+);/g, (whole, name: string) => ENTITIES[name] ?? whole);
}

const privateFile = (file: string) => createWriteStream(file, { mode: 0o600 });

function direct(bucket: Bucket, signal: AbortSignal): Route {
  async function get(key: string, query: string): Promise<AsyncIterable<Buffer>> {
    const path = bucket.root + key;
    const { host } = new URL(bucket.origin);
    const request = { method: "GET", host, path, query, time: compactTime(new Date()), payload: sha256("") };
    const { status, data } = await axios.get<Readable>(`${bucket.origin}${path}${query && `?${query}`}`, {
      headers: { ...signedHeaders(bucket, request), "Accept-Encoding": "identity" },
      httpsAgent: bucket.ca ? new Agent({ ca: bucket.ca }) : undefined,
      responseType: "stream",
      decompress: false,
      maxRedirects: 0,
      timeout: ANSWER_MS,
      validateStatus: null,
      signal,
    });
    // axios's time limit would otherwise also end a download that only pauses.
    (data as Partial<Pick<IncomingMessage, "setTimeout">>).setTimeout?.(0);
    if (status === 200) return unlessStalled(data);
    const xml = await text(unlessStalled(data));
    const said = [valueIn(xml, "Code"), valueIn(xml, "Message")].filter(Boolean).join(": ");
    throw new Error(`HTTP ${status} ${said}`.trim());
  }
  return {
    list: async (query) => text(await get("", query)),
    download: async (key, file) => pipeline(await get(key, ""), privateFile(file), { signal }),
  };
}

function through(cluster: Cluster, bucket: Bucket, host: Host): Route {
  return {
    list: (query) => withS3(cluster, bucket, host, "list the backups", sh`s3 GET '' ${query}; cat "$work/answer"`),
    async download(key, file) {
      const script = sh`copy=$(mktemp /var/tmp/kubewright-archive.XXXXXX)
        s3 GET ${key} '' "$copy" || { rm -f "$copy"; exit 1; }
        echo "$copy"`;
      const copy = (await withS3(cluster, bucket, host, "fetch the archive", script)).trim();
      try {
        await host.download("download the archive", copy, privateFile(file));
      } finally {
        await host.attempt("remove the archive", sh`rm -f ${copy}`).catch(() => undefined);
      }
    },
  };
}

/** The archives on one page of a listing, and the token of the next page. Other objects are left out. */
export function parseListing(xml: string, prefix: string): { archives: StoredBackup[]; next?: string } {
  if (!xml.includes("<ListBucketResult")) throw new Error("it does not answer as S3 does");
  const archives = xml.split("<Contents>").flatMap((entry): StoredBackup[] => {
    const key = valueIn(entry, "Key") ?? "";
    const [name, series, file] = (key.startsWith(prefix) && ARCHIVE_NAME.exec(key.slice(prefix.length))) || [];
    const time = Date.parse(file?.replace(/^(....)(..)(..T..)(..)(..Z).*/, "$1-$2-$3:$4:$5") ?? "");
    if (!name || !series || Number.isNaN(time)) return [];
    return [{ name, series, takenAt: new Date(time).toISOString(), bytes: Number(valueIn(entry, "Size")) }];
  });
  return { archives, next: valueIn(xml, "IsTruncated") === "true" ? valueIn(xml, "NextContinuationToken") : undefined };
}

async function listAll(route: Route, { prefix }: Bucket): Promise<StoredBackup[]> {
  const all: StoredBackup[] = [];
  let token: string | undefined;
  do {
    const query = queryOf({ "list-type": "2", prefix, ...(token && { "continuation-token": token }) });
    const { archives, next } = parseListing(await route.list(query), prefix);
    all.push(...archives);
    token = next;
  } while (token);
  return all.sort((a, b) => b.takenAt.localeCompare(a.takenAt));
}

/** The masters and their spares that answer. */
export async function reachableMasters(cluster: Cluster): Promise<Host[]> {
  const listed = cluster.pools.filter(({ role }) => role === "master").flatMap(({ machines }) => machines);
  const addresses = [...membersOf(cluster.record, "master"), ...listed].map(({ address }) => address);
  const hosts = [...new Set(addresses)].map((address) => cluster.host(address));
  const faults = await Promise.all(hosts.map((host) => host.probe()));
  return hosts.filter((_, index) => !faults[index]);
}

export interface Storage {
  label: string;
  /** Of every cluster under the prefix, newest first. */
  archives: StoredBackup[];
  download(name: string, file: string): Promise<void>;
}

/** Any failure from here is tried again from a master, since a bucket's policy may admit only the masters' network. */
export async function openStorage(cluster: Cluster): Promise<Storage> {
  const { signal, logger } = cluster.ctx;
  const bucket = await bucketOf(cluster);
  async function open(route: Route): Promise<Storage> {
    const download = (name: string, file: string): Promise<void> =>
      route.download(bucket.prefix + name, file).catch((error: unknown) => {
        signal.throwIfAborted();
        throw isKubewrightError(error) ? error : backupFailed(`${name} cannot be downloaded: ${messageOf(error)}`);
      });
    return { label: bucket.label, archives: await listAll(route, bucket), download };
  }
  const faults: string[] = [];
  const attempt = (route: Route, from: string): Promise<Storage | undefined> =>
    open(route).catch((error: unknown) => {
      signal.throwIfAborted();
      const cause = isKubewrightError(error) ? error.problem.message : messageOf(error);
      faults.push(`From ${from}: ${cause.replace(/^s3:.* cannot be listed: /, "")}`);
      return undefined;
    });

  const near = await attempt(direct(bucket, signal), "this machine");
  if (near) return near;
  for (const host of await reachableMasters(cluster)) {
    const far = await attempt(through(cluster, bucket, host), host.address);
    if (!far) continue;
    logger.info(`Reading ${bucket.label} by way of ${host.address}. ${faults[0]}`);
    return far;
  }
  throw backupFailed([`${bucket.label} at ${bucket.origin} cannot be listed.`, ...faults].join("\n  "));
}
