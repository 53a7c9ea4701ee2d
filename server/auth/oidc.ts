import * as client from "openid-client";
import * as z from "zod";
import { isMapping, own } from "../../orchestrator/dsl/values.js";
import { KubewrightError, messageOf } from "../../plugin/errors.js";
import { ROLES, type Role } from "./roles.js";

export interface OidcSettings {
  issuer: URL;
  clientId: string;
  /** Without one, the client is public, and PKCE alone protects the code. */
  clientSecret?: string;
  redirectUri: URL;
  scope: string;
  /** The claim that lists a user's groups. */
  claim: string;
  groups: Record<Role, string[]>;
}

/** What the browser keeps while it is at the provider. */
export const Attempt = z.object({ state: z.string(), nonce: z.string(), verifier: z.string() });
export type Attempt = z.infer<typeof Attempt>;

export interface Identity {
  id: string;
  name: string;
  /** The highest that the user's groups give. */
  role: Role | undefined;
}

/** The authorization code flow, with PKCE. */
export class Oidc {
  #configuration: client.Configuration | undefined;

  constructor(readonly settings: OidcSettings) {}

  async begin(): Promise<{ url: URL; attempt: Attempt }> {
    const [state, nonce, verifier] = [client.randomState(), client.randomNonce(), client.randomPKCECodeVerifier()];
    const url = client.buildAuthorizationUrl(await this.#discover().catch(explain), {
      redirect_uri: this.settings.redirectUri.href,
      scope: this.settings.scope,
      code_challenge: await client.calculatePKCECodeChallenge(verifier),
      code_challenge_method: "S256",
      state,
      nonce,
    });
    return { url, attempt: { state, nonce, verifier } };
  }

  /** `query` is that of the address to which the provider sent the browser back. */
  async finish(query: string, attempt: Attempt): Promise<Identity> {
    const claims = await this.#claims(query, attempt).catch(explain);
    const { claim, groups, issuer } = this.settings;
    // Some providers let users enter any address.
    const given: unknown[] = claim === "email" && claims.email_verified !== true ? [] : [claimIn(claims, claim)].flat();
    const name = [claims.preferred_username, claims.email].find((each) => typeof each === "string");
    return {
      id: `${issuer.href} ${claims.sub}`,
      name: name ?? claims.sub,
      role: ROLES.findLast((role) => groups[role].some((group) => given.includes(group))),
    };
  }

  async #claims(
    query: string,
    { state, nonce, verifier }: Attempt,
  ): Promise<Record<string, unknown> & { sub: string }> {
    const configuration = await this.#discover();
    const checks = { expectedState: state, expectedNonce: nonce, pkceCodeVerifier: verifier };
    const answer = new URL(`?${query}`, this.settings.redirectUri);
    const tokens = await client.authorizationCodeGrant(configuration, answer, checks);
    const claims = tokens.claims();
    if (!claims) throw new Error("it sent no ID token");
    if (claimIn(claims, this.settings.claim) !== undefined || !configuration.serverMetadata().userinfo_endpoint)
      return claims;
    return { ...(await client.fetchUserInfo(configuration, tokens.access_token, claims.sub)), ...claims };
  }

  /** On first use, so that the server starts, and passwords work, while the provider is down. */
  async #discover(): Promise<client.Configuration> {
    const { issuer, clientId, clientSecret } = this.settings;
    const authentication = clientSecret ? client.ClientSecretBasic(clientSecret) : client.None();
    const execute = [client.enableNonRepudiationChecks];
    if (issuer.protocol === "http:") execute.push(client.allowInsecureRequests);
    return (this.#configuration ??= await client.discovery(issuer, clientId, {}, authentication, { execute }));
  }
}

/** A name with dots is one claim, as a URL is, or else a path, as in Keycloak's `realm_access.roles`. */
export function claimIn(claims: Record<string, unknown>, name: string): unknown {
  const descend = (value: unknown, key: string) => (isMapping(value) ? own(value, key) : undefined);
  return own(claims, name) ?? name.split(".").reduce<unknown>(descend, claims);
}

function explain(error: unknown): never {
  const { error: code, cause } = error as { error?: string; cause?: unknown };
  const causes = [messageOf(error), code, cause instanceof Error && cause.message].filter(Boolean).join(": ");
  throw new KubewrightError({
    code: "unauthorized",
    message: `The identity provider did not confirm a user: ${causes}`,
  });
}
