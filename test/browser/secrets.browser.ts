import { describe, it } from "mocha";
import assert from "node:assert/strict";
import { assertAccessible, row } from "./chromium.js";
import { useFixture } from "./fixture.js";

describe("secrets in the dashboard", () => {
  const fixture = useFixture();

  it("creates, shows on request, changes and deletes one", async () => {
    const page = await fixture.open("/secrets");
    const dialog = page.getByRole("dialog");
    await page.getByText("No secrets yet").waitFor();
    await page.getByRole("button", { name: "New secret" }).click();
    await dialog.getByLabel("Name").fill("ssh_key");
    await dialog.getByLabel("Value").fill("first line\nsecond line\n");
    await assertAccessible(page);
    await dialog.getByRole("button", { name: "Save" }).click();
    await row(page, "Secrets", "ssh_key").waitFor();
    assert.equal((await fixture.server.api("GET", "/secrets/ssh_key")).value, "first line\nsecond line\n");
    assert.doesNotMatch(await page.content(), /second line/);

    await page.getByRole("button", { name: "Show ssh_key" }).click();
    await dialog.getByText("second line").waitFor();
    await page.keyboard.press("Escape");
    await page.locator("dialog").waitFor({ state: "detached" });
    await page.locator('[aria-label="Show ssh_key"]:focus').waitFor();
    assert.doesNotMatch(await page.content(), /second line/);
    await assertAccessible(page);

    await page.getByRole("button", { name: "Change ssh_key" }).click();
    await dialog.getByLabel("Value").fill("another");
    await dialog.getByRole("button", { name: "Save" }).click();
    await dialog.waitFor({ state: "detached" });
    assert.equal((await fixture.server.api("GET", "/secrets/ssh_key")).value, "another");

    await page.getByRole("button", { name: "Delete ssh_key" }).click();
    await dialog.getByRole("button", { name: "Delete" }).click();
    await page.getByText("No secrets yet").waitFor();
  });

  it("names what uses one before it is deleted", async () => {
    await fixture.server.api("PUT", "/secrets/motto", { value: "Onward" });
    await fixture.server.install("reader", { motto: { get_secret: "motto" } });
    const page = await fixture.open("/secrets");
    await page.getByRole("button", { name: "Delete motto" }).click();
    await page.getByRole("dialog").getByText("It is used by the deployment reader.").waitFor();
  });

  it("does not overwrite one by making it again", async () => {
    await fixture.server.api("PUT", "/secrets/kept", { value: "old" });
    const page = await fixture.open("/secrets");
    const dialog = page.getByRole("dialog");
    await page.getByRole("button", { name: "New secret" }).click();
    await dialog.getByLabel("Name").fill("kept");
    await dialog.getByLabel("Value").fill("new");
    await dialog.getByRole("button", { name: "Save" }).click();
    await dialog
      .getByRole("alert")
      .filter({ hasText: /kept.*Choose another name/ })
      .waitFor();
    assert.equal((await fixture.server.api("GET", "/secrets/kept")).value, "old");
  });
});
