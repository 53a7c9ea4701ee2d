/** A real S3 server, MinIO, at the lab's gateway. It has TLS under a CA of its own, and one bucket. */
import assert from "node:assert/strict";
import { type ChildProcess, execFileSync, spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { Agent } from "node:https";
import { tmpdir } from "node:os";
import { join } from "node:path";
import axios from "axios";
import { minioBinary } from "../../lab/content/binaries.js";
import { GATEWAY } from "../../lab/system/layout.js";
import { compactTime } from "../../plugin/backup/archive.js";
import { sha256, signedHeaders } from "../../plugin/backup/signature.js";
import { eventually } from "../lab/harness/index.js";

export class S3Server {
  private readonly folder = mkdtempSync(join(tmpdir(), "kubewright-s3-"));
  private readonly signer = {
    region: "eu-lab-1",
    accessKey: "LABACCESSKEY",
    secretKey: randomBytes(30).toString("base64"),
  };
  private server?: ChildProcess;
  /** The input `backups.s3`. */
  readonly input: Record<string, string>;
  /** The secrets that `backups` needs, by their default names. */
  readonly secrets = {
    s3_access_key: this.signer.accessKey,
    s3_secret_key: this.signer.secretKey,
    backup_passphrase: randomBytes(24).toString("base64"),
  };

  /** Tests that run side by side need ports of their own. */
  constructor(private readonly port: number) {
    const [endpoint, ca_file] = [`https://${GATEWAY}:${port}`, join(this.folder, "public.crt")];
    this.input = { endpoint, bucket: "store", region: this.signer.region, prefix: "clusters/lab", ca_file };
  }

  async start(): Promise<void> {
    const key = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout private.key -out public.crt";
    const request = `req -x509 ${key} -days 2 -subj /CN=storage -addext subjectAltName=IP:${GATEWAY}`;
    execFileSync("openssl", request.split(" "), { cwd: this.folder, stdio: "ignore" });
    const env = {
      HOME: this.folder,
      PATH: process.env.PATH,
      MINIO_ROOT_USER: this.signer.accessKey,
      MINIO_ROOT_PASSWORD: this.signer.secretKey,
      MINIO_SITE_REGION: this.signer.region,
      // By default it asks its maker for updates, and serves a console on every address.
      MINIO_UPDATE: "off",
      MINIO_BROWSER: "off",
    };
    const words = ["server", "--quiet", "--address", `${GATEWAY}:${this.port}`, "--certs-dir", this.folder];
    this.server = spawn(await minioBinary(), [...words, join(this.folder, "data")], { env, stdio: "ignore" });
    await eventually(() => this.request("PUT", ""));
  }

  async request(method: string, key: string, query = "", body = Buffer.alloc(0)): Promise<Buffer> {
    const [host, path] = [`${GATEWAY}:${this.port}`, `/store/${key}`];
    const { status, data } = await axios.request<Buffer>({
      method,
      url: `https://${host}${path}?${query}`,
      headers: signedHeaders(this.signer, {
        method,
        host,
        path,
        query,
        time: compactTime(new Date()),
        payload: sha256(body),
      }),
      data: body,
      httpsAgent: new Agent({ ca: readFileSync(this.input.ca_file) }),
      proxy: false,
      responseType: "arraybuffer",
      validateStatus: null,
    });
    assert.ok(status < 300, data.toString());
    return data;
  }

  async keys(): Promise<string[]> {
    const listing = (await this.request("GET", "", "list-type=2")).toString();
    return [...listing.matchAll(/<Key>(.*?)<\/Key>/g)].map(([, key]) => key);
  }

  async stop(): Promise<void> {
    if (this.server?.kill("SIGKILL")) await once(this.server, "exit");
    rmSync(this.folder, { recursive: true, force: true });
  }
}
