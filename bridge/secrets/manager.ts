import axios, { type AxiosInstance, type AxiosRequestConfig, type AxiosResponse } from "axios";
import { readFileSync } from "node:fs";
import { Agent } from "node:https";
import { setTimeout as sleep } from "node:timers/promises";
import type { Secrets } from "../../plugin/context.js";
import { KubewrightError, messageOf, Retry } from "../../plugin/errors.js";

export interface ManagerConnection {
  /** One for each manager of a cluster, such as https://10.0.0.5:53333. They are tried in turn. */
  urls: string[];
  tenant: string;
  /** What Cloudify gives to an operation. */
  executionToken?: string;
  login?: { username: string; password: string };
  caFile?: string;
}

export interface Patience {
  timeoutMs: number;
  /** The pause before each further attempt. */
  pausesMs: number[];
}

interface StoredSecret {
  value: unknown;
  is_hidden_value?: boolean;
  created_by?: string;
}

const PATIENCE: Patience = { timeoutMs: 30_000, pausesMs: [250, 1000, 2000, 4000] };
const PAGE_SIZE = 1000;
const PASSING_STATUS = [408, 429, 500, 502, 503, 504];
const TLS_FAILURE = /CERT|SELF_SIGNED|UNABLE_TO_VERIFY|EPROTO/;

/** The secrets of a Cloudify Manager, through its REST API. */
export class ManagerSecrets implements Secrets {
  private readonly http: AxiosInstance;
  private failovers = 0;

  constructor(
    private readonly connection: ManagerConnection,
    private readonly patience = PATIENCE,
  ) {
    const { tenant, executionToken, login, caFile } = connection;
    this.http = axios.create({
      headers: { Tenant: tenant, ...(executionToken && { "Execution-Token": executionToken }) },
      auth: login,
      httpsAgent: caFile ? new Agent({ ca: readFileSync(caFile) }) : undefined,
      timeout: patience.timeoutMs,
      // The token goes to the manager and nowhere else.
      maxRedirects: 0,
      proxy: false,
      validateStatus: null,
    });
  }

  async get(key: string): Promise<string | undefined> {
    const { status, data } = await this.request<StoredSecret>({ url: pathOf(key) }, 404);
    if (status === 404) return undefined;
    if (data.is_hidden_value && data.value === "") throw hiddenFromUser(key, data.created_by);
    // A secret with a schema comes back parsed.
    return typeof data.value === "string" ? data.value : JSON.stringify(data.value);
  }

  async set(key: string, value: string): Promise<void> {
    if ((await this.request(put(key, value), 409)).status !== 409) return;
    // A PUT would neither hide a secret that exists, nor ask whether this user may replace it.
    const data = { value, ...(isPrivate(key) && { is_hidden_value: true }) };
    await this.request({ method: "PATCH", url: pathOf(key), data });
  }

  async create(key: string, value: string): Promise<boolean> {
    const failovers = this.failovers;
    if ((await this.request(put(key, value), 409)).status !== 409) return true;
    // The conflict may be with an attempt of our own whose answer was lost.
    return this.failovers > failovers && (await this.get(key)) === value;
  }

  async delete(key: string): Promise<void> {
    await this.request({ method: "DELETE", url: pathOf(key) }, 404);
  }

  async keys(): Promise<string[]> {
    const keys: string[] = [];
    for (;;) {
      const params = { _include: "key", _sort: "key", _offset: keys.length, _size: PAGE_SIZE };
      const { data } = await this.request<{ items: { key: string }[]; metadata: { pagination: { total: number } } }>({
        url: "secrets",
        params,
      });
      keys.push(...data.items.map(({ key }) => key));
      if (data.items.length === 0 || keys.length >= data.metadata.pagination.total) return keys;
    }
  }

  /** Axios's own errors hold the request, with its token and value, so none of them leaves this method. */
  private async request<T>(config: AxiosRequestConfig, alsoFine?: number): Promise<AxiosResponse<T>> {
    const { urls } = this.connection;
    const what = `${config.method ?? "GET"} ${config.url}`;
    for (let attempt = 0; ; attempt++) {
      const url = urls[this.failovers % urls.length];
      const response = await this.http
        .request<T>({ ...config, baseURL: `${url}/api/v3.1/` })
        .catch((error: NodeJS.ErrnoException) => {
          if (!TLS_FAILURE.test(error.code ?? "")) return messageOf(error) || String(error.code);
          throw new KubewrightError({
            code: "manager-untrusted",
            message: `The manager at ${url} cannot be verified: ${messageOf(error)}`,
            advice: "Check the CA certificate that LOCAL_REST_CERT_FILE names.",
          });
        });
      if (typeof response !== "string") {
        if (response.status < 300 || response.status === alsoFine) return response;
        if (!PASSING_STATUS.includes(response.status)) throw refusal(`${what} got ${describe(response)} from ${url}.`);
      }
      this.failovers++;
      const pause = this.patience.pausesMs[attempt];
      if (pause === undefined) {
        throw new Retry(
          `${what} failed at ${url}: ${typeof response === "string" ? response : describe(response)}`,
          15,
        );
      }
      await sleep(pause);
    }
  }
}

function pathOf(key: string): string {
  if (/^[A-Za-z][\w.~-]{0,255}$/.test(key)) return `secrets/${key}`;
  throw new KubewrightError({
    code: "bad-secret-name",
    message: `A Cloudify Manager cannot have a secret named "${key}".`,
    advice: 'Begin the name, or secret_prefix, with a letter, and use only letters, digits, "-", "." and "_".',
  });
}

/** Every viewer of a tenant can read a secret that is not hidden, so only what gives no access stays visible. */
function isPrivate(key: string): boolean {
  return !/(kubernetes_master_ip|kubernetes_master_port|bootstrap_hash|kubewright_owner)$/.test(key);
}

function put(key: string, value: string): AxiosRequestConfig {
  return { method: "PUT", url: pathOf(key), data: { value, is_hidden_value: isPrivate(key) } };
}

function hiddenFromUser(key: string, creator = "its creator"): KubewrightError {
  return new KubewrightError({
    code: "secret-hidden",
    message: `The secret ${key} is hidden from the user who started this execution.`,
    advice: `Run the workflow as ${creator}, or as a user who has the role manager in this tenant.`,
  });
}

/** The manager's message is left out, because it can quote the value. */
function describe({ status, data }: AxiosResponse<unknown>): string {
  const code = (data as { error_code?: unknown } | null)?.error_code;
  return typeof code === "string" ? `HTTP ${status} (${code})` : `HTTP ${status}`;
}

function refusal(message: string): KubewrightError {
  return new KubewrightError({
    code: "manager-refused",
    message,
    advice:
      "Check that the user who started the execution may write secrets. A hidden one is for its creator and the tenant's managers.",
  });
}
