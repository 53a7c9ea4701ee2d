/** A bucket in memory, on loopback. It checks signatures and sums as S3 does, and lists in short pages. */
import { createHash } from "node:crypto";
import { once } from "node:events";
import { createServer, type IncomingMessage, type Server } from "node:http";
import type { AddressInfo } from "node:net";
import { buffer } from "node:stream/consumers";
import { queryOf, sha256, signedHeaders } from "../../plugin/backup/signature.js";

const PAGE = 3;
type Answer = [status: number, body: string | Buffer];
const refusal = (status: number, code: string): Answer => [
  status,
  `<?xml version="1.0"?>\n<Error><Code>${code}</Code><Message>Refused.</Message></Error>`,
];

export class FakeS3 {
  readonly objects = new Map<string, Buffer>();
  readonly requests: string[] = [];
  readonly signer = { region: "us-east-1", accessKey: "AKIDOFTHETEST", secretKey: "a/secret+key%with'odd\\signs$HOME" };
  /** Gives the status with which to refuse a request. */
  refuse: (method: string) => number | undefined = () => undefined;
  /** It answers a PUT as if all were well. */
  losesUploads = false;
  endpoint = "";
  private server?: Server;

  async start(): Promise<void> {
    this.server = createServer((request, response) => {
      void buffer(request).then((body) => {
        const [status, content] = this.answer(request, body);
        response.writeHead(status).end(content);
      });
    }).listen(0, "127.0.0.1");
    await once(this.server, "listening");
    this.endpoint = `http://127.0.0.1:${(this.server.address() as AddressInfo).port}`;
  }

  stop(): void {
    this.server?.close().closeAllConnections();
  }

  keys(): string[] {
    return [...this.objects.keys()].sort();
  }

  private answer({ method = "", url = "", headers }: IncomingMessage, body: Buffer): Answer {
    this.requests.push(`${method} ${url}`);
    const { pathname: path, searchParams } = new URL(url, this.endpoint);
    const query = queryOf(Object.fromEntries(searchParams));
    const time = String(headers["x-amz-date"]);
    const expected = signedHeaders(this.signer, {
      method,
      host: headers.host!,
      path,
      query,
      time,
      payload: sha256(body),
    });
    if (Object.entries(expected).some(([name, value]) => headers[name] !== value))
      return refusal(403, "SignatureDoesNotMatch");
    const refused = this.refuse(method);
    if (refused) return refusal(refused, refused === 403 ? "AccessDenied" : "SlowDown");
    if (!path.startsWith("/store/")) return refusal(404, "NoSuchBucket");
    const key = path.slice("/store/".length);
    if (!key) return [200, this.list(searchParams)];
    if (method === "GET") return this.objects.has(key) ? [200, this.objects.get(key)!] : refusal(404, "NoSuchKey");
    if (method === "DELETE") this.objects.delete(key);
    else if (headers["content-md5"] !== createHash("md5").update(body).digest("base64"))
      return refusal(400, "BadDigest");
    else if (!this.losesUploads) this.objects.set(key, body);
    return [method === "PUT" ? 200 : 204, ""];
  }

  private list(parameters: URLSearchParams): string {
    const after = parameters.get("continuation-token")?.slice("+&=".length) ?? parameters.get("start-after") ?? "";
    const keys = this.keys().filter((key) => key.startsWith(parameters.get("prefix") ?? "") && key > after);
    const page = keys.slice(0, PAGE);
    const entries = page.map(
      (key) => `<Contents>\n  <Key>${key}</Key><Size>${this.objects.get(key)!.length}</Size>\n</Contents>`,
    );
    const next = keys.length > PAGE ? `<NextContinuationToken>+&amp;=${page.at(-1)}</NextContinuationToken>` : "";
    return `<ListBucketResult xmlns="x"><IsTruncated>${next !== ""}</IsTruncated>${next}${entries.join("")}</ListBucketResult>`;
  }
}
