/** A restore brings back add-ons that the inputs have changed or dropped since the backup. */
import assert from "node:assert/strict";
import { join } from "node:path";
import { after, before, describe, it } from "mocha";
import { RECORD_COPY } from "../../plugin/kubeadm/timers.js";
import { copyShop } from "../helm/fixture.js";
import { helmFolders } from "../helm/programs.js";
import * as h from "../lab/harness/index.js";

const MASTER = 166;
const shop = {
  name: "shop",
  chart: "./shop",
  namespace: "shop",
  values_from: [{ secret: "shop_password", path: "password" }],
};
const sign = { name: "sign", namespace: "shop", manifests: [{ file: "sign.yaml" }] };

describe("a backup that is older than the add-ons of the inputs", () => {
  h.useHosts([MASTER]);
  const site = new h.Site({ masters: [MASTER] }, { snapshots: { schedule: "daily" }, addons: [shop, sign] });
  const elsewhere = new h.Site({ masters: [MASTER] }, { snapshots: { schedule: "daily" } });
  const archive = ["--file", join(site.folder, "b.kwb"), "--passphrase-file", site.write("passphrase", "a passphrase")];
  const apply = () => site.run("apply", "-i", site.inputsFile, "--yes");
  const configMaps = () => h.kubectl(MASTER, "-n", "shop", "get", "configmaps", "-o", "name");
  after(() => Promise.all([site.dispose(), elsewhere.dispose()]));

  before("back up, then drop an add-on and an object of the chart", async () => {
    process.env.PATH = `${(await helmFolders())[4]}:${process.env.PATH}`;
    copyShop(join(site.folder, "shop"));
    site.write("sign.yaml", "apiVersion: v1\nkind: ConfigMap\nmetadata: { name: sign }\n");
    await site.run("secrets", "create", "shop_password", "--secret-file", site.write("password", "plum-Otter-4471"));
    await apply();
    await site.run("backup", ...archive);
    site.setInputs({ addons: [{ ...shop, values: { prices: false } }] });
    await apply();
    assert.doesNotMatch(await configMaps(), /sign|prices/);
  });

  it("can be restored although a chart's secret is lost", async () => {
    elsewhere.setInputs({ addons: [{ ...shop, chart: join(site.folder, "shop") }] });
    const { output } = await elsewhere.run("restore", "-i", elsewhere.inputsFile, ...archive, "--plan");
    assert.match(output, /add-ons cannot be applied yet.*shop_password/);
    elsewhere.setInputs({ addons: undefined });
  });

  it("is restored whole", async () => {
    assert.match((await site.run("restore", ...archive, "--yes")).output, /shop\/shop stays as restored/);
    assert.match(await configMaps(), /shop-prices[^]*sign/);
  });

  it("is brought up to the inputs by the next apply, which asks first", async () => {
    const { output } = await site.fail("apply", "-i", site.inputsFile);
    for (const name of ["shop-prices", "sign"])
      assert.match(output, new RegExp(`ConfigMap shop/${name} of .* deleted`));
    await apply();
    assert.doesNotMatch(await configMaps(), /sign|prices/);
  });

  it("keeps a copy's own folder of the bucket when it is rebuilt from a survivor, in a new state folder", async () => {
    await h.on(MASTER, `sed -i 's/"record":{/&"backupSeries":"of-the-copy",/' ${RECORD_COPY}`);
    await h.on(MASTER, "systemctl stop kubelet; pkill -KILL -x etcd");
    await elsewhere.run("restore", "-i", elsewhere.inputsFile, "--from-survivor", "--yes");
    const { record } = JSON.parse(await h.on(MASTER, `cat ${RECORD_COPY}`));
    assert.equal(record.backupSeries, "of-the-copy");
    assert.ok(record.appliedSets.includes("addons-shop"), record.appliedSets.join());
  });
});
