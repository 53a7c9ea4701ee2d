import { describe, it } from "mocha";
import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import type { Page } from "playwright-core";
import { assertAccessible, badge, row } from "./chromium.js";
import { useFixture } from "./fixture.js";

async function confirm(page: Page, name: string, verb: string): Promise<void> {
  await page.getByLabel("Deployment name").fill(name);
  await page.getByRole("dialog").getByRole("button", { name: verb }).click();
}

describe("a deployment in the dashboard", () => {
  const fixture = useFixture();

  it("shows machines, spares, outputs and history, each at a URL, and hands out the kubeconfig", async () => {
    await fixture.server.install("shown");
    const page = await fixture.open("/deployments/shown");
    await badge(row(page, "Machines", "192.0.2.21"), "active").waitFor();
    await row(page, "Machines", "192.0.2.23").getByText("spare").waitFor();
    const [download] = await Promise.all([
      page.waitForEvent("download"),
      page.getByRole("button", { name: "Download the kubeconfig" }).click(),
    ]);
    assert.equal(await readFile(await download.path(), "utf8"), "kind: Config\n");

    const tabs = {
      Outputs: "https://192.0.2.10:6443",
      Inputs: "worker_count",
      Workflows: "Uninstall",
      History: "Completed",
      Overview: "364 days left",
    };
    for (const [tab, text] of Object.entries(tabs)) {
      await page.getByRole("link", { name: tab, exact: true }).click();
      await page.reload();
      await page.getByText(text, { exact: true }).waitFor();
    }
  });

  it("turns a broken machine red, and green again after a heal from its row", async () => {
    await fixture.server.install("ailing");
    const page = await fixture.open("/deployments/ailing");
    await badge(page, "Healthy").waitFor();
    fixture.server.cause("kubelet-192.0.2.22");
    await row(page, "Machines", "192.0.2.22").getByText("The kubelet is stopped.").waitFor();
    await page.locator('[data-machine="192.0.2.22"][data-tone=bad]').waitFor();
    await badge(page, "Unhealthy").waitFor();
    await assertAccessible(page);

    await page.getByRole("link", { name: "Heal 192.0.2.22" }).click();
    assert.match(await page.getByLabel("node_instance_id").locator(":checked").innerText(), /^192\.0\.2\.22 /);
    await page.getByRole("button", { name: "Run heal" }).click();
    await page.getByRole("link", { name: "Open the deployment" }).click();
    await page.locator('[data-machine="192.0.2.22"][data-tone=good]').waitFor();
    await badge(page, "Healthy").waitFor();
  });

  it("scales out in two clicks, and asks for the name before it scales in", async () => {
    await fixture.server.install("growing");
    const page = await fixture.open("/deployments/growing");
    await page.getByRole("link", { name: "Scale" }).click();
    await page.getByRole("button", { name: "Run scale" }).click();
    await page.getByRole("link", { name: "Open the deployment" }).click();
    await badge(row(page, "Machines", "192.0.2.23"), "active").waitFor();

    assert.equal(await page.getByRole("link", { name: "Remove 192.0.2.11" }).count(), 0);
    await page.getByRole("link", { name: "Inputs" }).click();
    assert.equal(await page.getByLabel("worker_count").inputValue(), "3");
    await page.getByRole("link", { name: "Overview" }).click();
    await page.getByRole("link", { name: "Remove 192.0.2.21" }).click();
    await page.getByRole("button", { name: "Run scale" }).click();
    const dialog = page.getByRole("dialog");
    await dialog.getByText(/resets 192\.0\.2\.21\. /).waitFor();
    await assertAccessible(page);
    await confirm(page, "grow", "Run scale");
    await dialog.getByRole("alert").getByText("That is not the deployment's name.").waitFor();
    await confirm(page, "growing", "Run scale");
    await page.getByRole("link", { name: "Open the deployment" }).click();
    await row(page, "Machines", "192.0.2.21").getByText("spare").waitFor();
    await page.getByRole("link", { name: "History" }).click();
    for (const title of ["Scale workers out by 1", "Scale workers in by 1"])
      await row(page, "Executions", title).getByText("by admin").waitFor();
  });

  it("upgrades, backs up and verifies, each only after its plan", async () => {
    await fixture.server.install("kept");
    await fixture.server.api("PUT", "/secrets/backup_passphrase", { value: "long and random" });
    const page = await fixture.open("/deployments/kept");
    const plans = {
      Upgrade: "Would upgrade to 1.35.0",
      Backup: /Would write to .*backups/,
      Verify: /test pod on .*192\.0\.2\.11/,
    };
    for (const [action, plan] of Object.entries(plans)) {
      await page.getByRole("link", { name: action, exact: true }).click();
      if (action === "Upgrade") await page.getByLabel("version").fill("1.35.0");
      assert.equal(await page.getByRole("button", { name: /^Run/ }).count(), 0);
      await page.getByRole("button", { name: "Show the plan" }).click();
      await page.getByRole("region", { name: "Plan" }).getByText(plan).waitFor();
      await page.getByRole("button", { name: /^Run/ }).click();
      await page.getByRole("link", { name: "Open the deployment" }).click();
    }
    const { items } = await fixture.server.api<{ items: { workflow_id: string }[] }>(
      "GET",
      "/executions?deployment_id=kept",
    );
    assert.deepEqual(
      items.map(({ workflow_id }) => workflow_id),
      ["install", "upgrade", "backup", "verify"],
    );
  });

  it("shows what is off, gone, unreachable or not in use as that", async () => {
    for (const fault of ["lost", "frozen"]) fixture.server.cause(fault);
    await fixture.server.install("truthful");
    const page = await fixture.open("/deployments/truthful");
    await badge(row(page, "Machines", "192.0.2.23"), "unreachable").waitFor();
    await badge(row(page, "Machines", "192.0.2.29"), "gone").waitFor();
    await page.locator(".topology > [data-tone=idle]", { hasText: "ingress: Off" }).waitFor();
    await page.getByRole("link", { name: "Inputs" }).click();
    assert.equal(await page.getByLabel("network").inputValue(), "routed");
    for (const fault of ["lost", "frozen"]) fixture.server.mend(fault);
  });

  it("explains stop and asks first, and offers no reinstall, in heal or by itself", async () => {
    await fixture.server.install("careful");
    const page = await fixture.open("/deployments/careful/workflows");
    await page.getByRole("link", { name: /^Stop.*out of service/ }).waitFor();
    assert.equal(await page.getByRole("link", { name: /^Reinstall/ }).count(), 0);
    await page.getByRole("link", { name: /^Stop/ }).click();
    await page.getByRole("button", { name: "Run stop" }).click();
    await page
      .getByRole("dialog")
      .getByText(/takes .*192\.0\.2\.11.* out of service/)
      .waitFor();
    await page.goto("/deployments/careful/workflows/heal");
    await page.getByRole("button", { name: "Run heal" }).click();
    await badge(page, "Completed").waitFor();
    const { parameters } = await fixture.server.api<{ parameters: { allow_reinstall: boolean } }>(
      "GET",
      new URL(page.url()).pathname,
    );
    assert.equal(parameters.allow_reinstall, false);
  });

  it("names the cause of a failed first install, deletes it, and gives its draft to no successor", async () => {
    fixture.server.cause("swap");
    const execution = await fixture.server.install("refused");
    fixture.server.mend("swap");
    const page = await fixture.open(`/executions/${execution}`);
    await page.getByRole("alert").getByText("See the Overview tab.").waitFor();
    await page.goto("/deployments/refused/history");
    await row(page, "Executions", "swap is on").waitFor();
    await page.getByRole("link", { name: "Inputs" }).click();
    await page.getByLabel("kubernetes_version").fill("1.99.0");
    await page.getByRole("button", { name: "Delete" }).click();
    await page.getByRole("dialog").getByRole("button", { name: "Delete" }).click();
    await page.getByRole("heading", { name: "Deployments" }).waitFor();
    await fixture.server.install("refused");
    await page.goto("/deployments/refused/inputs");
    assert.equal(await page.getByLabel("kubernetes_version").inputValue(), "");
  });

  it("applies edited inputs only after a preview of exactly those", async () => {
    await fixture.server.install("edited");
    const page = await fixture.open("/deployments/edited/inputs");
    await page.getByRole("button", { name: "Preview" }).click();
    await page.getByText("Nothing would change.").waitFor();
    await page.getByLabel("kubernetes_version").fill("1.34.4");
    await page.getByRole("button", { name: "Preview" }).click();
    await page.getByRole("button", { name: "Apply" }).waitFor();
    await page.getByLabel("kubernetes_version").fill("1.34.5");
    await page.getByRole("button", { name: "Apply" }).waitFor({ state: "detached" });
    await page.getByRole("button", { name: "Preview" }).click();
    await page.getByRole("button", { name: "Apply" }).click();
    await page.getByRole("link", { name: "Open the deployment" }).click();
    await row(page, "Machines", "192.0.2.11").getByText("1.34.5").waitFor();
  });

  it("shows what an update destroys in its plan, and asks for the name before it applies or resumes one", async () => {
    await fixture.server.install("pruned");
    fixture.server.cause("dropped");
    try {
      const page = await fixture.open("/deployments/pruned/inputs");
      await page.getByRole("button", { name: "Preview" }).click();
      await page.getByRole("list", { name: "What is lost" }).getByText("Secret shop/db is deleted.").waitFor();
      await page.getByRole("button", { name: "Apply" }).click();
      await confirm(page, "pruned", "Apply the update");
      await badge(page, "Completed").waitFor();

      const { id } = await fixture.server.api<{ id: string }>("POST", "/deployment-updates/pruned/update/initiate", {});
      await page.goto(`/executions/${id}`);
      await page.getByRole("alert").filter({ hasText: "not-confirmed" }).waitFor();
      await page.getByRole("button", { name: "Resume" }).click();
      await confirm(page, "pruned", "Resume update");
      await badge(page, "Completed").waitFor();
    } finally {
      fixture.server.mend("dropped");
    }
  });

  it("switches automatic heal, and lists its decisions", async () => {
    await fixture.server.install("watched");
    const page = await fixture.open("/deployments/watched");
    for (const checked of [true, false]) {
      await page.getByRole("switch", { name: "Automatic heal" }).click();
      await page.getByRole("switch", { name: "Automatic heal", checked }).waitFor();
      assert.equal((await fixture.server.api("GET", "/deployments/watched/auto-heal")).enabled, checked);
    }
    await page.getByRole("link", { name: "History" }).click();
    await row(page, "Decisions", "is off").waitFor();
    assert.equal(await row(page, "Decisions", "192.0.2").count(), 0);
  });

  it("asks for the name before restore and uninstall, and then lets the deployment be deleted", async () => {
    await fixture.server.install("doomed");
    const page = await fixture.open("/deployments/doomed/workflows/restore");
    await page.getByLabel("file", { exact: true }).fill("/backups/monday");
    await page.getByRole("button", { name: "Run restore" }).click();
    await confirm(page, "doomed", "Run restore");
    await row(page, "Log", "Restoring /backups/monday").waitFor();
    await page.getByRole("link", { name: "Open the deployment" }).click();

    await page.getByRole("link", { name: "Workflows" }).click();
    await page.getByRole("link", { name: /^Uninstall/ }).click();
    await page.getByRole("button", { name: "Run uninstall" }).click();
    await page.getByText(/removes doomed, with all its data, from .*192\.0\.2\.21/).waitFor();
    fixture.server.cause("unwiped");
    await confirm(page, "doomed", "Run uninstall");
    const leftover = page.getByRole("list", { name: "Warnings" }).getByText("192.0.2.22 was left as it is.");
    await leftover.waitFor();
    await page.getByRole("link", { name: "Open the deployment" }).click();
    await badge(page, "Not installed").waitFor();
    await leftover.waitFor();
    await page.getByRole("button", { name: "Delete" }).click();
    await page.getByRole("dialog").getByRole("button", { name: "Delete" }).click();
    await page.getByRole("heading", { name: "Deployments" }).waitFor();
    await page.goto("/deployments/doomed");
    await page.getByRole("alert").filter({ hasText: "doomed" }).waitFor();
    await assertAccessible(page);
  });

  it("says so when the cluster cannot be reached, and still lists its machines", async () => {
    await fixture.server.install("far");
    fixture.server.cause("unreachable");
    try {
      const page = await fixture.open("/deployments/far");
      await badge(page, "Unknown").waitFor();
      await page.getByText("Check the network.").waitFor();
      await row(page, "Machines", "192.0.2.21").waitFor();
      await page.getByRole("button", { name: "Download the kubeconfig" }).click();
      await page.getByRole("dialog").getByText("No master answers.").waitFor();
    } finally {
      fixture.server.mend("unreachable");
    }
  });

  it("shows markup from blueprints and hosts as text", async () => {
    const motto = '<img src=x onerror="alert(1)"><b id="bold">';
    fixture.server.cause("kubelet-192.0.2.21");
    const execution = await fixture.server.install("hostile", { motto });
    const page = await fixture.open("/deployments/hostile");
    await row(page, "Machines", motto).waitFor();
    for (const path of [
      "/deployments/hostile",
      "/deployments/hostile/outputs",
      "/deployments/hostile/inputs",
      `/executions/${execution}`,
    ]) {
      await page.goto(path);
      await page.getByText('<img src=x onerror="alert(1)">').first().waitFor();
      assert.equal(await page.locator("main img, #bold").count(), 0);
    }
    fixture.server.mend("kubelet-192.0.2.21");
  });
});
