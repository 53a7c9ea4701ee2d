import { load } from "js-yaml";
import { describe, it } from "mocha";
import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import type { Page } from "playwright-core";
import { assertAccessible, errorAt } from "./chromium.js";
import { useFixture } from "./fixture.js";

const KEY = "-----BEGIN OPENSSH PRIVATE KEY----- made up";

describe("the form of the shipped cluster blueprint", () => {
  const fixture = useFixture();
  const field = (page: Page, label: string) => page.getByLabel(label, { exact: true });
  const yaml = (page: Page) => page.getByLabel("The inputs as YAML");
  /** The one machine in these inputs is the test's own server, which speaks no SSH. */
  const machine = () => new URL(fixture.server.url).host;
  const base = () => `master_hosts: ['${machine()}']\nmaster_count: 1\nworker_count: 0\n`;

  async function openForm(): Promise<Page> {
    await fixture.server.api("POST", "/shipped-blueprints/cluster");
    const page = await fixture.open("/new/cluster");
    await field(page, "Deployment name").fill("formed");
    return page;
  }

  it("describes a cluster with tables, choices and a secret picker, and downloads it as YAML", async () => {
    const page = await openForm();
    await field(page, "address of master_hosts 1").fill("192.0.2.11");
    await field(page, "address of worker_hosts 1").fill("192.0.2.21");
    for (let rows = 0; rows < 3; rows++) await field(page, "Add to worker_hosts").click();
    await field(page, "address of worker_hosts 2").fill("192.0.2.99");
    await field(page, "address of worker_hosts 3").fill("192.0.2.22");
    await field(page, "port of worker_hosts 3").fill("2222");
    await field(page, "Remove worker_hosts 2").click();
    await field(page, "network").selectOption("routed");
    await field(page, "kubernetes_version").fill("{get_secret: version}");
    await field(page, "New secret for key_secret").click();
    await page.getByRole("dialog").getByLabel("Name").fill("login");
    await page.getByRole("dialog").getByLabel("Value").fill(KEY);
    await page.getByRole("button", { name: "Save" }).click();
    await page.getByRole("dialog").waitFor({ state: "detached" });
    await field(page, "New name in worker_pools").pressSequentially("db\n");
    await field(page, "address of hosts 1").fill("192.0.2.31");
    await page.getByText(/^Pools \(/).click();
    await field(page, "New name in worker_labels").pressSequentially("rev\n");
    await field(page, "rev in worker_labels").fill("1.10");
    await assertAccessible(page);

    const [download] = await Promise.all([
      page.waitForEvent("download"),
      page.getByRole("button", { name: "Download" }).click(),
    ]);
    assert.deepEqual(load(await readFile(await download.path(), "utf8")), {
      master_hosts: ["192.0.2.11"],
      worker_hosts: ["192.0.2.21", { address: "192.0.2.22", port: 2222 }],
      worker_labels: { rev: "1.10" },
      worker_pools: { db: { hosts: ["192.0.2.31"] } },
      ssh: { key_secret: "login" },
      kubernetes_version: { get_secret: "version" },
      network: "routed",
    });
  });

  it("fills the fields from the YAML, and goes no further while that is not valid", async () => {
    const page = await openForm();
    await yaml(page).fill(`${base()}ssh: {user: ubuntu}\nkubernetes_version: 1.30`);
    const shown = ["address of master_hosts 1", "user", "kubernetes_version"].map((label) =>
      field(page, label).inputValue(),
    );
    assert.deepEqual(await Promise.all(shown), [machine(), "ubuntu", "1.30"]);
    await yaml(page).fill(`${base()}netwrok: routed`);
    await page.getByRole("button", { name: "Install" }).click();
    await page.getByText("There is no input netwrok.").waitFor();
    await yaml(page).and(page.locator(":focus")).waitFor();
  });

  it("marks every bad value at its own field, keeps the form, and creates nothing", async () => {
    const page = await openForm();
    const cases: [string, Record<string, RegExp>][] = [
      [
        `${base()}network: nonsense\nkubernetes_version: newest\nvirtual_ip: nowhere`,
        { network: /weave/, kubernetes_version: /1\./, virtual_ip: /address/ },
      ],
      [
        `master_hosts: ['${machine()}']\nmaster_count: 0\nworker_count: many`,
        { master_count: /1 or more/, worker_count: /whole number/ },
      ],
      [`${base()}pod_cidr: 10.152.0.0/16`, { pod_cidr: /overlap/ }],
      [`${base()}ssh: {key_file: ${fixture.server.home}/missing}`, { key_file: /missing/ }],
      [`${base()}ssh: {key_secret: unheard_of}`, { key_secret: /does not exist.*on the Secrets page/ }],
    ];
    for (const [text, errors] of cases) {
      await yaml(page).fill(text);
      await page.getByRole("button", { name: "Install" }).click();
      await page.getByRole("alert").first().waitFor();
      const alerts = (await page.getByRole("alert").allInnerTexts()).join("\n");
      for (const [label, error] of Object.entries(errors))
        await errorAt(page, label, error).catch(() => assert.fail(`Not at ${label}: ${alerts}`));
      assert.doesNotMatch(alerts, /kubewright \w+ |--\w|Invalid|ENOENT/);
      assert.equal(await yaml(page).inputValue(), text);
    }
    assert.deepEqual((await fixture.server.api("GET", "/deployments")).items, []);
  });

  it("never stores a pasted private key, says where it belongs, and forgets the draft on signing out", async () => {
    const page = await openForm();
    const stored = () => page.evaluate<string>("JSON.stringify([sessionStorage, localStorage])");
    await field(page, "key_file").fill(KEY);
    await page.getByRole("button", { name: "Show the plan" }).click();
    await errorAt(page, "key_file", "choose that in key_secret");
    assert.match(await stored(), /formed/);
    assert.doesNotMatch(await stored(), /PRIVATE/);
    await page.getByRole("button", { name: "Sign out" }).click();
    await page.getByRole("heading", { name: "Sign in" }).waitFor();
    assert.equal(await stored(), "[{},{}]");
  });
});
