/** A chart, and a repository that serves it behind a login. */
import { once } from "node:events";
import { cpSync, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { basename, dirname, join } from "node:path";
import { create } from "tar";
import { packageRoot } from "../../plugin/home.js";

export const SHOP = join(packageRoot(), "test/helm/shop");

/** Copies the chart to that folder, under another version. */
export function copyShop(folder: string, version = "1.0.0"): string {
  cpSync(SHOP, folder, { recursive: true });
  const file = join(folder, "Chart.yaml");
  writeFileSync(file, readFileSync(file, "utf8").replace("1.0.0", version));
  return folder;
}

export const pack = (folder: string, mtime?: Date): Promise<Buffer> =>
  create({ gzip: true, cwd: dirname(folder), mtime }, [basename(folder)]).concat();

export interface FileServer {
  url: string;
  requests: string[];
  close(): void;
}

/** Serves files by their paths, on loopback. `login` is user:password. */
export async function serve(files: Record<string, Buffer | string>, login?: string): Promise<FileServer> {
  const requests: string[] = [];
  const server = createServer(({ url = "", headers }, response) => {
    requests.push(url);
    const isAllowed = !login || headers.authorization === `Basic ${Buffer.from(login).toString("base64")}`;
    if (!isAllowed) response.writeHead(401, { "www-authenticate": 'Basic realm="test"' }).end();
    else if (files[url] === undefined) response.writeHead(404).end();
    else response.end(files[url]);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  return { url, requests, close: () => server.close().closeAllConnections() };
}

export function serveRepository(archives: Record<string, Buffer>, login?: string): Promise<FileServer> {
  const versions = Object.keys(archives);
  const shop = versions.map((version) => ({ apiVersion: "v2", name: "shop", version, urls: [`shop-${version}.tgz`] }));
  const files = Object.fromEntries(versions.map((version) => [`/shop-${version}.tgz`, archives[version]!]));
  return serve({ ...files, "/index.yaml": JSON.stringify({ apiVersion: "v1", entries: { shop } }) }, login);
}
