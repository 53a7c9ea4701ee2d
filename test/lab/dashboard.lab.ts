import { after, before, describe, it } from "mocha";
import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import type { Browser, Page } from "playwright-core";
import { badge, launch, row, signIn } from "../browser/chromium.js";
import { PASSWORD, Server } from "../browser/server.js";
import { addressOf, eventually, labInputs, nameOf, on, readyNodes, useHosts } from "./harness/index.js";

const [MASTER, WORKER, SPARE] = [70, 71, 72];

describe("the dashboard, on a real cluster", function () {
  this.bail(true);
  useHosts([MASTER, WORKER, SPARE]);
  let server: Server;
  let browser: Browser;
  let page: Page;

  before(async () => {
    server = new Server();
    await server.start();
    browser = await launch();
    page = await browser.newPage({ baseURL: server.url, reducedMotion: "reduce" });
    page.setDefaultTimeout(600_000);
    await page.goto("/");
    await signIn(page, PASSWORD);
  });
  after(async () => {
    await browser?.close();
    if (!process.env.KEEP_LAB) return server.remove();
    await server.stop();
    console.log(`Kept KUBEWRIGHT_HOME=${server.home}`);
  });

  /** Fails with the page's own words if the request is refused or the execution fails. */
  async function run(button: string): Promise<void> {
    await page.getByRole("button", { name: button, exact: true }).click();
    const done = page.getByRole("link", { name: "Open the deployment" });
    await done.or(page.getByRole("alert")).first().waitFor();
    assert.deepEqual(await page.getByRole("alert").allInnerTexts(), []);
    await done.click();
  }

  async function sees(host: number, state: string, tone: string): Promise<void> {
    await badge(row(page, "Machines", addressOf(host)), state).waitFor();
    await page.locator(`[data-machine="${addressOf(host)}"][data-tone=${tone}]`).waitFor();
  }

  it("installs one master and one worker from the shipped blueprint's form", async () => {
    await page.getByRole("link", { name: "New deployment" }).click();
    await page
      .getByRole("button")
      .filter({ has: page.getByText("cluster", { exact: true }) })
      .click();
    await page.getByLabel("Deployment name").fill("lab");
    await page.getByText("More settings").click();
    for (const [name, value] of Object.entries(
      labInputs({ masters: [MASTER], workers: [WORKER], spareWorkers: [SPARE] }),
    )) {
      const control = page.getByLabel(name, { exact: true });
      const text = typeof value === "string" ? value : JSON.stringify(value);
      if (await control.evaluate((element) => element.tagName === "SELECT")) await control.selectOption(text);
      else if (typeof value === "boolean") await control.setChecked(value);
      else await control.fill(text);
    }
    await page.getByRole("button", { name: "Show the plan" }).click();
    await page
      .getByRole("region", { name: "Plan" })
      .getByText(addressOf(WORKER))
      .or(page.getByRole("alert"))
      .first()
      .waitFor();
    assert.deepEqual(await page.getByRole("alert").allInnerTexts(), []);
    await run("Install");
    await sees(WORKER, "active", "good");
    await row(page, "Machines", addressOf(SPARE)).getByText("spare", { exact: true }).first().waitFor();
    await eventually(async () => assert.deepEqual(await readyNodes(MASTER), [MASTER, WORKER].map(nameOf)));
  });

  it("hands out the cluster's kubeconfig", async () => {
    const [download] = await Promise.all([
      page.waitForEvent("download"),
      page.getByRole("button", { name: "Download the kubeconfig" }).click(),
    ]);
    assert.ok((await readFile(await download.path(), "utf8")).includes(`https://${addressOf(MASTER)}:6443`));
  });

  it("scales out onto the spare", async () => {
    await page.getByRole("link", { name: "Scale" }).click();
    await run("Run scale");
    await sees(SPARE, "active", "good");
    await eventually(async () => assert.deepEqual(await readyNodes(MASTER), [MASTER, WORKER, SPARE].map(nameOf)));
  });

  it("turns a stopped kubelet red, heals it from its row, and turns it green", async () => {
    await on(WORKER, "systemctl stop kubelet");
    await sees(WORKER, "blocked", "bad");
    await page.getByRole("link", { name: `Heal ${addressOf(WORKER)}` }).click();
    await run("Run heal");
    await sees(WORKER, "active", "good");
    await badge(page, "Healthy").waitFor();
    assert.equal(await on(WORKER, "systemctl is-active kubelet"), "active");
  });
});
