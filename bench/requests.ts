/**
 * A program that sends requests until its input ends, and then prints how they fared, as JSON. Its argument is a file
 * that holds the Targets. It repeats only a request that an HTTP/2 server has declined unread, as every client does.
 */
import { once } from "node:events";
import { readFileSync } from "node:fs";
import http from "node:http";
import http2 from "node:http2";
import https from "node:https";
import { createSecureContext } from "node:tls";

export interface Targets {
  /** The URLs of the API's endpoint, of the API's Service, and of the application's Service. */
  endpoint: string;
  apiService: string;
  application: string;
  credentials: { ca: string; cert: string; key: string };
}

export interface Tally {
  sent: number;
  slowestSeconds: number;
  /** When each failed request was sent, and why it failed. */
  failures: string[];
}

export type Tallies = Record<Exclude<keyof Targets, "credentials">, Tally>;

const PAUSE_MS = 200;
const TIMEOUT_MS = 10_000;
/** The API server answers this from etcd, and not from its cache. */
const PATH = "/api/v1/namespaces/default";

const targets = JSON.parse(readFileSync(process.argv[2]!, "utf8")) as Targets;
const secureContext = createSecureContext(targets.credentials);

/** On a new connection, as kubectl does. Resolves to the status. */
function askOnce(url: string, signal: AbortSignal): Promise<number | undefined> {
  const options = { agent: false, secureContext, signal };
  return new Promise((resolve, reject) => {
    const request = (url.startsWith("https:") ? https : http).get(url, options, (response) => {
      response.on("error", reject).on("end", () => resolve(response.statusCode));
      response.resume();
    });
    request.on("error", reject);
  });
}

let session: http2.ClientHttp2Session | undefined;

/** On one HTTP/2 connection for as long as the server keeps it, as controllers do. */
function askOnSession(signal: AbortSignal): Promise<number | undefined> {
  if (!session || session.closed || session.destroyed) {
    session = http2.connect(targets.apiService, { secureContext }).on("error", () => undefined);
  }
  const used = session;
  let isDeclined = false;
  return new Promise<number | undefined>((resolve, reject) => {
    const stream = used.request({ ":path": PATH }, { signal });
    stream.on("error", () => (isDeclined = stream.rstCode === http2.constants.NGHTTP2_REFUSED_STREAM));
    let status: number | undefined;
    stream.on("response", (headers) => (status = headers[":status"]));
    stream.on("error", reject).on("close", () => resolve(status));
    stream.resume();
  }).catch((error: unknown) => {
    used.close();
    if (isDeclined) return askOnSession(signal);
    throw error;
  });
}

async function keepAsking(ask: (signal: AbortSignal) => Promise<number | undefined>): Promise<Tally> {
  const tally: Tally = { sent: 0, slowestSeconds: 0, failures: [] };
  const requests: Promise<void>[] = [];
  const send = async (): Promise<void> => {
    const began = performance.now();
    const outcome = await ask(AbortSignal.timeout(TIMEOUT_MS)).catch((error: NodeJS.ErrnoException) => error.code);
    tally.sent++;
    if (outcome !== 200) tally.failures.push(`${(began / 1000).toFixed(1)} s: ${outcome ?? "no answer"}`);
    else tally.slowestSeconds = Math.max(tally.slowestSeconds, (performance.now() - began) / 1000);
  };
  const timer = setInterval(() => requests.push(send()), PAUSE_MS);
  await once(process.stdin.resume(), "end");
  clearInterval(timer);
  await Promise.all(requests);
  return tally;
}

console.log("started");
const [endpoint, apiService, application] = await Promise.all([
  keepAsking((signal) => askOnce(targets.endpoint + PATH, signal)),
  keepAsking(askOnSession),
  keepAsking((signal) => askOnce(targets.application, signal)),
]);
process.stdout.write(`${JSON.stringify({ endpoint, apiService, application } satisfies Tallies)}\n`, () =>
  process.exit(),
);
