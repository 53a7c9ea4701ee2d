/** AWS Signature Version 4, for the requests that kubewright itself sends. `s3-shell.ts` has the same for the masters. */
import { createHash, createHmac } from "node:crypto";

export interface Signer {
  region: string;
  accessKey: string;
  secretKey: string;
}

export interface Request {
  method: string;
  host: string;
  /** Both as they are in the URL: encoded, and the query sorted by name. */
  path: string;
  query: string;
  /** Such as 20300101T000000Z. */
  time: string;
  /** The SHA-256 of the body, in hexadecimal. */
  payload: string;
}

export const sha256 = (data: string | Buffer): string => createHash("sha256").update(data).digest("hex");
const hmac = (key: string | Buffer, data: string): Buffer => createHmac("sha256", key).update(data).digest();

export function queryOf(parameters: Record<string, string>): string {
  const encode = (text: string): string =>
    encodeURIComponent(text).replace(/[!'()*]/g, (each) => `%${each.charCodeAt(0).toString(16).toUpperCase()}`);
  return Object.keys(parameters)
    .sort()
    .map((name) => `${name}=${encode(parameters[name]!)}`)
    .join("&");
}

export function signedHeaders({ region, accessKey, secretKey }: Signer, request: Request): Record<string, string> {
  const { method, host, path, query, time, payload } = request;
  const headers = { host, "x-amz-content-sha256": payload, "x-amz-date": time };
  const names = Object.keys(headers).join(";");
  const listed = Object.entries(headers).map(([name, value]) => `${name}:${value}`);
  const canonical = [method, path, query, ...listed, "", names, payload].join("\n");
  const scope = [time.slice(0, 8), region, "s3", "aws4_request"];
  const key = scope.reduce<Buffer>(hmac, Buffer.from(`AWS4${secretKey}`));
  const signature = hmac(key, ["AWS4-HMAC-SHA256", time, scope.join("/"), sha256(canonical)].join("\n")).toString(
    "hex",
  );
  const credential = [accessKey, ...scope].join("/");
  const authorization = `AWS4-HMAC-SHA256 Credential=${credential}, SignedHeaders=${names}, Signature=${signature}`;
  return { ...headers, authorization };
}
