/** A real OpenID Connect provider on the lab's gateway, with a certificate that only its own CA file vouches for. */
import axios from "axios";
import { execFileSync } from "node:child_process";
import { generateKeyPairSync } from "node:crypto";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { Agent, createServer } from "node:https";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import Provider from "oidc-provider";
import { GATEWAY } from "../../lab/system/layout.js";

export interface LabProvider {
  issuer: string;
  caFile: string;
  /** Signs the user in by the authorization code flow, and returns the ID token. */
  signIn(user: string, client?: string): Promise<string>;
  close(): void;
}

const REDIRECT = "http://localhost:8000/";
const SECRET = "only for this test";

/** Its clients are `kubernetes` and `other`. */
export async function startProvider(folder: string, groups: Record<string, string[]>): Promise<LabProvider> {
  const [keyFile, caFile] = [join(folder, "provider.key"), join(folder, "provider.crt")];
  const request = `req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=provider -addext subjectAltName=IP:${GATEWAY}`;
  execFileSync("openssl", [...request.split(" "), "-keyout", keyFile, "-out", caFile], { stdio: "ignore" });
  const server = createServer({ key: readFileSync(keyFile), cert: readFileSync(caFile) });
  await once(server.listen(0, GATEWAY), "listening");
  const issuer = `https://${GATEWAY}:${(server.address() as AddressInfo).port}`;
  const provider = new Provider(issuer, {
    clients: ["kubernetes", "other"].map((client_id) => ({
      client_id,
      client_secret: SECRET,
      redirect_uris: [REDIRECT],
    })),
    jwks: { keys: [generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({ format: "jwk" })] },
    claims: { openid: ["sub", "groups"] },
    cookies: { keys: [SECRET] },
    pkce: { required: () => false },
    ttl: { Interaction: 600, Grant: 600, Session: 600, AccessToken: 600, IdToken: 600 },
    features: { devInteractions: { enabled: false } },
    findAccount: (_, sub) => ({ accountId: sub, claims: () => ({ sub, groups: groups[sub] }) }),
  });
  const handle = provider.callback();
  server.on("request", async (request, response) => {
    if (!request.url?.startsWith("/interaction/")) return handle(request, response);
    const { params } = await provider.interactionDetails(request, response);
    const accountId = String(params.login_hint);
    const grant = new provider.Grant({ accountId, clientId: String(params.client_id) });
    grant.addOIDCScope("openid");
    const consent = { grantId: await grant.save() };
    await provider.interactionFinished(request, response, { login: { accountId }, consent });
  });

  const httpsAgent = new Agent({ ca: readFileSync(caFile) });
  const http = axios.create({ baseURL: issuer, httpsAgent, proxy: false, maxRedirects: 0 });
  async function signIn(login_hint: string, client_id = "kubernetes"): Promise<string> {
    const query = { client_id, login_hint, redirect_uri: REDIRECT, response_type: "code", scope: "openid" };
    const cookies: string[] = [];
    let location = `/auth?${new URLSearchParams(query)}`;
    while (!location.startsWith(REDIRECT)) {
      const options = { headers: { cookie: cookies.join("; ") }, validateStatus: (status: number) => status === 303 };
      const { headers } = await http.get(location, options);
      cookies.unshift(...(headers["set-cookie"] ?? []).map((cookie) => cookie.split(";")[0]!));
      location = String(headers.location);
    }
    const code = new URL(location).searchParams.get("code") ?? "";
    const form = new URLSearchParams({ grant_type: "authorization_code", code, redirect_uri: REDIRECT });
    const auth = { username: client_id, password: encodeURIComponent(SECRET) };
    return (await http.post<{ id_token: string }>("/token", form, { auth })).data.id_token;
  }
  return { issuer, caFile, signIn, close: () => server.close().closeAllConnections() };
}
