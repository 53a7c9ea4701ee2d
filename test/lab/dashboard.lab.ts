import { dump } from "js-yaml";
import { after, before, describe, it } from "mocha";
import assert from "node:assert/strict";
import { readdir, readFile } from "node:fs/promises";
import { join } from "node:path";
import type { Browser, Page } from "playwright-core";
import { badge, launch, row, signIn } from "../browser/chromium.js";
import { PASSWORD, Server } from "../browser/server.js";
import { startReceiver } from "../server/receiver.js";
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
    const inputs = labInputs({ masters: [MASTER], workers: [WORKER], spareWorkers: [SPARE] });
    const { master_hosts, worker_hosts, master_count, worker_count, ssh, network, ...ofTheLab } = inputs;
    const login = ssh as { user: string; key_file: string };
    const field = (label: string) => page.getByLabel(label, { exact: true });
    await field("The inputs as YAML").fill(dump({ ...ofTheLab, snapshots: { schedule: "daily" } }));
    await field("address of master_hosts 1").fill(addressOf(MASTER));
    await field("address of worker_hosts 1").fill(addressOf(WORKER));
    await field("Add to worker_hosts").click();
    await field("address of worker_hosts 2").fill(addressOf(SPARE));
    await field("worker_count").fill("1");
    await field("user").fill(login.user);
    await field("New secret for key_secret").click();
    await page.getByRole("dialog").getByLabel("Name").fill("login");
    await page
      .getByRole("dialog")
      .getByLabel("Value")
      .fill(await readFile(login.key_file, "utf8"));
    await page.getByRole("button", { name: "Save" }).click();
    await page.getByRole("dialog").waitFor({ state: "detached" });
    await field("network").selectOption(String(network));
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
    await badge(row(page, "Machines", addressOf(SPARE)), "available").waitFor();
    await eventually(async () => assert.deepEqual(await readyNodes(MASTER), [MASTER, WORKER].map(nameOf)));
  });

  it("hands out the cluster's kubeconfig", async () => {
    const [download] = await Promise.all([
      page.waitForEvent("download"),
      page.getByRole("button", { name: "Download the kubeconfig" }).click(),
    ]);
    assert.ok((await readFile(await download.path(), "utf8")).includes(`https://${addressOf(MASTER)}:6443`));
  });

  it("backs up and verifies after their plans, and plans an upgrade", async () => {
    await server.api("PUT", "/secrets/backup_passphrase", { value: "long and random" });
    for (const [action, plan] of Object.entries({
      Backup: "Would take a snapshot",
      Verify: "test pod",
      Upgrade: "Nothing to upgrade",
    })) {
      await page.getByRole("link", { name: action, exact: true }).click();
      await page.getByRole("button", { name: "Show the plan" }).click();
      const answer = page.getByRole("region", { name: "Plan" }).or(page.getByRole("alert"));
      assert.match(await answer.innerText(), new RegExp(plan));
      if (action !== "Upgrade") await run(`Run ${action.toLowerCase()}`);
    }
    assert.match((await readdir(join(server.home, "backups"))).join(), /^lab-.*\.kwb$/);
  });

  it("tells a webhook when a scheduled snapshot is missing", async () => {
    const receiver = await startReceiver();
    await server.api("PUT", "/webhooks/chat", { url: receiver.url });
    await page.getByRole("link", { name: "Overview" }).click();
    const told = () => receiver.alerts.map(({ event, status }) => `${event} ${status}`);
    const timer = "/etc/systemd/system/kubewright-snapshot.timer";
    await on(MASTER, `touch -d '3 days ago' ${timer}`);
    await eventually(async () => assert.deepEqual(told(), ["backup-overdue firing"]));
    await on(MASTER, "systemctl daemon-reload && systemctl start kubewright-snapshot.service");
    await eventually(async () => assert.deepEqual(told(), ["backup-overdue firing", "backup-overdue resolved"]));
    receiver.close();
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
