import type { AxeResults } from "axe-core";
import assert from "node:assert/strict";
import { existsSync, readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { delimiter, join } from "node:path";
import { chromium, type Browser, type Locator, type Page } from "playwright-core";

const FLAGS = [
  "--disable-gpu",
  "--disable-quic",
  "--no-first-run",
  "--disable-background-networking",
  "--disable-component-update",
  "--disable-sync",
];

export function launch(): Promise<Browser> {
  const candidates = (process.env.PATH ?? "")
    .split(delimiter)
    .flatMap((folder) => ["chromium", "chromium-browser"].map((name) => join(folder, name)));
  const executablePath = process.env.CHROMIUM ?? candidates.find((file) => existsSync(file));
  if (!executablePath) throw new Error("No chromium is on PATH. Install it, or name it in CHROMIUM.");
  return chromium.launch({ executablePath, args: FLAGS });
}

export async function signIn(page: Page, password: string, user = "admin"): Promise<void> {
  await page.getByLabel("User").fill(user);
  await page.getByLabel("Password").fill(password);
  await page.getByRole("button", { name: "Sign in" }).click();
  await page.getByRole("button", { name: "Sign out" }).waitFor();
}

/** Waits for the error that a form shows at a field. */
export async function errorAt(page: Page, label: string, text: string | RegExp): Promise<void> {
  const field = page.locator("label").getByText(label, { exact: true }).locator("../..");
  await field.locator("> .control > [role=alert]").filter({ hasText: text }).waitFor();
}

export function badge(scope: Page | Locator, label: string): Locator {
  return scope.locator(".badge").getByText(label, { exact: true });
}

export function row(page: Page, table: string, text: string): Locator {
  return page.getByRole("table", { name: table }).getByRole("row").filter({ hasText: text });
}

/** Runs axe on what the page shows now, in both themes. Any finding fails, whatever its impact. */
export async function assertAccessible(page: Page): Promise<void> {
  await page.evaluate(readFileSync(createRequire(import.meta.url).resolve("axe-core/axe.min.js"), "utf8"));
  for (const colorScheme of ["dark", "light"] as const) {
    await page.emulateMedia({ colorScheme });
    // Without `preload: false`, axe makes requests of its own.
    const { violations } = await page.evaluate<AxeResults>("axe.run({ preload: false, resultTypes: ['violations'] })");
    const findings = violations.flatMap(({ id, nodes }) =>
      nodes.map(({ html, failureSummary }) => `${colorScheme}: ${id}: ${html}: ${failureSummary}`),
    );
    assert.deepEqual(findings, []);
  }
}
