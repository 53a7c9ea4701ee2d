import axios from "axios";
import { setTimeout as sleep } from "node:timers/promises";
import * as z from "zod";
import type { Manager } from "../../orchestrator/manager/manager.js";
import { KubewrightError, messageOf } from "../../plugin/errors.js";

export const EVENTS = [
  "workflow-failed",
  "auto-heal",
  "quorum-lost",
  "backup-overdue",
  "certificates-expiring",
] as const;

export interface Alert {
  event: (typeof EVENTS)[number] | "test";
  status: "firing" | "resolved";
  deployment_id?: string;
  execution_id?: string;
  /** Chat services show this field. */
  text: string;
}

export const WebhookRequest = z.strictObject({
  url: z.url({ protocol: /^https?$/, error: "must be an http or https URL" }),
  events: z
    .array(z.enum(EVENTS))
    .min(1, "must name at least one event")
    .default([...EVENTS]),
});

const PREFIX = "serve/webhook/";
const Webhook = z.object({
  version: z.literal(1),
  name: z.string(),
  host: z.string(),
  events: z.array(z.string()),
  /** The URL of a chat service's hook is a credential, so it is kept as a secret. */
  url_secret: z.string(),
  last_delivery: z.object({ time: z.string(), error: z.string().nullable() }).optional(),
});
type Webhook = z.infer<typeof Webhook>;

const TIMEOUT_MS = 10_000;

export class Webhooks {
  readonly #closing = new AbortController();

  constructor(
    private readonly manager: Pick<Manager, "settings" | "secrets">,
    private readonly retryAfterMs = [5000, 60_000, 600_000],
  ) {}

  list(): Webhook[] {
    return this.manager.settings.keys(PREFIX).map((key) => this.#get(key.slice(PREFIX.length)));
  }

  create(name: string, { url, events }: z.infer<typeof WebhookRequest>): Webhook {
    if (!/^[\w.-]{1,64}$/.test(name)) {
      const advice = "Use up to 64 letters, digits, dots, dashes and underscores.";
      throw new KubewrightError({ code: "bad-id", message: `"${name}" cannot name a webhook.`, advice });
    }
    if (this.#exists(name)) {
      const advice = "Choose another name.";
      throw new KubewrightError({ code: "already-exists", message: `The webhook ${name} exists already.`, advice });
    }
    const webhook: Webhook = { version: 1, name, host: new URL(url).host, events, url_secret: `webhook.${name}` };
    this.manager.secrets.create(webhook.url_secret, url, { hidden: true });
    this.manager.settings.set(PREFIX + name, webhook);
    return webhook;
  }

  delete(name: string): void {
    const { settings, secrets } = this.manager;
    const { url_secret } = this.#get(name);
    settings.delete(PREFIX + name);
    if (secrets.list().some(({ key }) => key === url_secret)) secrets.delete(url_secret);
  }

  async test(name: string): Promise<Webhook> {
    await this.#post(name, { event: "test", status: "firing", text: "This is a test from kubewright." }, new Date());
    return this.#get(name);
  }

  /** Delivers to each webhook that wants the event, and tries again where that fails. */
  async send(alert: Alert): Promise<void> {
    const time = new Date();
    const deliver = async ({ name }: Webhook) => {
      for (const pause of [0, ...this.retryAfterMs]) {
        await sleep(pause, undefined, { signal: this.#closing.signal });
        if (await this.#post(name, alert, time)) return;
      }
      console.error(`The webhook ${name} did not take this alert: ${alert.text}`);
    };
    await Promise.allSettled(
      this.list()
        .filter(({ events }) => events.includes(alert.event))
        .map(deliver),
    );
  }

  close(): void {
    this.#closing.abort();
  }

  async #post(name: string, alert: Alert, time: Date): Promise<boolean> {
    const { url_secret } = this.#get(name);
    let error: string | null = null;
    try {
      const signal = AbortSignal.any([this.#closing.signal, AbortSignal.timeout(TIMEOUT_MS)]);
      const options = { signal, maxRedirects: 0, maxContentLength: 2 ** 20 };
      await axios.post(this.manager.secrets.get(url_secret).value, { ...alert, time }, options);
    } catch (cause) {
      error = describeFailure(cause);
    }
    this.#closing.signal.throwIfAborted();
    const last_delivery = { time: new Date().toISOString(), error };
    this.manager.settings.set(PREFIX + name, { ...this.#get(name), last_delivery });
    return error === null;
  }

  #exists(name: string): boolean {
    return this.manager.settings.get(PREFIX + name) !== undefined;
  }

  #get(name: string): Webhook {
    if (this.#exists(name)) return Webhook.parse(this.manager.settings.get(PREFIX + name));
    throw new KubewrightError({ code: "not-found", message: `There is no webhook ${name}.` });
  }
}

/** It never quotes the URL. */
function describeFailure(error: unknown): string {
  if (!axios.isAxiosError(error)) return messageOf(error);
  if (error.response) return `The receiver answered with status ${error.response.status}.`;
  if (axios.isCancel(error)) return `The receiver did not answer within ${TIMEOUT_MS / 1000} seconds.`;
  return `The receiver could not be reached (${(error as { code?: string }).code}).`;
}
