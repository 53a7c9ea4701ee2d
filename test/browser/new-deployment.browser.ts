import { describe, it } from "mocha";
import assert from "node:assert/strict";
import type { Page } from "playwright-core";
import { assertAccessible, badge, errorAt, row } from "./chromium.js";
import { useFixture } from "./fixture.js";
import { standInArchive } from "./server.js";

async function fillIn(page: Page, name: string): Promise<void> {
  await page.getByLabel("Deployment name").fill(name);
  await page.getByLabel("master_hosts").fill("[192.0.2.11]");
  await page.getByLabel("worker_hosts").fill("- 192.0.2.21\n- 192.0.2.22");
  await page.getByLabel("worker_count").fill("1");
}

async function upload(page: Page, name: string, content: string | Buffer): Promise<void> {
  await page
    .getByLabel("Blueprint file")
    .setInputFiles({ name, mimeType: "application/octet-stream", buffer: Buffer.from(content) });
  await page.getByRole("button", { name: "Upload" }).click();
}

describe("a new deployment in the dashboard", () => {
  const fixture = useFixture();

  it("leads from the empty list through the form and the plan to an installed cluster", async () => {
    const page = await fixture.open("/");
    await page.getByText("Build your first cluster").waitFor();
    await assertAccessible(page);
    await page.getByRole("link", { name: "New deployment" }).click();
    await page.getByRole("link", { name: "stand-in" }).waitFor();
    await assertAccessible(page);
    await page.getByRole("link", { name: "stand-in" }).click();
    await fillIn(page, "first");
    await page.getByLabel("kubernetes_version").fill("1.30");
    await page.getByLabel("network").selectOption("routed");
    assert.equal(await page.getByLabel("ingress").isVisible(), false);
    await page.getByText("More settings (3)").click();
    await page.getByLabel("ingress").check();

    await page.getByRole("button", { name: "Show the plan" }).click();
    await page.getByRole("region", { name: "Plan" }).getByText("install Kubernetes 1.30").waitFor();
    await assertAccessible(page);
    assert.deepEqual((await fixture.server.api("GET", "/deployments")).items, []);

    await page.getByRole("button", { name: "Install" }).click();
    await badge(page, "Completed").waitFor();
    const { inputs } = await fixture.server.api("GET", "/deployments/first");
    assert.deepEqual(inputs, {
      master_hosts: ["192.0.2.11"],
      worker_hosts: ["192.0.2.21", "192.0.2.22"],
      worker_count: 1,
      kubernetes_version: "1.30",
      network: "routed",
      ingress: true,
      motto: "",
      log_lines: 1,
    });
    await page.getByRole("navigation", { name: "Main" }).getByRole("link", { name: "Deployments" }).click();
    await badge(row(page, "Deployments", "1.30"), "Healthy").waitFor();
    await assertAccessible(page);
  });

  it("shows each error at its field, the server's too, and unfolds a field that has one", async () => {
    await fixture.server.install("taken");
    const page = await fixture.open("/new/stand-in");
    await page.getByLabel("master_hosts").fill("[192.0.2.11");
    await page.getByText("More settings").click();
    await page.getByLabel("log_lines").fill("many");
    await page.getByText("More settings").click();
    await page.getByRole("button", { name: "Install" }).click();
    await errorAt(page, "Deployment name", "A value is required.");
    await errorAt(page, "master_hosts", "not valid YAML");
    await errorAt(page, "log_lines", "Enter a whole number.");
    await assertAccessible(page);

    await page.getByLabel("log_lines").fill("");
    await fillIn(page, "taken");
    await page.getByRole("button", { name: "Show the plan" }).click();
    await errorAt(page, "Deployment name", /already exists/);
    await page.getByLabel("Deployment name").fill("not valid");
    await page.getByRole("button", { name: "Show the plan" }).click();
    await errorAt(page, "Deployment name", /cannot name/);
    await page.getByLabel("Deployment name").fill("free");
    await page.getByLabel("worker_count").fill("1001");
    await page.getByRole("button", { name: "Install" }).click();
    await errorAt(page, "worker_count", "1000");
  });

  it("plans a new deployment beside one named plan, and leaves none behind when the network is cut", async () => {
    await fixture.server.install("plan");
    const page = await fixture.open("/new/stand-in");
    await fillIn(page, "cut");
    await page.getByRole("button", { name: "Show the plan" }).click();
    await page.getByText("install Kubernetes 1.34.3").waitFor();
    await page.route("**/installs", (route) => route.abort());
    await page.getByRole("button", { name: "Install" }).click();
    await page.getByText("The server does not answer.").waitFor();
    await assert.rejects(fixture.server.api("GET", "/deployments/cut"), /404/);
  });

  it("keeps what was typed across a reload", async () => {
    const page = await fixture.open("/new/stand-in");
    await fillIn(page, "draft");
    await page.reload();
    assert.equal(await page.getByLabel("worker_hosts").inputValue(), "- 192.0.2.21\n- 192.0.2.22");
  });

  it("takes an archive or a single YAML file, and says what is wrong with a bad one", async () => {
    const page = await fixture.open("/new");
    await upload(
      page,
      "broken.yaml",
      "tosca_definitions_version: cloudify_dsl_1_5\nnode_templates: {a: {type: nowhere}}",
    );
    await page.getByRole("alert").filter({ hasText: "nowhere" }).waitFor();
    await upload(page, "junk.zip", "junk");
    await page.getByRole("alert").filter({ hasText: "The archive cannot be used" }).waitFor();
    await upload(page, "stand-in.tar.gz", await standInArchive());
    await page.getByRole("heading", { name: "Deploy stand-in-2" }).waitFor();

    await page.goBack();
    await page.getByRole("button", { name: "Delete stand-in-2" }).click();
    await page.getByRole("dialog").getByRole("button", { name: "Delete" }).click();
    await page.getByRole("link", { name: "stand-in-2" }).waitFor({ state: "detached" });
    const lines = [
      "tosca_definitions_version: cloudify_dsl_1_5",
      "imports: [cloudify/types/types.yaml]",
      "node_templates: {a: {type: cloudify.nodes.Root}}",
    ];
    await upload(page, "My plain one.yaml", lines.join("\n"));
    await page.getByLabel("Deployment name").fill("plain");
    await page.getByRole("button", { name: "Install" }).click();
    await page.getByRole("link", { name: "Open the deployment" }).click();
    await badge(page, "Installed").waitFor();
  });

  it("makes the form of the shipped cluster blueprint, and stores that only once", async () => {
    const page = await fixture.open("/new");
    for (let visit = 0; visit < 2; visit++) {
      await page
        .getByRole("button")
        .filter({ has: page.getByText("cluster", { exact: true }) })
        .click();
      await page.getByRole("heading", { name: "Deploy cluster", exact: true }).waitFor();
      await page.getByLabel("ssh", { exact: true }).waitFor();
      assert.equal(await page.getByLabel("pod_cidr", { exact: true }).isVisible(), false);
      await page.goBack();
    }
  });
});
