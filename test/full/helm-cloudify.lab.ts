import assert from "node:assert/strict";
import { after, before, describe, it } from "mocha";
import { Workplace } from "../cfy/cloudify.js";
import { SHOP } from "../helm/fixture.js";
import { helmFolders } from "../helm/programs.js";
import { kubectl, Site, useHosts } from "../lab/harness/index.js";

const MASTER = 117;
const PASSWORD = "plum-Otter-4471";

describe("a Helm chart under Cloudify's own engine, from the wagon", () => {
  const values_from = [{ secret: "shop_password", path: "password" }];
  const site = new Site({ masters: [MASTER] }, { addons: [{ name: "shop", chart: SHOP, values_from }] });
  const place = new Workplace();
  const get = (what: string, path: string): Promise<string> => kubectl(MASTER, "get", what, "-o", `jsonpath={${path}}`);
  useHosts(site.hosts);
  before(async () => {
    place.env.PATH = `${(await helmFolders())[4]}:${place.env.PATH}`;
    place.env.KUBEWRIGHT_SECRET_shop_password = PASSWORD;
    await place.installWagon();
  });
  after(() => Promise.all([place.close(), site.dispose()]));

  it("is installed by cfy install, with a value from a secret", async () => {
    const blueprint = site.write(
      "blueprint.yaml",
      await place.kubewright("blueprints", "render", "-i", site.inputsFile),
    );
    const log = await place.cfy("install", blueprint, "-b", "lab", "-i", site.inputsFile);
    assert.equal(await get("secret/sh.helm.release.v1.shop.v1", ".metadata.labels.status"), "deployed");
    assert.equal(await get("deployment/shop", ".status.readyReplicas"), "1");
    assert.equal(atob(await get("secret/shop", ".data.password")), PASSWORD);
    assert.ok(!log.includes(PASSWORD));
  });

  it("gets a deleted object back in a heal", async () => {
    await kubectl(MASTER, "delete", "configmap/shop-prices");
    await place.cfy("executions", "start", "heal", "-b", "lab");
    assert.equal(await get("configmap/shop-prices", ".data.tea"), "3");
  });
});
