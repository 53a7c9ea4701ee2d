import assert from "node:assert/strict";
import * as h from "../lab/harness/index.js";

const [LOST, SURVIVOR] = [49, 50] as const;

describe("a master that comes back after a restore from a survivor", () => {
  h.useHosts([LOST, SURVIVOR]);
  const site = new h.Site({ masters: [LOST, SURVIVOR] }, { virtual_ip: "10.77.0.249" });
  after(() => site.dispose());

  it("is named in the question, and heal fences it, keeps its data and joins it again", async () => {
    await site.install();
    await h.lab("stop", LOST);
    const { output } = await site.run("restore", "--from-survivor", "--yes");
    assert.ok(output.includes(`The old master ${h.addressOf(LOST)} cannot be reached`), output);
    assert.match(output, /Verified that pods work/);

    await h.lab("start", LOST);
    await h.eventually(() => h.on(LOST, "pgrep -x etcd"));
    assert.match((await site.run("heal")).output, /Fenced the old master/);
    assert.deepEqual(await h.etcdMembers(LOST), [LOST, SURVIVOR].map(h.nameOf));
    assert.deepEqual(await h.readyNodes(LOST), [LOST, SURVIVOR].map(h.nameOf));
    await h.on(LOST, "test -s /var/lib/kubewright/replaced/*/etcd/member/snap/db");
  });
});
