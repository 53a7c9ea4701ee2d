import { describe, it } from "mocha";
import assert from "node:assert/strict";
import { join } from "node:path";
import type { Page } from "playwright-core";
import { assertAccessible, signIn } from "./chromium.js";
import { useFixture } from "./fixture.js";
import { PASSWORD } from "./server.js";

/** With SCREENSHOTS set to a folder, each view is saved there at both widths and in both themes. */
async function inspect(page: Page, name: string): Promise<void> {
  for (const width of process.env.SCREENSHOTS ? [1280, 390] : []) {
    await page.setViewportSize({ width, height: 800 });
    for (const colorScheme of ["light", "dark"] as const) {
      await page.emulateMedia({ colorScheme });
      await page.screenshot({
        path: join(process.env.SCREENSHOTS!, `${name}-${width}-${colorScheme}.png`),
        fullPage: true,
      });
    }
  }
  await page.setViewportSize({ width: 390, height: 800 });
  const cutOff = `[document.documentElement, ...document.querySelectorAll(".top *, .field *, .heading *, .tabs *")]
    .filter((element) => Math.max(element.getBoundingClientRect().right, element.tagName === "HTML" && element.scrollWidth) > 390)
    .map((element) => element.outerHTML.slice(0, 80))`;
  assert.deepEqual(await page.evaluate(cutOff), [], name);
  await assertAccessible(page);
}

describe("every view of the dashboard", () => {
  const fixture = useFixture();

  it("fits a phone, and passes axe in both themes", async () => {
    const { server } = fixture;
    const execution = await server.install("prod");
    server.cause("kubelet-192.0.2.22");
    await server.api("POST", "/shipped-blueprints/cluster");
    await server.api("PUT", "/accounts/olga", { role: "operator", password: PASSWORD });
    await server.api("POST", "/api-tokens", { name: "prometheus", role: "viewer" });
    await server.api("PUT", "/webhooks/chat", { url: `${server.url}/hook` });
    const page = await fixture.visit("/");
    await page.getByLabel("Password").waitFor();
    await inspect(page, "sign-in");
    await signIn(page, PASSWORD);
    const views = [
      ["list", "/", "Unhealthy"],
      ["blueprints", "/new", "stand-in"],
      ["form", "/new/cluster", "master_hosts"],
      ["overview", "/deployments/prod", "364 days left"],
      ["outputs", "/deployments/prod/outputs", "endpoint"],
      ["inputs", "/deployments/prod/inputs", "worker_count"],
      ["workflows", "/deployments/prod/workflows", "Uninstall"],
      ["scale", "/deployments/prod/workflows/scale", "delta"],
      ["history", "/deployments/prod/history", "Completed"],
      ["execution", `/executions/${execution}`, "Slowest steps"],
      ["secrets", "/secrets", "webhook.chat"],
      ["users", "/users", "olga"],
      ["webhooks", "/webhooks", "None yet"],
      ["audit", "/audit", "PUT /accounts/olga"],
      ["account", "/account", "prometheus"],
    ] as const;
    for (const [name, path, text] of views) {
      await page.goto(path);
      await page.getByText(text).first().waitFor();
      await inspect(page, name);
    }
  });
});
