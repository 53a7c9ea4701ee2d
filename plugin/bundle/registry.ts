/** Reads one repository of an OCI registry. */
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { KubewrightError } from "../errors.js";
import { expandHome } from "../home.js";
import { request, type Reply } from "./download.js";
import type { Reference } from "./reference.js";

/** The base64 `user:password` that `docker login` stores when it has no credential helper. */
async function storedLogin(host: string): Promise<string | undefined> {
  const file = join(process.env.DOCKER_CONFIG || expandHome("~/.docker"), "config.json");
  const config = await readFile(file, "utf8")
    .then((text) => JSON.parse(text) as { auths?: Record<string, { auth?: string }> })
    .catch(() => undefined);
  const hostOf = (key: string): string => key.replace(/^https?:\/\/|\/.*/g, "").replace(/^index\.docker/, "docker");
  return Object.entries(config?.auths ?? {}).find(([key]) => hostOf(key) === host)?.[1].auth;
}

export class Repository {
  private authorization?: string;

  constructor(
    readonly reference: Reference,
    private readonly mirror: string | undefined,
    private readonly signal: AbortSignal,
  ) {}

  /** `path` is manifests/TARGET or blobs/DIGEST. Logs in when asked to, and so again when a token has expired. */
  async get<T>(path: string, accept: string, use: (url: string, reply: Reply) => Promise<T>): Promise<T> {
    const { registry, repository } = this.reference;
    const origin = this.mirror ?? `https://${registry === "docker.io" ? "registry-1.docker.io" : registry}`;
    // `ns` tells a mirror which registry is meant, as containerd does.
    const url = `${origin}/v2/${repository}/${path}${this.mirror ? `?ns=${registry}` : ""}`;
    for (const last of [false, true]) {
      const headers = { Accept: accept, ...(this.authorization && { Authorization: this.authorization }) };
      const answer = await request(url, headers, this.signal, async (reply) => {
        if (reply.status !== 401 && reply.status !== 403) return { value: await use(url, reply) };
        return { challenge: reply.header("www-authenticate") ?? "" };
      });
      if (answer.challenge === undefined) return answer.value;
      if (!last) this.authorization = await this.logIn(answer.challenge);
    }
    throw this.denied();
  }

  private async logIn(challenge: string): Promise<string | undefined> {
    const login = await storedLogin(this.mirror ? new URL(this.mirror).host : this.reference.registry);
    const basic = login && `Basic ${login}`;
    const parameter = (name: string): string | undefined => new RegExp(`\\b${name}="([^"]*)"`).exec(challenge)?.[1];
    const realm = parameter("realm");
    if (!/^bearer /i.test(challenge) || !realm || !URL.canParse(realm)) return basic;
    const url = new URL(realm);
    const service = parameter("service");
    if (service) url.searchParams.set("service", service);
    url.searchParams.set("scope", parameter("scope") ?? `repository:${this.reference.repository}:pull`);
    return request(url.href, basic ? { Authorization: basic } : {}, this.signal, async ({ status, body }) => {
      if (status !== 200) throw this.denied();
      const { token, access_token } = (await json(body)) as { token?: string; access_token?: string };
      return `Bearer ${token ?? access_token}`;
    });
  }

  private denied(): KubewrightError {
    return new KubewrightError({
      code: "bundle-image-denied",
      message: `The registry refuses ${this.reference.name}: it is private or does not exist.`,
      advice: "Check the name. For a private image, put a login under auths in ~/.docker/config.json.",
    });
  }
}
