import { after, before, describe, it } from "mocha";
import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import Provider from "oidc-provider";
import type { Page } from "playwright-core";
import { badge } from "./chromium.js";
import { useFixture } from "./fixture.js";

describe("sign-in by OIDC, against oidc-provider", () => {
  const fixture = useFixture();
  const listener = createServer();
  const groups: Record<string, string[]> = { olga: ["staff", "sre"], guest: ["visitors"] };

  before(async () => {
    await once(listener.listen(0, "127.0.0.2"), "listening");
    // To the browser, two addresses are two sites, as a real provider and the server would be.
    const issuer = `http://127.0.0.2:${(listener.address() as AddressInfo).port}`;
    const { server } = fixture;
    const provider = new Provider(issuer, {
      clients: [{ client_id: "kw", client_secret: "s3cret", redirect_uris: [`${server.url}/api/v3.1/oidc/callback`] }],
      claims: { profile: ["preferred_username", "groups"] },
      cookies: { keys: ["only for this test"] },
      ttl: { Interaction: 600, Grant: 600, Session: 600, AccessToken: 600, IdToken: 600 },
      features: { devInteractions: { enabled: false } },
      findAccount: (_, sub) => ({
        accountId: sub,
        claims: () => ({ sub, preferred_username: sub, groups: groups[sub] }),
      }),
    });
    const handle = provider.callback();
    listener.on("request", async (request, response) => {
      const { pathname, searchParams } = new URL(request.url!, issuer);
      if (!pathname.startsWith("/interaction/")) return handle(request, response);
      const accountId = searchParams.get("as");
      if (!accountId)
        return response
          .setHeader("content-type", "text/html")
          .end('<a href="?as=olga">olga</a> <a href="?as=guest">guest</a>');
      const grant = new provider.Grant({ accountId, clientId: "kw" });
      grant.addOIDCScope("openid profile email");
      await provider.interactionFinished(request, response, {
        login: { accountId },
        consent: { grantId: await grant.save() },
      });
    });
    fixture.otherOrigins.push(issuer);
    server.options = [
      "--public-url",
      server.url,
      "--oidc-issuer",
      issuer,
      "--oidc-client-id",
      "kw",
      "--oidc-viewers",
      "staff",
      "--oidc-operators",
      "sre",
    ];
    server.environment.KUBEWRIGHT_OIDC_CLIENT_SECRET = "s3cret";
    await server.stop();
    await server.start();
  });
  after(() => listener.close());

  async function signIn(name: string, path = "/account"): Promise<Page> {
    const page = await fixture.visit(path);
    if (path === "/account") await page.getByRole("link", { name: "Use single sign-on" }).click();
    await page.getByRole("link", { name }).click();
    return page;
  }

  it("gives the highest role of the user's groups, and returns to the view that was asked for", async () => {
    const page = await signIn("olga");
    await page.getByRole("heading", { name: "oidc:olga" }).waitFor();
    await badge(page, "operator").waitFor();
    assert.equal((await page.request.get("/api/v3.1/secrets")).status(), 403);
  });

  it("returns only to this server", async () => {
    const page = await signIn("olga", `/api/v3.1/oidc/start?to=${fixture.otherOrigins[0]!.replace("http:", "")}`);
    await page.getByRole("heading", { name: "Deployments" }).waitFor();
  });

  it("refuses an answer to a sign-in that this browser did not begin", async () => {
    const page = await fixture.visit("/api/v3.1/oidc/start");
    await page.context().clearCookies({ name: /^kubewright/ });
    await page.getByRole("link", { name: "olga" }).click();
    await page.getByText("The identity provider did not confirm who you are.").waitFor();
  });

  it("refuses a user with no role, and ends the sessions of one who has lost it", async () => {
    const earlier = await signIn("olga");
    await badge(earlier, "operator").waitFor();
    groups.olga = [];
    for (const name of ["guest", "olga"])
      await (await signIn(name)).getByText("None of your groups has a role here.").waitFor();
    assert.equal((await earlier.request.get("/api/v3.1/deployments")).status(), 401);
  });
});
