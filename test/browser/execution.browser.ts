import { describe, it } from "mocha";
import assert from "node:assert/strict";
import { assertAccessible, badge, row } from "./chromium.js";
import { useFixture } from "./fixture.js";

describe("an execution in the dashboard", () => {
  const fixture = useFixture();

  it("shows steps live, and can be cancelled and resumed", async () => {
    fixture.server.cause("hold");
    const page = await fixture.open(`/executions/${await fixture.server.beginInstall("held")}`);
    await row(page, "Timeline", "192.0.2.21").getByRole("img", { name: "worker configure: running" }).waitFor();
    await page.getByRole("button", { name: "Cancel", exact: true }).click();
    await badge(page, "Cancelled").waitFor();
    fixture.server.mend("hold");
    await page.getByRole("button", { name: "Resume" }).click();
    await badge(page, "Completed").waitFor();
    await row(page, "Timeline", "192.0.2.21").getByRole("img", { name: "worker configure: done" }).waitFor();
  });

  it("puts the failing step and its advice at the top", async () => {
    fixture.server.cause("join-192.0.2.22");
    await fixture.server.install("failing");
    fixture.server.mend("join-192.0.2.22");
    const page = await fixture.open("/deployments/failing");
    await page.locator('[data-machine="192.0.2.22"][data-tone=warn]').waitFor();
    await page.getByRole("link", { name: "Open the execution" }).click();
    await page
      .getByRole("alert")
      .filter({ hasText: /192\.0\.2\.22: join: Port 10250 is in use.*Stop what listens there/ })
      .filter({ hasText: "port-in-use" })
      .waitFor();
    await row(page, "Timeline", "192.0.2.22").getByRole("img", { name: "worker configure: failed" }).waitFor();
    await assertAccessible(page);
  });

  it("filters and searches a long log, of which only the part in view exists", async () => {
    const page = await fixture.open(
      `/executions/${await fixture.server.install("chatty", { log_lines: 6000, motto: "Onward" })}`,
    );
    await page.getByText(/ of 12,\d{3}$/).waitFor();
    assert.ok((await page.getByRole("table", { name: "Log" }).getByRole("row").count()) < 60);
    await page.getByRole("group", { name: "Log" }).press("Home");
    await page.getByRole("table", { name: "Log" }).locator('[aria-rowindex="2"]').waitFor();

    await page.getByLabel("Search the log").fill("line 4321 ");
    await page.getByText(/^2 of /).waitFor();
    await page.getByRole("table", { name: "Timeline" }).getByRole("button", { name: "192.0.2.22" }).click();
    await page.getByText(/^1 of /).waitFor();
    await page.reload();
    await page.getByRole("button", { name: "Line 4321 from 192.0.2.22" }).click();
    await page.getByRole("dialog", { name: "192.0.2.22: worker configure" }).waitFor();
    await page.keyboard.press("Escape");

    await page.getByLabel("Search the log").fill("");
    await page.getByLabel("Level").selectOption("warning");
    await page.getByText(/^1 of /).waitFor();
    await row(page, "Log", "Mind the motto").waitFor();
  });

  it("says when there is no such execution", async () => {
    const page = await fixture.open("/executions/unheard-of");
    await page.getByRole("alert").filter({ hasText: "unheard-of" }).waitFor();
  });
});
