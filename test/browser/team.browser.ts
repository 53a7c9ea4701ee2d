import { describe, it } from "mocha";
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import type { Page } from "playwright-core";
import { startReceiver } from "../server/receiver.js";
import { badge, row, signIn } from "./chromium.js";
import { useFixture } from "./fixture.js";
import { PASSWORD } from "./server.js";

async function submit(page: Page, opener: string, fields: Record<string, string>, verb: string): Promise<void> {
  await page.getByRole("button", { name: opener }).click();
  const dialog = page.getByRole("dialog");
  for (const [label, text] of Object.entries(fields)) {
    const control = dialog.getByLabel(label, { exact: true });
    await (label === "Role" ? control.selectOption(text) : control.fill(text));
  }
  await dialog.getByRole("button", { name: verb }).click();
}

async function offered(page: Page): Promise<string[]> {
  return (await page.locator(".heading .button").allInnerTexts()).map((text) => text.trim());
}

describe("a team in the dashboard", () => {
  const fixture = useFixture();

  it("offers a viewer, made with the CLI, no action, until an admin makes them an operator", async () => {
    const command = ["dist/bin/kubewright.js", "users", "create", "vera", "--role", "viewer"];
    const env = { ...process.env, KUBEWRIGHT_HOME: fixture.server.home };
    assert.equal(
      spawnSync(process.execPath, command, { env, input: `${PASSWORD}\n`, encoding: "utf8" }).stdout,
      "Created the viewer vera.\n",
    );
    await fixture.server.install("shared");
    const page = await fixture.open("/secrets", "vera");
    await page.getByText("This page needs the role admin.").waitFor();
    await page.goto("/deployments/shared");
    await badge(page, "Healthy").waitFor();
    assert.deepEqual(await offered(page), []);

    const admin = await fixture.open("/users");
    await submit(admin, "Change vera", { Role: "operator" }, "Save");
    await page.getByRole("link", { name: "Backup" }).click();
    await page.getByRole("button", { name: "Show the plan" }).waitFor();
    assert.deepEqual(await offered(page), ["Scale", "Heal", "Upgrade", "Backup", "Verify"]);
    assert.equal(await page.getByLabel("file").count(), 0);
    await page.getByRole("link", { name: "Scale" }).click();
    await page.getByRole("button", { name: "Run scale" }).click();
    await badge(page, "Completed").waitFor();

    await admin.getByRole("link", { name: "Audit" }).click();
    await row(admin, "Audit", "scale on shared").getByText("vera").waitFor();
    await row(admin, "Audit", "users create vera").waitFor();
    await admin.getByRole("link", { name: "Users" }).click();
    await submit(admin, "Delete vera", {}, "Delete");
    await page.getByRole("heading", { name: "Sign in" }).waitFor();
  });

  it("lets a new user change the password, and make and revoke a token", async () => {
    const page = await fixture.open("/users");
    await submit(page, "New user", { Name: "otto", Password: PASSWORD }, "Save");
    await row(page, "Users", "otto").waitFor();
    await page.getByRole("button", { name: "Sign out" }).click();
    await page.getByRole("heading", { name: "Sign in" }).waitFor();
    await signIn(page, PASSWORD, "otto");
    await page.getByRole("link", { name: "otto" }).click();
    await submit(
      page,
      "Change the password",
      { "Present password": PASSWORD, "New password": "a better password" },
      "Save",
    );
    await submit(page, "New API token", { Name: "prometheus" }, "Create");
    const headers = { authorization: `Bearer ${await page.getByText(/^kwt_/).innerText()}` };
    const scrape = async () => (await fetch(`${fixture.server.url}/metrics`, { headers })).status;
    assert.equal(await scrape(), 200);
    await page.keyboard.press("Escape");
    await submit(page, "Revoke prometheus", {}, "Revoke");
    await page.getByText("No API tokens").waitFor();
    assert.equal(await scrape(), 401);
  });

  it("adds a webhook and tests it", async () => {
    const receiver = await startReceiver();
    const page = await fixture.open("/webhooks");
    await submit(page, "New webhook", { Name: "chat", URL: receiver.url }, "Save");
    await page.getByRole("button", { name: "Test chat" }).click();
    await badge(page, "Delivered").waitFor();
    assert.deepEqual(
      receiver.alerts.map(({ event }) => event),
      ["test"],
    );
    receiver.close();
  });
});
