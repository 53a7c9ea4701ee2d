import { describe, it } from "mocha";
import assert from "node:assert/strict";
import { assertAccessible, signIn } from "./chromium.js";
import { useFixture } from "./fixture.js";
import { PASSWORD } from "./server.js";

describe("the dashboard's session", () => {
  const fixture = useFixture();

  it("refuses a wrong password, then opens the view that was asked for, all by keyboard", async () => {
    const page = await fixture.visit("/secrets");
    await page.locator("input[type=password]:focus").waitFor();
    await page.keyboard.type("wrong");
    await page.keyboard.press("Enter");
    await page.getByRole("alert").getByText("The user name or the password is wrong.").waitFor();
    await assertAccessible(page);
    await page.getByLabel("Password").fill(PASSWORD);
    await page.keyboard.press("Enter");
    await page.getByRole("heading", { name: "Secrets", exact: true }).waitFor();
  });

  it("keeps its cookie from scripts and from other sites", async () => {
    const page = await fixture.open("/");
    const cookies = await page.context().cookies();
    assert.deepEqual(
      cookies.map(({ httpOnly, sameSite }) => ({ httpOnly, sameSite })),
      [{ httpOnly: true, sameSite: "Strict" }],
    );
  });

  it("refuses a change that has the cookie but not the CSRF token", async () => {
    const page = await fixture.open("/");
    const put = (headers: Record<string, string>) =>
      page.request.put("/api/v3.1/secrets/forged", { data: { value: "x" }, headers });
    const { csrf_token } = await (await page.request.get("/api/v3.1/session")).json();
    assert.equal((await put({})).status(), 403);
    assert.equal((await put({ "X-CSRF-Token": "x".repeat(csrf_token.length) })).status(), 403);
    assert.equal((await put({ "X-CSRF-Token": csrf_token, "Sec-Fetch-Site": "same-site" })).status(), 403);
    assert.equal((await put({ "X-CSRF-Token": csrf_token })).status(), 200);
  });

  it("serves nothing but the page without a session", async () => {
    const page = await fixture.visit("/");
    assert.match((await page.request.get("/")).headers()["content-security-policy"] ?? "", /default-src 'none'/);
    for (const path of [
      "stream",
      "cluster-statuses",
      "shipped-blueprints",
      "deployments/a/kubeconfig",
      "deployments/a/status",
    ]) {
      assert.equal((await page.request.get(`/api/v3.1/${path}`)).status(), 401, path);
    }
  });

  it("ends on the server with signing out", async () => {
    const page = await fixture.open("/");
    const cookies = await page.context().cookies();
    await page.getByRole("button", { name: "Sign out" }).click();
    await page.getByRole("heading", { name: "Sign in" }).waitFor();
    await page.context().addCookies(cookies);
    assert.equal((await page.request.get("/api/v3.1/secrets")).status(), 401);
  });

  it("signs out in the first tab after a sign-in on a second", async () => {
    const page = await fixture.open("/");
    const cookies = await page.context().cookies();
    const second = await page.request.post("/api/v3.1/session", { data: { username: "admin", password: PASSWORD } });
    assert.equal(second.status(), 200);
    assert.deepEqual(await page.context().cookies(), cookies);
    await page.getByRole("button", { name: "Sign out" }).click();
    await page.getByRole("heading", { name: "Sign in" }).waitFor();
    assert.equal((await page.request.get("/api/v3.1/secrets")).status(), 401);
  });

  it("answers an unknown address with the page", async () => {
    const page = await fixture.open("/no/such/page");
    await page.getByRole("heading", { name: "Page not found" }).waitFor();
    assert.equal((await page.reload())?.status(), 404);
  });

  it("remembers the chosen theme", async () => {
    const page = await fixture.open("/");
    await page.getByRole("button", { name: "Use the dark theme" }).click();
    await page.reload();
    await page.getByRole("button", { name: "Use the light theme" }).waitFor();
    assert.equal(await page.evaluate("getComputedStyle(document.documentElement).colorScheme"), "dark");
  });

  it("survives a restart of the server, and goes on following changes", async () => {
    const page = await fixture.open("/");
    await page.getByText("Build your first cluster").waitFor();
    await fixture.server.stop();
    await page.getByText("Reconnecting").waitFor();
    await fixture.server.start();
    await page.getByText("Reconnecting").waitFor({ state: "detached" });
    await fixture.server.install("later");
    await page.getByRole("link", { name: "later" }).waitFor();
    await page.reload();
    await page.getByRole("link", { name: "later" }).waitFor();
  });

  it("ends when the password changes", async () => {
    const page = await fixture.open("/secrets");
    await fixture.server.stop();
    await fixture.server.start("another password");
    await signIn(page, "another password");
    await page.getByRole("heading", { name: "Secrets", exact: true }).waitFor();
  });
});
